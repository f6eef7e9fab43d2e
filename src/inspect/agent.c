#include "inspect/agent.h"
#include "inspect/commands.h"
#include "inspect/snapshot.h"
#include "vm/debug.h"
#include <poll.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MAX_CLIENTS = 8, MAX_LINE = 4096, STACK_SIZE = MB, SEND_SECONDS = 10 };
enum { LISTENER, EVENTS, FIRST_CLIENT };

typedef struct {
    char line[MAX_LINE];
    size_t length;
    bool is_waiting, is_watching;
} Client;

static pthread_t thread;
static bool is_running, is_ending;
static struct pollfd watched[FIRST_CLIENT + MAX_CLIENTS];
static Client *clients[FIRST_CLIENT + MAX_CLIENTS];
static const Client *controller; // the one that may set breakpoints, and that the program waits for
static bool is_held, is_stop_reported;

static void send_text(int socket, const char *text, size_t length)
{
    for (ssize_t sent; length && (sent = send(socket, text, length, MSG_NOSIGNAL)) > 0; length -= (size_t)sent)
        text += sent;
}

static void send_reply(int socket, json_object *reply)
{
    SCOPED_TEXT(line);
    text_format(&line, "%s\n", json_compact(reply));
    send_text(socket, line.chars, line.length);
    json_object_put(reply);
}

static void hold(void)
{
    if (!is_held)
        world_stop();
    is_held = true;
}

static void let_go(void)
{
    if (is_held)
        world_resume();
    if (is_stop_reported)
        debug_continue();
    is_held = is_stop_reported = false;
}

static void report_stop(size_t index)
{
    Stop stop = debug_current_stop();
    json_object *reply = json_object_new_object();
    hold();
    json_add_text(reply, "Stopped", !stop.thread ? "interrupted" : stop.breakpoint ? "at a breakpoint" : "before Main");
    if (stop.breakpoint)
        json_add_number(reply, "Breakpoint", stop.breakpoint);
    if (stop.thread) {
        json_add_number(reply, "Thread", stop.thread->id);
        json_add_text(reply, "Method", method_display_name(stop.method));
    }
    is_stop_reported = stop.thread;
    clients[index]->is_waiting = false;
    send_reply(watched[index].fd, reply);
}

// A thread that has stopped is reported before the program goes any further.
static void go(size_t index)
{
    let_go();
    clients[index]->is_waiting = true;
    if (debug_current_stop().thread)
        report_stop(index);
}

static void execute(size_t index, char *line)
{
    Client *client = clients[index];
    if (text_equal(line, "break")) // which has no reply of its own, since the program may have stopped already
        return client->is_waiting ? report_stop(index) : (void)0;
    Request request = { .reply = json_object_new_object() };
    const Command *command = request_parse(&request, line);
    if (command && command->controls && (controller = controller ?: client) != client)
        command = request_fail(&request, "Another inspector is in control of this program.");
    if (command && text_equal(command->name, "stats") && !client->is_watching)
        visits_watch_time(client->is_watching = true);
    if (command && command->prepare && !world_lock_loader())
        command = request_fail(&request, "The loader is busy. Try again.");
    else if (command && command->prepare)
        command = (command->prepare(&request), loader_unlock(), request.has_failed ? NULL : command);

    if (command && text_equal(command->name, "g")) {
        json_object_put(request.reply);
        go(index);
    } else if (command && command->describe) {
        SCOPED_TEXT(reply);
        snapshot_run(command, &request, is_held, &reply);
        send_text(watched[index].fd, reply.chars, reply.length);
        json_object_put(request.reply);
    } else {
        send_reply(watched[index].fd, request.reply);
    }
    arena_release(&request.arena);
}

static void drop_client(size_t index)
{
    if (clients[index] == controller) {
        controller = NULL;
        let_go();
        breakpoints_clear();
        debug_continue();
    }
    if (clients[index]->is_watching)
        visits_watch_time(false);
    close(watched[index].fd);
    watched[index].fd = -1;
    free(clients[index]);
    clients[index] = NULL;
}

