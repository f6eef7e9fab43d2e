// Which native image a program starts from, and having a better one built for its next start.
#pragma once
#include "host/app.h"

// Maps the program's image, or else its framework's. The assemblies have been offered.
bool images_load(const App *app);
bool images_load_framework(const App *app, Arena *arena);
// Where the image of the program's framework would be in that folder. NULL if it has a library of its own.
const char *images_framework_path(const App *app, Arena *arena, const char *folder);
const char *images_program_path(const App *app, Arena *arena, const char *folder);

// For a host that may never take the way out: has the framework's image built, if none was loaded.
void images_request_framework(const App *app);
// Starts the journal, and has what it gains added to the program's image at exit, by another process.
void images_extend_at_exit(const App *app);
// For a training run, which writes its profile over its standard input at exit.
void images_record_at_exit(void);

// builder.c

typedef struct {
    const char *folder;  // where the framework's image goes, if it has to be built
    Bytes profile;       // may be empty
    bool is_for_program; // and not only for its framework
    bool must_wait;      // for another builder of the same image, and not leave it to that one
    void (*report)(size_t done, size_t total);
} BuildOptions;

// Once in a process, which can do nothing else with the runtime.
[[nodiscard]] bool images_build(const App *app, const BuildOptions *options, Error *err);
// What `cloister ngen build` does for a run. It is exported, because an image has to be built by the binary that maps
// it.
__attribute__((visibility("default"))) int cloister_private_build(int count, const char *const *arguments);
