// The memory that a runtime shares with its cloister-llvm process, which turns LLVM assembly into machine code.
// That is a process so that LLVM's memory goes when it does, and so that no fault in LLVM can hurt the program.
#pragma once
#include "base/os.h"
#include <pthread.h>
#include <semaphore.h>

enum { MAILBOX_COUNT = 3, MAILBOX_SIZE = 8 * MB };

// The runtime makes the first step and the last.
typedef enum { MAIL_EMPTY, MAIL_POSTED, MAIL_TAKEN, MAIL_DONE, MAIL_FAILED } MailState;

// Holds the text of a module, and then a Reply or the reason for failure.
typedef struct {
    uint32_t state, size, ticket;
    _Alignas(8) char bytes[MAILBOX_SIZE];
} Mailbox;

typedef struct {
    pthread_mutex_t life; // robust, and held by the process for as long as it lives
    sem_t posted, answered;
    pid_t client;
    bool has_started;
    bool is_awaited; // the runtime does nothing else until it has an answer
    Mailbox boxes[MAILBOX_COUNT];
} PostOffice;

// From `offset` on, the code is of that line of the module's debug information.
typedef struct {
    uint32_t offset, line;
} Stretch;

// Where all the handlers of f0 are entered.
#define PAD_SYMBOL "pad"

// The stretches follow, then the offset of each function, then two for each detour, and then the code, which runs
// wherever it is put. A detour goes from an access that stands for a null test to the code for when that fails.
// The functions are named f0, f1 and so on, and f0 comes first.
typedef struct {
    uint32_t stretch_count, function_count, detour_count, code_size, pad;
} Reply;

static inline bool await_post(sem_t *semaphore, long nanoseconds)
{
    enum { SECOND = 1000000000 };
    uint64_t deadline = os_nanoseconds() + (uint64_t)nanoseconds;
    return sem_clockwait(semaphore, CLOCK_MONOTONIC,
                         &(struct timespec){ (time_t)(deadline / SECOND), (long)(deadline % SECOND) }) == 0;
}