static void read_from(size_t index)
{
    Client *client = clients[index];
    ssize_t count = read(watched[index].fd, client->line + client->length, MAX_LINE - client->length);
    if (count <= 0)
        return drop_client(index);
    client->length += (size_t)count;
    for (char *end; (end = memchr(client->line, '\n', client->length));) {
        *end++ = 0;
        execute(index, client->line);
        client->length -= (size_t)(end - client->line);
        memmove(client->line, end, client->length);
    }
}

static void accept_client(void)
{
    struct ucred peer;
    int socket = accept4(watched[LISTENER].fd, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0) { // out of descriptors, most likely
        usleep(100000);
        return;
    }
    size_t index = FIRST_CLIENT;
    while (index < COUNT_OF(clients) && clients[index])
        index++;
    bool is_own =
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 && peer.uid == geteuid();
    const char *greeting = !is_own                      ? "{\"Error\":\"It belongs to another user.\"}\n"
                           : index == COUNT_OF(clients) ? "{\"Error\":\"It has too many inspectors.\"}\n"
                                                        : "{}\n";
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_sec = SEND_SECONDS }, sizeof(struct timeval));
    send_text(socket, greeting, strlen(greeting));
    if (!is_own || index == COUNT_OF(clients)) {
        close(socket);
        return;
    }
    watched[index].fd = socket;
    clients[index] = memory_new(sizeof(Client));
}

static void notice_stop(void)
{
    eventfd_read(watched[EVENTS].fd, &(eventfd_t){ 0 });
    for (size_t i = FIRST_CLIENT; i < COUNT_OF(clients) && debug_current_stop().thread; i++)
        if (clients[i] && clients[i] == controller)
            clients[i]->is_waiting ? report_stop(i) : hold();
}

static void *serve(UNUSED void *argument)
{
    struct sockaddr_un address;
    socklen_t size = agent_address(getpid(), &address);
    prctl(PR_SET_NAME, "Inspector");
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_listening = bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, MAX_CLIENTS) == 0;
    watched[LISTENER].fd = listener;
    debug_set_listener(watched[EVENTS].fd);
    while (is_listening && !OBSERVE(is_ending) && (poll(watched, COUNT_OF(watched), -1) >= 0 || errno == EINTR)) {
        if ((watched[LISTENER].revents | watched[EVENTS].revents) &
            POLLNVAL) // the program has closed what is not its own
            return NULL;
        if (watched[EVENTS].revents)
            notice_stop();
        for (size_t i = FIRST_CLIENT; i < COUNT_OF(clients); i++)
            if (watched[i].revents)
                read_from(i);
        if (watched[LISTENER].revents)
            accept_client();
    }
    for (size_t i = FIRST_CLIENT; i < COUNT_OF(clients); i++)
        if (clients[i])
            drop_client(i);
    debug_set_listener(-1);
    close(listener);
    return NULL;
}

void agent_start(void)
{
    // A process that may not be dumped has secrets from its own user.
    if (!strcasecmp(getenv("CLOISTER_INSPECT") ?: "", "off") || prctl(PR_GET_DUMPABLE) != 1)
        return;
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        watched[i] = (struct pollfd){ .fd = i == EVENTS ? eventfd(0, EFD_CLOEXEC) : -1, .events = POLLIN };
    is_ending = false;
    is_running = watched[EVENTS].fd >= 0 && os_start_helper(&thread, STACK_SIZE, serve, NULL);
}

void agent_stop(void)
{
    if (!is_running)
        return;
    PUBLISH(is_ending, true);
    eventfd_write(watched[EVENTS].fd, 1);
    pthread_join(thread, NULL);
    close(watched[EVENTS].fd);
    is_running = false;
}
