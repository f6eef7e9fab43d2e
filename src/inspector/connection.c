#include "inspector/connection.h"
#include "base/text.h"
#include "inspect/agent.h"
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int asking_socket = -1;

int parse_process(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    return !*end && number > 0 && number <= INT_MAX ? (int)number : 0;
}

static bool refuse(const Connection *connection, const char *reason)
{
    fprintf(stderr, "cloister: Cannot inspect process %d. %s\n", connection->process, reason);
    return false;
}

static json_object *read_reply(const Connection *connection)
{
    char *line = NULL;
    json_object *reply = getline(&line, &(size_t){ 0 }, connection->replies) > 0 ? json_tokener_parse(line) : NULL;
    free(line);
    return reply;
}

static bool has_ended(int child)
{
    siginfo_t info = { 0 };
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

bool connection_open(Connection *connection)
{
    struct sockaddr_un address;
    socklen_t size = agent_address(connection->process, &address);
    connection->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (connect(connection->socket, (struct sockaddr *)&address, size) != 0) {
        if (!connection->is_child)
            return refuse(connection, kill(connection->process, 0) != 0 && errno == ESRCH
                                          ? "There is no such process."
                                          : "It is not running on Cloister, or has CLOISTER_INSPECT=off.");
        if (has_ended(connection->process)) // and has said why
            return false;
        usleep(1000);
    }
    struct ucred peer;
    if (getsockopt(connection->socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) != 0 ||
        peer.pid != connection->process)
        return refuse(connection, "Another process has taken its address.");
    connection->replies = fdopen(connection->socket, "r");
    json_object *greeting = read_reply(connection);
    bool is_welcome = greeting && !json_text(greeting, "Error");
    if (!is_welcome && (greeting || !connection->is_child))
        refuse(connection, json_text(greeting, "Error") ?: "It has ended.");
    json_object_put(greeting);
    return is_welcome;
}

static void interrupt(UNUSED int number) { send(asking_socket, "break\n", strlen("break\n"), MSG_NOSIGNAL); }

json_object *connection_ask(const Connection *connection, const char *request)
{
    struct sigaction before;
    SCOPED_TEXT(line);
    text_format(&line, "%s\n", request);
    asking_socket = connection->socket;
    sigaction(SIGINT, &(struct sigaction){ .sa_handler = interrupt, .sa_flags = SA_RESTART }, &before);
    json_object *reply =
        send(connection->socket, line.chars, line.length, MSG_NOSIGNAL) > 0 ? read_reply(connection) : NULL;
    sigaction(SIGINT, &before, NULL);
    return reply;
}
