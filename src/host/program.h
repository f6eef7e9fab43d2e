// What a file is, judged by its content, and the assembly that it starts.
#pragma once
#include "host/bundle.h"
#include "types/binder.h"

typedef enum { LAUNCHER_NONE, LAUNCHER_ELF_APPHOST, LAUNCHER_PE_APPHOST, LAUNCHER_BUNDLE } Launcher;

typedef struct {
    const char *given;      // absolute
    const char *invoked_as; // the name by which its launcher was started, if it has one
    uint64_t stamp;
    Launcher launcher;
    Bundle *bundle;                // NULL unless its files are used in place
    const char *extraction_folder; // where a bundle's other files are, if it has any
    AssemblyFile assembly;         // in a bundle, its path is where it would be on its own
    ModuleFile file;
    Bytes mappings[2]; // the given file, and the assembly that it launches
    bool is_native;    // a Windows image without IL, of which only `file.image` has been read
} Program;

// Refuses, with the reason, anything but an IL assembly or a launcher of one. It marks a native Windows image as it
// does so.
[[nodiscard]] bool program_open(const char *path, Arena *arena, Program *out, Error *err);
void program_close(Program *program);
// The version of an assembly that the program refers to, or NULL.
const char *program_reference(const Program *program, const char *name, Arena *arena);

// The file that it is known by, however it was launched.
static inline const char *program_identity(const Program *program)
{
    return program->launcher == LAUNCHER_BUNDLE ? program->given : program->assembly.path;
}
