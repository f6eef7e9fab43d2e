// Handles: references that native code holds into one heap.
// Invariant: a handle never moves, and its first word is the target, which the class library loads directly.
// Threads:   any running thread may call these; none of them collects.
#pragma once
#include "gc/gc.h"

// The first four are the class library's GCHandleType.
typedef enum {
    HANDLE_WEAK,
    HANDLE_WEAK_TRACKING,
    HANDLE_STRONG,
    HANDLE_PINNED,
    HANDLE_DEPENDENT,
    HANDLE_FREE
} HandleKind;

typedef struct Handle {
    Object *target; // NULL once a weak target has died
    union {
        Object *dependent; // alive while the target is
        struct Handle *next_free;
    };
    HandleKind kind;
    uint32_t index; // in its chunk
} Handle;

Handle *handle_new(Heap *heap, HandleKind kind, void *target);
void handle_free(Heap *heap, Handle *handle);
void handle_set(Handle *handle, void *target);
// The write barrier, for both of its references.
void handle_note_write(Handle *handle);
