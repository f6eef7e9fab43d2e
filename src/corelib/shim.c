// libSystem.Native assumes one copy of the class library's state in a process, but every domain has its own. These
// functions stand in for the few of its exports where that matters.
#include "corelib/icall.h"
#include "vm/visit.h"
#include <poll.h>
#include <signal.h>
#include <unistd.h>

typedef enum { EVENT_CHILD, EVENT_CHILD_CONSOLE, EVENT_TERMINAL, EVENT_SIGNAL, EVENT_COUNT } Event;

// The class library's code is shared, so every domain gives the same function. Some take or return less than this.
typedef int32_t (*Listener)(int32_t, int32_t);

static struct {
    void (*listen[EVENT_COUNT])(Listener);
    int32_t (*enable_signal)(int32_t);
    void (*disable_signal)(int32_t), (*take_default_action)(int32_t);
    int32_t (*wait_for_sockets)(intptr_t port, void *buffer, int32_t *count);
} shim;

static Lock signals_lock;
static Listener listeners[EVENT_COUNT];
static int32_t enabled_counts[NSIG], awaited_consents[NSIG];

typedef struct {
    Event event;
    int32_t first, second, answer;
    VECTOR(Domain *) audience;
} Broadcast;

static void add_to_audience(Domain *domain, void *argument)
{
    Broadcast *broadcast = argument;
    if (!(OBSERVE(domain->signal_interests) & 1U << broadcast->event))
        return;
    domain_retain(domain);
    VECTOR_PUSH(NULL, broadcast->audience, domain);
}

static void tell(void *argument)
{
    Broadcast *broadcast = argument;
    WHILE_BLOCKED(broadcast->answer = listeners[broadcast->event](broadcast->first, broadcast->second));
}

// Any one domain can cancel a signal, so its default action waits for all that were told.
static void consent_to_default_action(int32_t signal)
{
    if (__atomic_sub_fetch(&awaited_consents[signal], 1, __ATOMIC_ACQ_REL) <= 0)
        shim.take_default_action(signal);
}

// Whether any domain answered yes. For a signal, that means that it will consent or cancel later.
static int32_t tell_all(Event event, int32_t first, int32_t second)
{
    Broadcast broadcast = { .event = event, .first = first, .second = second };
    domains_for_each(add_to_audience, &broadcast);
    if (event == EVENT_SIGNAL)
        PUBLISH(awaited_consents[first], (int32_t)broadcast.audience.count);
    void *blocked_sp = thread_enter_callback(domain_default());
    int32_t yes_count = 0;
    FOR_EACH (domain, broadcast.audience) {
        if (*domain == domain_current())
            tell(&broadcast);
        else if (!domain_run(*domain, tell, &broadcast))
            broadcast.answer = 0;
        yes_count += broadcast.answer != 0;
        domain_release(*domain);
    }
    thread_leave_callback(blocked_sp);
    if (event == EVENT_SIGNAL && yes_count)
        for (int32_t i = yes_count; i < (int32_t)broadcast.audience.count; i++)
            consent_to_default_action(first);
    free(broadcast.audience.items);
    return yes_count != 0;
}

static void listen_for(Event event, Listener listener, Listener relay)
{
    __atomic_or_fetch(&domain_current()->signal_interests, 1U << event, __ATOMIC_ACQ_REL);
    if (!__atomic_exchange_n(&listeners[event], listener, __ATOMIC_ACQ_REL))
        shim.listen[event](relay);
}

#define DEFINE_RELAY(name, event)                                                                         \
    static int32_t relay_##name(int32_t first, int32_t second) { return tell_all(event, first, second); } \
    static void listen_for_##name(Listener listener) { listen_for(event, listener, relay_##name); }
DEFINE_RELAY(children, EVENT_CHILD)
DEFINE_RELAY(child_console, EVENT_CHILD_CONSOLE)
DEFINE_RELAY(terminal, EVENT_TERMINAL)
DEFINE_RELAY(signals, EVENT_SIGNAL)

static int32_t enable_signal(int32_t signal)
{
    SCOPED_LOCK(&signals_lock);
    int32_t is_enabled = shim.enable_signal(signal);
    enabled_counts[signal] += is_enabled != 0;
    return is_enabled;
}

static void disable_signal(int32_t signal)
{
    SCOPED_LOCK(&signals_lock);
    if (!--enabled_counts[signal])
        shim.disable_signal(signal);
}

static void close_port(void *port) { close((int)(intptr_t)port); }

// The class library's socket threads never return from this wait, which would keep their domain from unloading.
static int32_t wait_for_sockets(intptr_t port, void *buffer, int32_t *count)
{
    static _Thread_local int ending = -1;
    Domain *domain = domain_current();
    if (domain == domain_default())
        return shim.wait_for_sockets(port, buffer, count);
    if (ending < 0) {
        ending = domain_ending_descriptor(domain);
        domain_on_destroy(domain, close_port, (void *)port);
        domain_on_destroy(domain, free, buffer);
    }
    struct pollfd ready[] = { { .fd = (int)port, .events = POLLIN }, { .fd = ending, .events = POLLIN } };
    if (OBSERVE(domain->state) == DOMAIN_ALIVE && poll(ready, COUNT_OF(ready), -1) > 0 && !ready[1].revents)
        return shim.wait_for_sockets(port, buffer, count);
    return *count = 0;
}

void *shim_interpose(const char *name, void *function)
{
    static const struct {
        const char *name;
        void *original, *replacement;
    } rows[] = {
        { "SystemNative_RegisterForSigChld", &shim.listen[EVENT_CHILD], listen_for_children },
        { "SystemNative_SetDelayedSigChildConsoleConfigurationHandler", &shim.listen[EVENT_CHILD_CONSOLE],
          listen_for_child_console },
        { "SystemNative_SetTerminalInvalidationHandler", &shim.listen[EVENT_TERMINAL], listen_for_terminal },
        { "SystemNative_SetPosixSignalHandler", &shim.listen[EVENT_SIGNAL], listen_for_signals },
        { "SystemNative_EnablePosixSignalHandling", &shim.enable_signal, enable_signal },
        { "SystemNative_DisablePosixSignalHandling", &shim.disable_signal, disable_signal },
        { "SystemNative_HandleNonCanceledPosixSignal", &shim.take_default_action, consent_to_default_action },
        { "SystemNative_WaitForSocketEvents", &shim.wait_for_sockets, wait_for_sockets },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (text_equal(rows[i].name, name)) {
            memcpy(rows[i].original, &function, sizeof function);
            return rows[i].replacement;
        }
    return function;
}
