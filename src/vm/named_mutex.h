// Mutexes that processes share. Each is an ordinary mutex, whose owner also holds a lock on a file.
#pragma once
#include "vm/wait.h"

// NULL with errno set. *is_new says whether nobody had it open. Without `creates` it must exist.
WaitObject *named_mutex_open(const char *name, bool is_per_user, bool creates, bool is_owned, bool *is_new);
// These two take any wait object.
void named_mutex_close(WaitObject *object);
int32_t named_mutex_wait(WaitObject *object, WaitOptions options);
bool named_mutex_is(const WaitObject *object);
