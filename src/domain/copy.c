#include "domain/copy.h"
#include "base/upcalls.h"
#include "domain/serializable.h"
#include "interop/delegate.h"
#include "metadata/blob.h"
#include "types/binder.h"
#include "types/dispatch.h"
#include "types/extension.h"
#include "vm/precode.h"

typedef enum {
    FORM_FIELDS,
    FORM_INERT, // fields, and nothing to call
    FORM_ARRAY,
    FORM_STRING,
    FORM_TYPE,
    FORM_EXPORT,
    FORM_BRIDGE,
    FORM_DELEGATE,
    FORM_CUSTOM,
    FORM_REAL, // what a stand-in turned out to be
} Form;

// One object of the graph. Callbacks can collect, so these are kept where the collector sees them: the first few on
// the stack, and more in a managed array.
typedef struct {
    Object *object;
    Array *custom_data;
    Object *original; // when packing, what `object` stands in for, or itself
} Item;

enum { ITEM_REFERENCES = sizeof(Item) / sizeof(Object *), INLINE_ITEMS = 16, INERT_TYPES = 4, MVID_SIZE = 16 };

// Packing and unpacking walk the same way, so one set of functions does both.
typedef struct {
    Parcel *parcel; // NULL when unpacking
    BlobReader heads, bodies;
    Item inline_items[INLINE_ITEMS];
    Array *more_items;
    uint32_t count;
    VECTOR(uint8_t) forms;
    Table numbers; // of the objects packed so far
    Arena scratch;
    VECTOR(const uint8_t *) body_starts;  // when unpacking
    VECTOR(Type *) private_types;         // those that have been named so far
    const Type *inert_types[INERT_TYPES]; // the latest that have turned out to be
    uint32_t inert_count;
    bool is_in_token, are_stand_ins_resolved;
} Walk;

static Item *item_at(Walk *w, uint32_t index)
{
    return (w->more_items ? (Item *)w->more_items->data : w->inline_items) + index;
}

static bool add_item(Walk *w, Form form, Item item)
{
    if (w->count == (w->more_items ? w->more_items->length / ITEM_REFERENCES : INLINE_ITEMS)) {
        Array *grown = array_of(known_type(KNOWN_OBJECT), (size_t)w->count * ITEM_REFERENCES * 4);
        if (!grown)
            return false;
        gc_move(grown->data, item_at(w, 0), w->count * sizeof(Item));
        w->more_items = grown;
    }
    gc_move(item_at(w, w->count++), &item, sizeof(Item));
    VECTOR_PUSH(&w->scratch, w->forms, form);
    return item.object;
}

static void put(Text *text, const void *data, size_t size) { text_add_bytes(text, data, size); }
#define PUT(text, T, value) put(text, &(T){ value }, sizeof(T))

static bool refuse(const Type *type)
{
    SCOPED_TEXT(assembly);
    module_format_name(&assembly, type->module);
    return throw_new(ERROR_SERIALIZATION, "Type '%s' in Assembly '%s' is not marked as serializable.",
                     type_display_name(type), assembly.chars);
}

// A type that domains do not share goes by name, and must turn out to be from the same build of its assembly.
// It is named once, and after that goes by its number.
static void put_type(Walk *w, Type *type)
{
    Text *text = &w->parcel->heads;
    PUT(text, const Type *, type_is_shared(type) ? type : NULL);
    if (type_is_shared(type))
        return;
    uint32_t number = 0;
    while (number < w->private_types.count && w->private_types.items[number] != type)
        number++;
    PUT(text, uint32_t, number);
    if (number < w->private_types.count)
        return;
    VECTOR_PUSH(&w->scratch, w->private_types, type);
    SCOPED_TEXT(name);
    type_format(&name, type, NAME_NAMESPACE | NAME_FULL_INSTANTIATION | NAME_ASSEMBLY);
    PUT(text, uint32_t, (uint32_t)name.length);
    put(text, name.chars, name.length);
    put(text, md_guid(type_md(type), COL_MODULE_MVID, 1), MVID_SIZE);
    PUT(text, uint32_t, type->base_size);
}

