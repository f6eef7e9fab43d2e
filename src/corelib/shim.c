// libSystem.Native assumes one copy of the class library's state in a process, but every domain has its own. These
// functions stand in for the few of its exports where that matters.
#include "corelib/icall.h"
#include "vm/visit.h"
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

typedef enum { EVENT_CHILD, EVENT_CHILD_CONSOLE, EVENT_TERMINAL, EVENT_SIGNAL, EVENT_COUNT } Event;

// Some take or return less than this.
typedef int32_t (*Listener)(int32_t, int32_t);

typedef struct {
    int32_t descriptor;
    int16_t events, triggered_events;
} PollEvent;

static struct {
    void (*listen[EVENT_COUNT])(Listener);
    int32_t (*enable_signal)(int32_t);
    void (*disable_signal)(int32_t), (*take_default_action)(int32_t);
    int32_t (*wait_for_sockets)(intptr_t port, void *buffer, int32_t *count);
    int32_t (*poll)(PollEvent *events, uint32_t count, int32_t milliseconds, uint32_t *triggered);
} shim;

static Lock signals_lock;
static bool is_relayed[EVENT_COUNT];
static int32_t enabled_counts[NSIG], awaited_consents[NSIG];

static Listener *listener_of(Domain *domain, Event event) { return (Listener *)&domain->signal_listeners[event]; }

static bool is_listening(Domain *domain, void *event) { return OBSERVE(*listener_of(domain, *(Event *)event)); }

// Any one domain can cancel a signal, so its default action waits for all that were told.
static void consent_to_default_action(int32_t signal)
{
    if (__atomic_sub_fetch(&awaited_consents[signal], 1, __ATOMIC_ACQ_REL) <= 0)
        shim.take_default_action(signal);
}

// Whether any domain answered yes. For a signal, that means that it will consent or cancel later.
static int32_t tell_all(Event event, int32_t first, int32_t second)
{
    if (event == EVENT_CHILD)
        children_reap_orphans();
    DomainList audience = domains_where(is_listening, &event);
    if (event == EVENT_SIGNAL)
        PUBLISH(awaited_consents[first], (int32_t)audience.count);
    // Process 1 is told to reap every child, and a domain that did so would take the exit codes of the others'
    // children.
    if (event == EVENT_CHILD && audience.count > 1)
        first = false;
    int32_t yes_count = 0;
    FOR_EACH (domain, audience)
        yes_count += (*listener_of(*domain, event))(first, second) != 0;
    if (event == EVENT_SIGNAL && yes_count)
        for (int32_t i = yes_count; i < (int32_t)audience.count; i++)
            consent_to_default_action(first);
    domain_list_free(&audience);
    return yes_count != 0;
}

static void listen_for(Event event, Listener listener, Listener relay)
{
    PUBLISH(*listener_of(domain_current(), event), listener);
    if (!__atomic_exchange_n(&is_relayed[event], true, __ATOMIC_ACQ_REL))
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
    if (!domain->can_end)
        return shim.wait_for_sockets(port, buffer, count);
    if (ending < 0) {
        ending = domain_ending_descriptor(domain);
        epoll_ctl((int)port, EPOLL_CTL_ADD, ending, &(struct epoll_event){ .events = EPOLLIN });
        domain_on_destroy(domain, close_port, (void *)port);
        domain_on_destroy(domain, free, buffer);
    }
    int32_t error = OBSERVE(domain->state) == DOMAIN_ALIVE ? shim.wait_for_sockets(port, buffer, count) : 0;
    // The state changes before the descriptor is ready, so the class library never sees that event.
    return OBSERVE(domain->state) == DOMAIN_ALIVE ? error : (*count = 0);
}

// To the class library, the end of the domain looks like a time-out.
static int32_t poll_until_end(PollEvent *events, uint32_t count, int32_t milliseconds, uint32_t *triggered)
{
    enum { SHIM_POLLIN = 1 };
    Domain *domain = domain_current();
    if (!milliseconds || !domain->can_end || OBSERVE(domain->state) == DOMAIN_FINALIZING)
        return shim.poll(events, count, milliseconds, triggered);
    PollEvent *all = memory_new((count + 1) * sizeof *all);
    memcpy(all, events, count * sizeof *all);
    all[count] = (PollEvent){ .descriptor = domain_ending_descriptor(domain), .events = SHIM_POLLIN };
    int32_t error = shim.poll(all, count + 1, OBSERVE(domain->state) == DOMAIN_ALIVE ? milliseconds : 0, triggered);
    if (!error && all[count].triggered_events)
        --*triggered;
    memcpy(events, all, count * sizeof *all);
    free(all);
    return error;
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
        { "SystemNative_Poll", &shim.poll, poll_until_end },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (text_equal(rows[i].name, name)) {
            memcpy(rows[i].original, &function, sizeof function);
            return rows[i].replacement;
        }
    return children_interpose(name, function);
}
