// Assemblies and the contexts they are bound in. An assembly has exactly one module, so Module stands for both.
// Lifetime: modules and contexts live as long as their loader heap.
#pragma once
#include "base/text.h"
#include "metadata/metadata.h"
#include "pe/pe.h"
#include "types/loader.h"

typedef struct Type Type;
typedef struct Method Method;
typedef struct Field Field;

typedef struct LoadContext {
    Table assemblies;
    struct LoadContext *root; // the default context of its domain
    // For a root: where it looks for assemblies, and the context in which it shares them with other domains, if any.
    Names directories;
    VECTOR(const struct BindingRule *) rules;
    struct LoadContext *neutral, *next_neutral;
    Slot handle_slot; // holds the GC handle of the managed AssemblyLoadContext
} LoadContext;

typedef struct {
    Bytes bytes;
    bool is_unread; // until it is needed, for a module from an image; `md`, `image` and `cli` are then zero
    Metadata md;
    PeImage image;
    CliHeader cli;
    const char *path;               // NULL for an assembly that came from memory
    bool is_copy, is_mapped;        // the image is its own, in malloc memory or a mapping
    uint64_t stamp;                 // of the file, when it was read
    Bytes symbols;                  // the portable PDB that came with it, if any
    struct CloisterModule *listing; // its row in the module table, if its heap can be released
} ModuleFile;

typedef struct Module {
    ModuleFile *file; // transient
    LoadContext *context;
    struct Module *next, *previous, *next_in_heap;
    const char *name, *culture;           // once it has been bound
    VECTOR(struct Module *) dependencies; // what its references have been bound to
    Table resolved;                       // by token
    Table type_names;                     // top-level TypeDef and ExportedType tokens
    uint32_t named_types;
    Slot assembly_object, module_object;
    uint8_t debugging;        // 0 until module_is_for_debugging has looked, and then one more than its answer
    bool watches_first_calls; // in an image, its methods start at their precodes
    bool is_framework, are_references_marked;
} Module;

void module_read_now(const Module *module);
static inline ModuleFile *module_file(const Module *module)
{
    if (UNLIKELY(OBSERVE(module->file->is_unread)))
        module_read_now(module);
    return module->file;
}
static inline Metadata *module_md(const Module *module) { return &module_file(module)->md; }
static inline bool module_is_dynamic(const Module *module) { return module->file->md.writer; }
static inline const char *module_name(const Module *module)
{
    return module->name ?: md_string(module_md(module), COL_ASSEMBLY_NAME, 1);
}

// `origin` names the bytes in error messages.
[[nodiscard]] bool module_file_read(Bytes bytes, const char *origin, ModuleFile *out, Error *err);
// A module that no context knows yet.
Module *module_open(const void *near, Bytes bytes, const char *origin, Error *err);
Module *module_open_file(const char *path, Error *err);
// Takes a copy, so that the file may be replaced.
Module *module_copy_file(const void *near, const char *path, Error *err);
// Frees its image. The module reads as empty afterwards.
void module_close(Module *module);
Module *module_create_dynamic(const void *near);
// Method bodies and field data.
Bytes module_bytes_from(const Module *module, uint32_t rva);

// What a token has resolved to, if that does not depend on generic arguments.
void *module_recall(Module *module, Token token);
// Returns the value that was remembered first.
void *module_remember(Module *module, Token token, void *value);

// A top-level TypeDef or ExportedType, or 0.
Token module_find_name(Module *module, MdName name);
Token module_find_nested(const Module *module, Token enclosing, MdName name, bool ignore_case);

enum { VERSION_UNSPECIFIED = UINT16_MAX, KEY_TOKEN_SIZE = 8 };

typedef struct AssemblyName {
    const char *name, *culture;
    uint16_t version[4];
    Bytes key;
    uint32_t flags;
} AssemblyName;

AssemblyName module_assembly_name(const Module *module);
AssemblyName module_reference_name(const Module *module, Token assembly_ref);
void assembly_name_format(Text *text, const AssemblyName *name);
void module_format_name(Text *text, const Module *module);

// Whether it was built without optimisation. Programs then count on a local keeping its object alive to the end.
bool module_is_for_debugging(Module *module);