static Type *take_type(Walk *w)
{
    Error err;
    BlobReader *reader = &w->heads;
    Type *type = (Type *)blob_fixed(reader, sizeof type);
    if (type)
        return type;
    size_t number = blob_fixed(reader, 4);
    if (number < w->private_types.count)
        return w->private_types.items[number];
    Bytes name = blob_take(reader, blob_fixed(reader, 4)), mvid = blob_take(reader, MVID_SIZE);
    if (!(type = upcalls.parse_type_name(NULL, name, &err)))
        return throw_new(ERROR_SERIALIZATION, "Type '%.*s' cannot be loaded in domain '%s'.", (int)name.size, name.data,
                         domain_current()->name);
    if (blob_fixed(reader, 4) != type->base_size ||
        memcmp(mvid.data, md_guid(type_md(type), COL_MODULE_MVID, 1), MVID_SIZE) != 0)
        return throw_new(ERROR_SERIALIZATION, "Type '%s' comes from another build of its assembly in domain '%s'.",
                         type_display_name(type), domain_current()->name);
    VECTOR_PUSH(&w->scratch, w->private_types, type);
    return type;
}

// Tasks and tokens are followed rather than copied, by Cloister.Bridge. A subclass of the user's own could not be.
static bool is_task(Type *type)
{
    return type->module == known_corelib() && type_derives_from(type, known_complete(KNOWN_TASK));
}

static Object *ask(Method *method, Object *argument)
{
    Error err;
    Object *result = NULL;
    return call_managed(method, ARGUMENTS(argument), &result, &err) ? result : throw_error(&err);
}

static bool has_remote_target(const Object *delegate)
{
    const Object *target = FIELD(Object *, delegate, DELEGATE_TARGET);
    return target && target->type->is_by_reference && type_is_shared(delegate->type);
}

// What cannot be copied as it is may have a stand-in, which Cloister.StandIns makes.
static bool needs_stand_in(Object *object, Form form)
{
    if (form == FORM_DELEGATE)
        return !delegate_count(object) && !method_is_shared(delegate_method(object)) && !has_remote_target(object);
    return (form == FORM_FIELDS || form == FORM_CUSTOM) && !type_is_serializable(object->type);
}

static Form form_of(Type *type)
{
    return type == known_type(KNOWN_STRING)         ? FORM_STRING
           : type == known_type(KNOWN_RUNTIME_TYPE) ? FORM_TYPE
           : type->is_by_reference                  ? FORM_EXPORT
           : type_is_array(type)                    ? FORM_ARRAY
           : type_is_delegate(type)                 ? FORM_DELEGATE
           : is_task(type)                          ? FORM_BRIDGE
           : type_serializes_itself(type)           ? FORM_CUSTOM
                                                    : FORM_FIELDS;
}

// Whether its objects are copied field by field, with nothing to call. A large graph has few types, and finding this
// out takes longer than copying an object does.
static bool is_inert(Walk *w, Type *type)
{
    for (size_t i = 0; i < INERT_TYPES; i++)
        if (w->inert_types[i] == type)
            return true;
    if (!type_is_serializable(type) || type_is_stand_in(type) || type_derives_from(type, known_type(KNOWN_EXCEPTION)) ||
        type_has_callbacks(type))
        return false;
    w->inert_types[w->inert_count++ % INERT_TYPES] = type;
    return true;
}

static size_t bounds_size(const Type *array) { return array->base_size - OBJECT_HEADER_SIZE - ARRAY_DATA_OFFSET; }

// An exception takes its stack along as text.
static bool prepare(Object *object)
{
    Error err;
    if (type_derives_from(object->type, known_type(KNOWN_EXCEPTION)) &&
        !call_managed(known_method(KNOWN_PRESERVE_STACK_TRACE), ARGUMENTS(object), NULL, &err))
        return throw_error(&err);
    return run_callbacks(object, ON_SERIALIZING);
}

static Export *add_export(Walk *w, Object *object)
{
    VECTOR_PUSH(NULL, w->parcel->exports, export_of(object));
    return w->parcel->exports.items[w->parcel->exports.count - 1];
}

