// The loader heap and the lock that guards it.
// Invariant: what loader_alloc returns never points outside the loader space. Pointers to mapped files, malloc memory
//            or libraries belong in loader_alloc_transient memory. loader_verify checks this.
// Threads:   the lock is recursive. It is given up entirely around a call to a managed resolver, so whatever is
//            computed under it is published only if nobody else has published it meanwhile.
#pragma once
#include "base/error.h"
#include "base/table.h"

int loader_lock(void);
void loader_unlock(void);
static inline void loader_unlock_scoped(UNUSED const int *token) { loader_unlock(); }
#define LOADER_LOCKED __attribute__((cleanup(loader_unlock_scoped), unused)) const int loader_token = loader_lock()

// Releases every level that this thread holds, and returns the count for loader_resume.
int loader_suspend(void);
void loader_resume(int held);

// The caller holds the lock.
Arena *loader_arena(void);

void *loader_alloc(size_t size);
void *loader_alloc_transient(size_t size);
void *loader_copy(const void *data, size_t size);
#define LOADER_NEW(T) ((T *)loader_alloc(sizeof(T)))
#define LOADER_NEW_ARRAY(T, count) ((T *)loader_alloc(sizeof(T) * (size_t)(count)))

// Ends the process if the saved part points at anything outside the loader space.
void loader_verify(void);
