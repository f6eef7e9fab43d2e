// The inspector's end in a running program: one thread that listens on a socket, for its own user alone.
// A request is a line, and its reply a line of JSON. One that has failed has only "Error".
#pragma once
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

// Unless CLOISTER_INSPECT=off.
void agent_start(void);
void agent_stop(void);

// It has no file, so nothing is left behind. Each end asks the kernel who the other is.
static inline socklen_t agent_address(int process, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){ .sun_family = AF_UNIX };
    return (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 +
           (socklen_t)snprintf(out->sun_path + 1, sizeof out->sun_path - 1, "cloister-%d", process);
}
