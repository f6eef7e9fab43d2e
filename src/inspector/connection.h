// The user's end of the socket that inspect/agent.h describes.
#pragma once
#include "base/json.h"
#include <stdio.h>

typedef struct {
    int process, socket;
    bool is_child; // this command started it
    FILE *replies;
} Connection;

// Prints the reason if it fails.
[[nodiscard]] bool connection_open(Connection *connection);
// NULL once the program has ended. Ctrl+C meanwhile asks the program to stop.
json_object *connection_ask(const Connection *connection, const char *request);
// Zero unless the text is a process id.
int parse_process(const char *text);

int run_top(int count, char **arguments);
