#include "vm/modules.h"
#include "base/lock.h"
#include "vm/code.h"
#include <stdio.h>

struct CloisterModule {
    CloisterModule *older, *newer;
    const Module *managed;
    const char *name;
    Bytes image;
    size_t initialized_count, unit_count;
    CloisterUnit units[];
};

typedef struct {
    void (*run)(const CloisterModuleInfo *module, void *context);
    void *context;
} UnloadProcedure;

static Lock lock;
static CloisterModule *newest;
static VECTOR(UnloadProcedure) unload_procedures;

static void link_module(CloisterModule *module)
{
    SCOPED_LOCK(&lock);
    module->newer = NULL;
    if ((module->older = newest))
        newest->newer = module;
    newest = module;
}

// The lock is held.
static void unlink_module(CloisterModule *module)
{
    *(module->newer ? &module->newer->older : &newest) = module->older;
    if (module->older)
        module->older->newer = module->newer;
    if (module->managed && !loader_is_shared(module->managed))
        module->managed->file->listing = NULL;
}

static CloisterModule *module_new(const char *name, Bytes image, const CloisterUnit *units, size_t count)
{
    CloisterModule *module = memory_new(sizeof *module + count * sizeof *units + strlen(name) + 1);
    module->name = memcpy(module->units + count, name, strlen(name));
    module->image = image;
    for (; module->unit_count < count; module->unit_count++)
        module->units[module->unit_count] = units[module->unit_count];
    return module;
}

CloisterModule *cloister_register_module(const char *name, const void *base, size_t size, const CloisterUnit *units,
                                         size_t count)
{
    CloisterModule *module = module_new(name, (Bytes){ base, size }, units, count);
    link_module(module);
    return module;
}

void modules_add_managed(Module *managed)
{
    CloisterModule *module = module_new("", managed->file->bytes, NULL, 0);
    module->managed = managed;
    if (!loader_is_shared(managed))
        managed->file->listing = module;
    link_module(module);
}

size_t cloister_initialize_module(CloisterModule *module)
{
    for (; module->initialized_count < module->unit_count; module->initialized_count++) {
        const CloisterUnit *unit = &module->units[module->initialized_count];
        if (unit->initialize && !unit->initialize(unit->context))
            break;
    }
    // It may depend on whatever it has initialized meanwhile, so it must be finalized before that.
    lock_acquire(&lock);
    unlink_module(module);
    lock_release(&lock);
    link_module(module);
    return module->initialized_count;
}

// The count goes down first, so that a finalizer that exits does not run again.
static void finalize(CloisterModule *module)
{
    while (module->initialized_count) {
        const CloisterUnit *unit = &module->units[--module->initialized_count];
        if (unit->finalize)
            unit->finalize(unit->context);
    }
}

static CloisterModuleInfo describe(const CloisterModule *module)
{
    CloisterModuleInfo info = { .base = module->image.data, .size = module->image.size, .is_managed = module->managed };
    snprintf(info.name, sizeof info.name, "%s", module->managed ? module_name(module->managed) : module->name);
    return info;
}

static bool unload_procedure_at(uint32_t index, UnloadProcedure *out)
{
    SCOPED_LOCK(&lock);
    if (index < unload_procedures.count)
        *out = unload_procedures.items[index];
    return index < unload_procedures.count;
}

static void announce_and_free(CloisterModule *module)
{
    UnloadProcedure procedure;
    for (uint32_t i = OBSERVE(unload_procedures.count); i-- && unload_procedure_at(i, &procedure);) {
        CloisterModuleInfo info = describe(module);
        procedure.run(&info, procedure.context);
    }
    free(module);
}

void cloister_unregister_module(CloisterModule *module)
{
    finalize(module);
    lock_acquire(&lock);
    unlink_module(module);
    lock_release(&lock);
    announce_and_free(module);
}

// The way out and an unload may both be after the same module.
static CloisterModule *take(CloisterModule *const *place)
{
    SCOPED_LOCK(&lock);
    CloisterModule *module = *place;
    if (module)
        unlink_module(module);
    return module;
}

void modules_remove_heap(const LoaderHeap *heap)
{
    for (const Module *managed = heap->modules; managed; managed = managed->next_in_heap) {
        CloisterModule *module = take(&managed->file->listing);
        if (module)
            announce_and_free(module);
    }
}

void modules_remove_managed(void)
{
    SCOPED_LOCK(&lock);
    for (CloisterModule *module = newest, *older; module; module = older) {
        older = module->older;
        if (module->managed) {
            unlink_module(module);
            free(module);
        }
    }
}

static CloisterModule *newest_initialized(void)
{
    SCOPED_LOCK(&lock);
    CloisterModule *module = newest;
    while (module && !module->initialized_count)
        module = module->older;
    return module;
}

void modules_shut_down(void)
{
    for (CloisterModule *module; (module = newest_initialized());)
        finalize(module);
    for (CloisterModule *module; (module = take(&newest));)
        announce_and_free(module);
    SCOPED_LOCK(&lock);
    unload_procedures.count = 0;
}

void cloister_add_module_unload_procedure(void (*procedure)(const CloisterModuleInfo *, void *), void *context)
{
    SCOPED_LOCK(&lock);
    VECTOR_PUSH(NULL, unload_procedures, { procedure, context });
}

size_t cloister_list_modules(CloisterModuleInfo *modules, size_t capacity)
{
    SCOPED_LOCK(&lock);
    size_t count = 0;
    for (const CloisterModule *module = newest; module; module = module->older, count++)
        if (count < capacity)
            modules[count] = describe(module);
    return count;
}

bool cloister_find_module(const void *address, CloisterModuleInfo *info)
{
    SCOPED_LOCK(&lock);
    const Code *code = code_find(address);
    for (const CloisterModule *module = newest; module; module = module->older)
        if (code ? module->managed == method_module(code->method)
                 : (uintptr_t)address - (uintptr_t)module->image.data < module->image.size)
            return *info = describe(module), true;
    return false;
}
