// Loads an assembly into a heap of its own, and compiles it.
#pragma once
#include "fuzz.h"
#include "jit/compile.h"
#include "types/dispatch.h"
#include "types/resolve.h"
#include "vm/domain.h"

// The second tier is the one with every pass.
static inline void compile_method(Method *method)
{
    Error err;
    if (method && !method_is_abstract(method) && !method_is_open(method) &&
        jit_compile(method, (Goal){ .tier = TIER_FIRST }, &err))
        jit_compile(method, (Goal){ .tier = TIER_GUIDED }, &err);
}

// Takes the bytes over.
static inline void with_assembly(uint8_t *bytes, size_t size, void (*use)(Module *module, Token token), Token token)
{
    Error err;
    start_runtime_once();
    LoadContext *root = binder_new_root("/nonexistent");
    Module *module = module_open(root, (Bytes){ bytes, size }, "the input", &err);
    if (module && (module = binder_adopt(root, module, &err)) && !loader_is_shared(module))
        use(module, token);
    domain_release_assemblies(root);
    free(bytes);
}
