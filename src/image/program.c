// Compiling a program without having run it. The journal is the list of work: it gains each method that compiled code
// calls.
#include "image/profile.h"
#include "image/work.h"
#include "types/dispatch.h"
#include "types/trusted.h"
#include "vm/precode.h"

// Generic code can call for ever deeper instantiations. Whatever is left out is compiled when it is needed.
enum { MAX_NESTING = 4, MAX_CODE_BYTES = 128 * MB };

typedef struct {
    TrustedFiles files;
    Module *module;
    uint32_t next_file, next_row, next_event, next_slot;
    void (*report)(size_t done, size_t total);
    Error err;
} Walk;

static bool is_programs(const Type *type)
{
    for (uint32_t i = 0; type->definition != type && i < type->arguments.count; i++)
        if (is_programs(type->arguments.items[i]))
            return true;
    return !type->module->is_framework;
}

static bool is_worth_compiling(const Method *method)
{
    for (uint32_t i = 0; i < method->arguments.count; i++)
        if (method->arguments.items[i]->nesting > MAX_NESTING)
            return false;
    return method->owner->nesting <= MAX_NESTING && !method_is_abstract(method) && !method_is_open(method);
}

static void want_type(Walk *w, uint32_t row)
{
    Type *type = type_from_definition(w->module, token_make(TABLE_TYPE_DEF, row), &w->err);
    if (!type || type->is_open || !type_complete(type, &w->err))
        return;
    for (uint32_t i = 0; i < type_method_count(type); i++)
        if (is_worth_compiling(type_method_at(type, i)))
            journal_note(EVENT_CALLEE, type_method_at(type, i), 0);
}

static bool list_methods(void *state)
{
    Walk *w = state;
    if (w->module && w->next_row < md_count(module_md(w->module), TABLE_TYPE_DEF))
        return want_type(w, ++w->next_row), true;
    if (w->next_file == w->files.count)
        return false;
    const AssemblyFile *file = &w->files.items[w->next_file++]->offer;
    w->module = NULL;
    w->next_row = 0;
    w->module = work_load(file->name);
    return true;
}

// One step for each slot, so that one that is dropped does not take the rest with it.
static bool fill_next_slot(Walk *w, Type *type)
{
    if (!is_programs(type) || type->is_open || type_is_descriptor(type) || (type->attributes & TYPEDEF_ABSTRACT) ||
        w->next_slot >= type_slot_count(type))
        return false;
    uint32_t slot = w->next_slot++;
    if (is_worth_compiling(type_method_in_slot(type, slot)))
        method_for_slot(type, slot, &w->err);
    return true;
}

static bool compile_next(void *state)
{
    Walk *w = state;
    if (w->next_event == journal.count || space_used(REGION_CODE) > MAX_CODE_BYTES)
        return false;
    Event event = journal.items[w->next_event];
    void *subject = address32_pointer(event.subject);
    if (event.kind == EVENT_TYPE && fill_next_slot(w, subject))
        return true;
    w->next_event++;
    w->next_slot = 0;
    if (w->report)
        w->report(w->next_event, journal.count);
    Method *method = event.kind == EVENT_CALLEE ? subject
                     : event.kind == EVENT_TYPE && !((Type *)subject)->is_open && ((Type *)subject)->has_initializer
                         ? type_find_method(subject, ".cctor", 0)
                         : NULL;
    if (method && is_worth_compiling(method))
        method_prepare(method, &w->err);
    return true;
}

void compile_program(void (*report)(size_t, size_t))
{
    Walk walk = { .files = trusted_of_program(), .report = report };
    journal_start(true);
    work_through(list_methods, &walk);
    work_through(compile_next, &walk);
    free(walk.files.items);
}
