#include "vm/parking.h"
#include "vm/abort.h"

enum { BUCKET_COUNT = 64 };

typedef struct {
    Lock lock;
    Parked *first;
} Bucket;

static Bucket buckets[BUCKET_COUNT];

static Bucket *bucket_of(const void *address) { return &buckets[hash_pointer(0, address) % BUCKET_COUNT]; }

Lock *parking_lock(const void *address) { return &bucket_of(address)->lock; }

static Parked **link_to(const void *address, const Parked *parked)
{
    Parked **link = &bucket_of(address)->first;
    while (*link != parked)
        link = &(*link)->next;
    return link;
}

void parking_join(Parked *parked, const void *address)
{
    *parked = (Parked){ .address = address, .thread = thread_current() };
    *link_to(address, NULL) = parked;
}

bool parking_wake(const void *address, bool all)
{
    bool has_woken = false;
    for (Parked **link = &bucket_of(address)->first, *parked; (parked = *link);) {
        if (parked->address != address) {
            link = &parked->next;
            continue;
        }
        if (has_woken && !all)
            return true;
        *link = parked->next;
        PUBLISH(parked->is_woken, has_woken = true);
        thread_wake(parked->thread);
    }
    return false;
}

int32_t parking_sleep(Parked *parked, Deadline deadline, bool ignores_interrupts)
{
    int32_t outcome = thread_sleep_until(&parked->is_woken, deadline, ignores_interrupts);
    SCOPED_LOCK(parking_lock(parked->address)); // also waits for the waker to finish with `parked`
    if (!parked->is_woken) {
        *link_to(parked->address, parked) = parked->next;
        return outcome;
    }
    if (outcome == WAIT_INTERRUPTED && !abort_ends_wait())
        PUBLISH(parked->thread->is_interrupted, true); // the wake-up must not be lost; the interrupt can wait
    return WAIT_SIGNALLED;
}
