#include "image/profile.h"
#include "interop/stub.h"
#include "jit/profile.h"
#include "types/dispatch.h"
#include "types/trusted.h"
#include "vm/precode.h"

typedef struct {
    const void *item;
    uint32_t number; // 0 if it cannot be named
} Numbered;

typedef struct {
    Text *out;
    Arena arena;
    Table numbers;
    uint32_t count;
} Writer;

static void put(Writer *w, uint8_t record, const uint32_t *numbers, size_t count)
{
    text_add_bytes(w->out, (const char *)&record, 1);
    text_add_bytes(w->out, (const char *)numbers, count * sizeof *numbers);
}

// `write` writes the item's record, or fails having written none for it.
static uint32_t number_of(Writer *w, const void *item, bool (*write)(Writer *, const void *))
{
    TableProbe probe = table_probe(&w->numbers, hash_pointer(0, item));
    for (const Numbered *known; (known = table_next(&probe));)
        if (known->item == item)
            return known->number;
    Numbered *entry = NEW(&w->arena, Numbered);
    *entry = (Numbered){ item, write(w, item) ? ++w->count : 0 };
    table_add(&w->numbers, &w->arena, hash_pointer(0, item), entry);
    return entry->number;
}

static bool write_assembly(Writer *w, const void *item)
{
    const Module *module = item;
    const TrustedFile *file = module->name ? trusted_file(module->name) : NULL;
    if (!file || file->module != module)
        return false;
    put(w, RECORD_ASSEMBLY, &(uint32_t){ (uint32_t)strlen(module->name) + 1 }, 1);
    text_add_bytes(w->out, module->name, strlen(module->name) + 1);
    text_add_bytes(w->out, (const char *)md_guid(module_md(module), COL_MODULE_MVID, 1), MVID_BYTES);
    return true;
}

static bool write_type(Writer *w, const void *item);

// The first number is that of an item, and is 0 if that has none.
static bool put_with_arguments(Writer *w, Record record, const uint32_t *first, size_t count, TypeList arguments)
{
    uint32_t numbers[count + 1 + arguments.count];
    memcpy(numbers, first, count * sizeof *first);
    numbers[count] = arguments.count;
    for (uint32_t i = 0; i < arguments.count; i++)
        if (!(numbers[count + 1 + i] = number_of(w, arguments.items[i], write_type)))
            return false;
    if (*first)
        put(w, record, numbers, COUNT_OF(numbers));
    return *first;
}

static bool write_type(Writer *w, const void *item)
{
    const Type *type = item;
    if (type_is_variable(type) || type->signature || type->is_proxy)
        return false;
    if (type->definition != type)
        return put_with_arguments(w, RECORD_INSTANTIATION, &(uint32_t){ number_of(w, type->definition, write_type) }, 1,
                                  type->arguments);
    uint32_t numbers[] = { type->element ? number_of(w, type->element, write_type)
                                         : number_of(w, type->module, write_assembly),
                           type->element ? type->kind : type->token, type->rank };
    if (*numbers)
        put(w, type->element ? RECORD_DERIVED : RECORD_DEFINITION, numbers, type->element ? 3 : 2);
    return *numbers;
}

static bool write_method(Writer *w, const void *item)
{
    const Method *method = item;
    if (method->is_twin) {
        uint32_t declared = number_of(w, address32_pointer(method->twin), write_method);
        if (declared)
            put(w, RECORD_TWIN, &declared, 1);
        return declared;
    }
    return method->kind < METHOD_STUB &&
           put_with_arguments(w, RECORD_METHOD, (uint32_t[]){ number_of(w, method->owner, write_type), method->index },
                              2, method->definition == method ? (TypeList){ 0 } : method->arguments);
}

static uint32_t number_of_sighting(Writer *w, const void *value, Sighted kind)
{
    if (!value || kind == SIGHTED_TYPES)
        return value ? number_of(w, value, write_type) : 0;
    const Method *target = method_from_entry(value);
    return target && target->precode == address32(value) ? number_of(w, target, write_method) : 0;
}

static bool write_watched(Writer *w, const Method *method)
{
    const Profile *profile = profile_of(method);
    uint32_t number = profile ? number_of(w, method, write_method) : 0;
    if (!number)
        return false;
    size_t size = profile_data_size(profile->il_size);
    uint32_t *cells = arena_copy(&w->arena, profile->cells, size);
    for (uint32_t offset = 0; offset < profile->il_size; offset++)
        for (size_t i = 0; profile->sighted[offset] && i < SIGHTED_VALUES; i++) {
            Address32 *value = &((Sightings *)&cells[offset])->common[i].value;
            *value = number_of_sighting(w, address32_pointer(*value), profile->sighted[offset]);
        }
    put(w, EVENT_WATCHED, (uint32_t[]){ number, profile->il_size }, 2);
    text_add_bytes(w->out, (const char *)cells, size);
    return true;
}

static bool write_event(Writer *w, Event event)
{
    const void *subject = address32_pointer(event.subject), *key = address32_pointer(event.detail);
    if (event.kind == EVENT_WATCHED)
        return write_watched(w, subject);
    bool is_about_method = event.kind == EVENT_METHOD || event.kind == EVENT_HOT ||
                           (event.kind == EVENT_STUB && stub_subject(event.detail) == SUBJECT_METHOD);
    if (event.kind == EVENT_STUB && stub_subject(event.detail) == SUBJECT_OTHER)
        return false;
    uint32_t numbers[] = { number_of(w, subject, is_about_method ? write_method : write_type), event.detail };
    if (*numbers && event.kind == EVENT_DISPATCH &&
        !(numbers[1] = dispatch_key_is_type(key) ? number_of(w, key, write_type)
                                                 : number_of(w, dispatch_key_method((void *)key), write_method)))
        return false;
    if (*numbers)
        put(w, event.kind, numbers, COUNT_OF(numbers));
    return *numbers;
}

ProfileSize profile_write(Text *out, bool tells_heat)
{
    Writer w = { .out = out };
    ProfileSize size = { 0 };
    LOADER_LOCKED;
    FOR_EACH (event, journal) {
        bool is_heat = event->kind == EVENT_WATCHED || event->kind == EVENT_HOT;
        if ((is_heat && !tells_heat) || !write_event(&w, *event) || event->kind == EVENT_WATCHED)
            continue;
        ++*(is_heat                                                    ? &size.hot_methods
            : event->kind == EVENT_METHOD || event->kind == EVENT_STUB ? &size.methods
                                                                       : &size.others);
    }
    arena_release(&w.arena);
    return size;
}