static bool pack_head(Walk *w, Object *original)
{
    Text *heads = &w->parcel->heads;
    Object *object = original;
    Form form = w->is_in_token ? FORM_BRIDGE : form_of(object->type);
    if (form == FORM_FIELDS && is_inert(w, object->type))
        form = FORM_INERT;
    if (needs_stand_in(object, form)) {
        if (!(object = ask(OWN_METHOD("StandIns", "For"), original)))
            return !exception_is_pending() && refuse(original->type);
        form = FORM_FIELDS;
    }
    Type *type = object->type;
    Array *custom_data = NULL;
    if (((form == FORM_FIELDS || form == FORM_CUSTOM) && !prepare(object)) ||
        (form == FORM_CUSTOM && !(custom_data = get_object_data(object, &type))))
        return false;
    PUT(heads, uint8_t, form);
    if (form == FORM_EXPORT || form == FORM_BRIDGE) {
        Object *exported = form == FORM_BRIDGE ? ask(OWN_METHOD("Bridge", "Send"), object) : object;
        if (!exported)
            return false;
        PUT(heads, Export *, add_export(w, exported));
    } else if (form != FORM_STRING) {
        put_type(w, form == FORM_TYPE ? type_from_object(object) : type);
    }
    if (form == FORM_STRING || form == FORM_ARRAY) {
        const Array *array = (Array *)object;
        PUT(heads, uint32_t, array->length);
        put(heads, form == FORM_STRING ? (void *)((String *)object)->chars : array->data,
            form == FORM_STRING ? array->length * sizeof(char16_t) : bounds_size(type));
    }
    return add_item(w, form, (Item){ object, custom_data, original });
}

static Object *unpack_array_head(BlobReader *heads, Type *type)
{
    Object *array = gc_allocate(&thread_context.allocator, type, (uint32_t)blob_fixed(heads, 4));
    Bytes bounds = blob_take(heads, bounds_size(type));
    if (array && bounds.size)
        memcpy(((Array *)array)->data, bounds.data, bounds.size);
    return array ?: throw_out_of_memory();
}

static Object *unpack_head(Walk *w, Form *sent)
{
    Error err;
    BlobReader *heads = &w->heads;
    Form form = *sent;
    if (form == FORM_EXPORT || form == FORM_BRIDGE) {
        Object *imported = export_import((Export *)blob_fixed(heads, sizeof(Export *)));
        return imported && form == FORM_BRIDGE ? ask(OWN_METHOD("Bridge", "Receive"), imported) : imported;
    }
    if (form == FORM_STRING) {
        size_t length = blob_fixed(heads, 4);
        return (Object *)string_from_utf16(blob_take(heads, length * sizeof(char16_t)).data, length);
    }
    Type *type = take_type(w);
    if (!type || form == FORM_TYPE || form == FORM_ARRAY)
        return !type ? NULL : form == FORM_TYPE ? type_object(type) : unpack_array_head(heads, type);
    if (!(type->attributes & TYPEDEF_BEFORE_FIELD_INIT) && !class_initialize(type, &err))
        return throw_error(&err);
    if (form == FORM_INERT && !type_is_shared(type) && !is_inert(w, type)) // its base class is from another build
        *sent = FORM_FIELDS;
    Object *object = object_new(type);
    return object && (*sent == FORM_INERT || run_callbacks(object, ON_DESERIALIZING)) ? object : NULL;
}

static void walk_bytes(Walk *w, void *address, size_t size)
{
    if (w->parcel)
        put(&w->parcel->bodies, address, size);
    else if (size)
        memcpy(address, blob_take(&w->bodies, size).data, size);
}

// Objects that were made together are usually found together, so neighbours get neighbouring entries. That saves a
// large graph most of its cache misses.
static uint32_t hash_place(const Object *object)
{
    enum { NEIGHBOURHOOD_BYTES = 256, GRAIN_BYTES = 16 };
    uintptr_t address = (uintptr_t)object;
    return hash_mix(0, address / NEIGHBOURHOOD_BYTES) + address % NEIGHBOURHOOD_BYTES / GRAIN_BYTES;
}

// One more than the object's index, or 0 on failure.
static uint32_t number_of(Walk *w, Object *object)
{
    TableProbe probe = table_probe(&w->numbers, hash_place(object));
    for (uint32_t number; (number = address32(table_next(&probe)));)
        if (item_at(w, number - 1)->original == object)
            return number;
    if (!pack_head(w, object))
        return 0;
    table_add(&w->numbers, &w->scratch, hash_place(object), address32_pointer(w->count));
    return w->count;
}

