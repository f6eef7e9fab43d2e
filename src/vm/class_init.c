// Class constructors (ECMA-335 II.10.5.3): once per domain, and without deadlock between threads.
#include "base/os.h"
#include "vm/domain.h"
#include "vm/exception.h"

// Exists while a constructor runs, and for good if it has failed.
typedef struct Initialization {
    Type *type;
    Thread *runner;
    Slot failure;
    uint32_t references;
} Initialization;

static Initialization *find(Domain *domain, const Type *type)
{
    TableProbe probe = table_probe(&domain->initializations, hash_pointer(0, type));
    for (Initialization *initialization; (initialization = table_next(&probe));)
        if (initialization->type == type)
            return initialization;
    return NULL;
}

static bool waits_for_this_thread(const Initialization *initialization)
{
    for (; initialization && initialization->runner; initialization = initialization->runner->awaited_initialization)
        if (initialization->runner == thread_current())
            return true;
    return false;
}

static void release(Initialization *initialization)
{
    if (!--initialization->references)
        free(initialization);
}

void class_forget_failures(Domain *domain, const LoaderHeap *heap)
{
    SCOPED_LOCK(&domain->lock);
    Table *table = &domain->initializations;
    for (uint32_t i = 0; i < table->capacity; i++)
        for (Initialization *failed; (failed = table->entries[i].item) && loader_heap(failed->type) == heap;
             release(failed))
            table_remove(table, table->entries[i].hash, failed);
}

static Object *wrap_failure(Type *type, Error *err)
{
    Object *inner = exception_from_error(err);
    SCOPED_TEXT(name);
    type_format(&name, type->definition, type_name(type).space[0] ? NAME_NAMESPACE | NAME_FULL_INSTANTIATION : 0);
    Object *outer = object_new(known_complete(KNOWN_TYPE_INITIALIZATION_EXCEPTION));
    String *text = string_from_utf8(text_string(&name));
    if (!outer || !text)
        return inner;
    // The overload that takes a type name and an exception is the first with two parameters.
    return call_managed(known_method(KNOWN_TYPE_INITIALIZATION_EXCEPTION_NEW), ARGUMENTS(outer, text, inner), NULL, err)
               ? outer
               : inner;
}

static bool run(Domain *domain, Initialization *initialization, bool *is_done, Error *err)
{
    Type *type = initialization->type;
    Method *constructor = type_find_method(type, ".cctor", 0);
    bool succeeds = !constructor || call_managed(constructor, NO_ARGUMENTS, NULL, err);
    // A moment's lack of memory must not spoil the class library for good, so that constructor will run again.
    bool is_passing = !succeeds && type->module->is_framework && err->kind == ERROR_THROWN && domain->out_of_memory &&
                      ((Object *)err->thrown)->type == domain->out_of_memory->target->type;
    Object *failure = succeeds || is_passing ? NULL : wrap_failure(type, err);
    // Its trace points at the type, so it is the type that must keep it.
    Slot slot = failure ? slot_new_reference(type) : 0;
    if (failure)
        domain_slot_fill(slot, failure);
    SCOPED_LOCK(&domain->lock);
    initialization->runner = NULL;
    initialization->failure = slot;
    if (initialization->references > 1) {
        domain->initialization_count++;
        os_futex_wake_all(&domain->initialization_count);
    }
    if (failure)
        return error_set_thrown(err, failure);
    PUBLISH(*is_done, succeeds);
    table_remove(&domain->initializations, hash_pointer(0, type), initialization);
    release(initialization);
    return succeeds;
}

// Called and returns with the lock held.
static void await(Domain *domain, Initialization *initialization)
{
    uint32_t seen = domain->initialization_count;
    initialization->references++;
    thread_current()->awaited_initialization = initialization;
    lock_release(&domain->lock);
    WHILE_BLOCKED(os_futex_wait(&domain->initialization_count, seen, WAIT_FOREVER));
    lock_acquire(&domain->lock);
    thread_current()->awaited_initialization = NULL;
    release(initialization);
}

// The same exception is thrown each time, but with a trace of its own.
static bool fail_again(Object *failure, Error *err)
{
    SET_FIELD(failure, EXCEPTION_TRACE, NULL);
    SET_FIELD(failure, EXCEPTION_TRACE_TEXT, NULL);
    return error_set_thrown(err, failure);
}

bool class_initialize(Type *type, Error *err)
{
    if (!type_complete(type, err))
        return false;
    if (!type->has_initializer || type->is_open)
        return true;
    bool *is_done = domain_slot(slot_for_flag(&type->initialized_slot));
    if (OBSERVE(*is_done))
        return true;
    Domain *domain = domain_current();
    lock_acquire(&domain->lock);
    Initialization *initialization;
    while ((initialization = find(domain, type)) && initialization->runner && !waits_for_this_thread(initialization))
        await(domain, initialization);
    if (initialization || *is_done) {
        Slot failure = initialization ? initialization->failure : 0;
        lock_release(&domain->lock);
        return !failure || fail_again(*(Object **)domain_slot(failure), err);
    }
    initialization = memory_new(sizeof *initialization);
    *initialization = (Initialization){ .type = type, .runner = thread_current(), .references = 1 };
    table_add(&domain->initializations, NULL, hash_pointer(0, type), initialization);
    lock_release(&domain->lock);
    return run(domain, initialization, is_done, err);
}

static Type *global_type(Module *module, Error *err)
{
    return type_from_definition(module, token_make(TABLE_TYPE_DEF, 1), err);
}

bool module_has_initializer(Module *module)
{
    if (!md_list(module_md(module), COL_TYPE_DEF_METHODS, 1).count || module_is_dynamic(module))
        return false;
    Error ignored;
    Type *type = global_type(module, &ignored);
    return type && type_lay_out(type, &ignored) && type->has_initializer;
}

bool module_initialize(Module *module, Error *err)
{
    return !module_has_initializer(module) || class_initialize(global_type(module, err), err);
}

void *static_field_address(Field *field, Error *err)
{
    if (!module_initialize(field->owner->module, err) || !class_initialize(field->owner, err))
        return NULL;
    if (field->attributes & FIELD_HAS_RVA)
        return (void *)field_data(field, err);
    Slot slot = slot_for_static(field, err);
    return !slot ? NULL : field->is_thread_static ? thread_context.thread_statics + slot : domain_slot(slot);
}