static bool walk_reference(Walk *w, void *place)
{
    Object *object = w->parcel ? *(Object **)place : NULL;
    uint32_t number = object ? number_of(w, object) : 0;
    walk_bytes(w, &number, sizeof number);
    if (!w->parcel)
        gc_store(place, number ? item_at(w, number - 1)->object : NULL);
    return number || !object;
}

// A proxy or a substituted type may not be what its place needs.
static bool check_arrival(const Walk *w, Type *type, Object **place)
{
    Type *actual = *place ? (*place)->type : type;
    if (actual == type || dispatch_can_cast(actual, type))
        return true;
    *place = NULL;
    return (!w->are_stand_ins_resolved && type_is_stand_in(actual)) ||
           throw_new(ERROR_SERIALIZATION, "A '%s' was needed in domain '%s', but a '%s' arrived.",
                     type_display_name(type), domain_current()->name, type_display_name(actual));
}

static bool walk_fields(Walk *w, Type *type, uint8_t *data);

// Its elements travel in an array.
static bool walk_span(Walk *w, Type *type, Span *span)
{
    Array *array = w->parcel ? array_of(type->arguments.items[0], span->length) : NULL;
    if (array && span->length)
        gc_move(array->data, span->items, (size_t)span->length * type_component_size(array->type));
    if (exception_is_pending() || !walk_reference(w, &array))
        return false;
    if (!w->parcel && array)
        *span = (Span){ array->data, array->length };
    return true;
}

// A struct that is not serializable travels boxed, in case it has a stand-in.
static bool walk_boxed(Walk *w, Type *type, void *address)
{
    Object *box = w->parcel ? object_box(type, address) : NULL;
    if (exception_is_pending() || !walk_reference(w, &box))
        return false;
    if (!w->parcel && box && box->type == type)
        object_unbox_into(address, type, box);
    return true;
}

static bool walk_value(Walk *w, Type *type, void *address)
{
    if (type_is_reference(type))
        return walk_reference(w, address) && (w->parcel || check_arrival(w, type, address));
    if (type == known_type(KNOWN_CANCELLATION_TOKEN)) { // its one field is its source
        w->is_in_token = true;
        bool ok = walk_reference(w, address);
        w->is_in_token = false;
        return ok;
    }
    if (!type_is_plain_data(type) && !type_is_plain_span(type))
        return type_is_span(type)           ? walk_span(w, type, address)
               : type_is_serializable(type) ? walk_fields(w, type, address)
                                            : walk_boxed(w, type, address);
    walk_bytes(w, address, type_value_size(type));
    return true;
}

// The one field of an inline array stands for all its elements.
static bool walk_repetitions(Walk *w, const Field *field, uint8_t *data)
{
    size_t size = type_value_size(field->type), end = field->owner->data_size;
    if (end < 2 * size || !md_find_attribute(type_md(field->owner), field->owner->token,
                                             "System.Runtime.CompilerServices", "InlineArrayAttribute"))
        return true;
    for (size_t offset = size; offset + size <= end; offset += size)
        if (!walk_value(w, field->type, data + offset))
            return false;
    return true;
}

static bool walk_fields(Walk *w, Type *type, uint8_t *data)
{
    Error err;
    const Field *last = NULL;
    uint32_t count = 0;
    for (const Type *owner = type; owner; owner = owner->parent)
        for (Field *field = owner->fields; field < owner->fields + owner->field_count; field++) {
            if (!field_is_serialized(field))
                continue;
            Type *inner = field_type(field, &err);
            if (!(inner ? walk_value(w, inner, data + field->offset) : throw_error(&err) != NULL))
                return false;
            last = field;
            count++;
        }
    return count != 1 || !type_is_value(type) || walk_repetitions(w, last, data);
}

// Whether a value has no references, and leaves no field behind.
static bool is_just_bytes(Type *type)
{
    Error ignored;
    if (type_is_plain_data(type))
        return true;
    if (type_is_reference(type) || type_value_has_references(type) || !type_is_serializable(type))
        return false;
    for (Field *field = type->fields; field < type->fields + type->field_count; field++)
        if (!field_is_static(field) &&
            !(field_is_serialized(field) && field_type(field, &ignored) && is_just_bytes(field->type)))
            return false;
    return true;
}

static bool walk_elements(Walk *w, Array *array)
{
    Type *element = array->type->element;
    size_t size = type_component_size(array->type);
    if (is_just_bytes(element)) {
        walk_bytes(w, array_elements(array), array->length * size);
        return true;
    }
    for (size_t i = 0; i < array->length; i++)
        if (!walk_value(w, element, (uint8_t *)array_elements(array) + i * size))
            return false;
    return true;
}

typedef struct {
    Method *method; // NULL if it is multicast
    Export *remote; // the delegate itself, if only its own domain has its method
    intptr_t count, is_open, is_virtual;
} Binding;

static bool describe_delegate(Walk *w, Object *delegate, Binding *binding, Object **referent)
{
    *binding =
        (Binding){ .count = delegate_count(delegate), .is_open = FIELD(intptr_t, delegate, DELEGATE_OPEN_CODE) != 0 };
    if (binding->count) {
        *referent = FIELD(Object *, delegate, DELEGATE_LIST);
        return binding->count != DELEGATE_COUNT_NATIVE ||
               throw_new(ERROR_SERIALIZATION, "A delegate for a native function cannot leave its domain.");
    }
    *referent = binding->is_open ? NULL : FIELD(Object *, delegate, DELEGATE_TARGET);
    binding->method = delegate_method(delegate);
    binding->is_virtual = binding->is_open || (*referent && (*referent)->type->is_proxy);
    if (!method_is_shared(binding->method)) {
        *binding = (Binding){ delegate_invoke_method(delegate->type), add_export(w, delegate), .is_virtual = true };
        *referent = NULL;
    }
    return true;
}

static bool walk_delegate(Walk *w, Object *delegate)
{
    Error err;
    Binding binding;
    Object *referent = NULL;
    if ((w->parcel && !describe_delegate(w, delegate, &binding, &referent)) || !walk_reference(w, &referent))
        return false;
    walk_bytes(w, &binding, sizeof binding);
    if (w->parcel)
        return true;
    if (binding.remote && !(referent = export_import(binding.remote)))
        return false;
    if (referent && referent->type == delegate->type && binding.is_virtual &&
        binding.method == delegate_invoke_method(delegate->type)) {
        gc_move(object_data(delegate), object_data(referent), delegate->type->data_size); // it has come home
        return true;
    }
    if (binding.method)
        return delegate_bind(delegate, referent, binding.method, binding.is_open, binding.is_virtual, &err) ||
               throw_error(&err);
    Method *stub = delegate_multicast_stub(delegate->type, &err);
    if (!stub)
        return throw_error(&err);
    SET_FIELD(delegate, DELEGATE_TARGET, delegate);
    SET_FIELD(delegate, DELEGATE_LIST, referent);
    FIELD(intptr_t, delegate, DELEGATE_EXTRA) = binding.count;
    FIELD(void *, delegate, DELEGATE_CODE) = method_precode(stub);
    FIELD(Method *, delegate, DELEGATE_OPEN_CODE) = delegate_invoke_method(delegate->type);
    return true;
}

static bool walk_body(Walk *w, uint32_t index)
{
    Object *object = item_at(w, index)->object;
    switch (w->forms.items[index]) {
    case FORM_FIELDS:
    case FORM_INERT:
        if (!type_is_plain_data(object->type))
            return walk_fields(w, object->type, object_data(object));
        return walk_value(w, object->type, object_data(object));
    case FORM_ARRAY:
        return walk_elements(w, (Array *)object);
    case FORM_DELEGATE:
        return walk_delegate(w, object);
    case FORM_CUSTOM:
        return walk_reference(w, &item_at(w, index)->custom_data);
    default:
        return true;
    }
}

// Breadth first, so that a long list needs no deep stack.
static bool walk_graph(Walk *w, const Variable *values, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (!walk_value(w, values[i].type, values[i].address))
            return false;
    for (uint32_t i = 0; i < w->count; i++) {
        if (!w->parcel && i == w->body_starts.count)
            VECTOR_PUSH(&w->scratch, w->body_starts, w->bodies.next);
        else if (!w->parcel)
            w->bodies.next = w->body_starts.items[i];
        if (!walk_body(w, i))
            return false;
    }
    return true;
}

static bool has_callbacks(const Walk *w, uint32_t index)
{
    return w->forms.items[index] == FORM_FIELDS || w->forms.items[index] == FORM_CUSTOM;
}

bool parcel_pack(Parcel *parcel, const Variable *values, uint32_t count)
{
    uint64_t buffer[64] = { 0 };
    Walk w = { .parcel = parcel,
               .scratch = { .cursor = (uint8_t *)buffer, .limit = (uint8_t *)(buffer + COUNT_OF(buffer)) } };
    bool ok = walk_graph(&w, values, count);
    for (uint32_t i = 0; ok && i < w.count; i++)
        ok = !has_callbacks(&w, i) || run_callbacks(item_at(&w, i)->object, ON_SERIALIZED);
    parcel->object_count = w.count;
    arena_release(&w.scratch);
    return ok;
}

static bool fill_again(Walk *w, uint32_t index)
{
    w->bodies.next = w->body_starts.items[index];
    return walk_body(w, index);
}

// Its own references are filled again first, since they may be to stand-ins that have just been resolved.
static bool resolve_stand_in(Walk *w, uint32_t index)
{
    Object *stand_in = item_at(w, index)->object, *real;
    bool is_custom = w->forms.items[index] == FORM_CUSTOM;
    if (!fill_again(w, is_custom ? read_u32(w->body_starts.items[index]) - 1 : index) ||
        (is_custom && !set_object_data(stand_in, item_at(w, index)->custom_data)) ||
        !(real = get_real_object(stand_in)))
        return false;
    gc_store(&item_at(w, index)->object, real);
    w->forms.items[index] = FORM_REAL;
    return true;
}

static bool fill_objects(Walk *w, const Variable *values, uint32_t count)
{
    BlobReader start = w->bodies;
    if (!walk_graph(w, values, count))
        return false;
    for (uint32_t i = w->count; i--;) {
        if (!has_callbacks(w, i) || !type_is_stand_in(item_at(w, i)->object->type))
            continue;
        if (!resolve_stand_in(w, i))
            return false;
        w->are_stand_ins_resolved = true;
    }
    w->bodies = start;
    return !w->are_stand_ins_resolved || walk_graph(w, values, count);
}

// An object is finished after those that were found through it.
static bool finish_objects(Walk *w)
{
    for (uint32_t i = w->count; i--;)
        if (w->forms.items[i] == FORM_CUSTOM && !set_object_data(item_at(w, i)->object, item_at(w, i)->custom_data))
            return false;
    for (uint32_t i = w->count; i--;)
        if (has_callbacks(w, i) &&
            !(run_callbacks(item_at(w, i)->object, ON_DESERIALIZED) && finish_deserialization(item_at(w, i)->object)))
            return false;
    return true;
}

static BlobReader reader_of(const Text *text)
{
    return blob_reader((Bytes){ (const uint8_t *)text->chars, text->length });
}

bool parcel_unpack(const Parcel *parcel, const Variable *values, uint32_t count)
{
    uint64_t buffer[64] = { 0 };
    Walk w = { .heads = reader_of(&parcel->heads),
               .bodies = reader_of(&parcel->bodies),
               .scratch = { .cursor = (uint8_t *)buffer, .limit = (uint8_t *)(buffer + COUNT_OF(buffer)) } };
    bool ok = true;
    for (uint32_t i = 0; ok && i < parcel->object_count; i++) {
        Form form = blob_byte(&w.heads);
        Object *object = unpack_head(&w, &form);
        ok = add_item(&w, form, (Item){ .object = object });
    }
    ok = ok && fill_objects(&w, values, count) && finish_objects(&w);
    arena_release(&w.scratch);
    return ok;
}

void parcel_free(Parcel *parcel)
{
    FOR_EACH (export, parcel->exports)
        export_release(*export);
    free(parcel->exports.items);
    text_free(&parcel->heads);
    text_free(&parcel->bodies);
    *parcel = (Parcel){ 0 };
}
