// Heaps and objects.
#include "gc/walk.h"
#include "inspect/commands.h"
#include "inspect/snapshot.h"
#include "vm/objects.h"

enum { MAX_LISTED_OBJECTS = 10000, MAX_ELEMENTS = 32, MAX_STRING_LENGTH = 1000 };

Object *object_at(const void *address)
{
    Heap *heap = gc_heap_of(address);
    return heap && address && gc_object_containing(heap, address) == address ? (Object *)address : NULL;
}

Object *request_object(Request *request)
{
    uintptr_t address;
    return !request_evaluate(request, request->words.items[0], &address) ? NULL : object_at((void *)address) ?: request_fail(request, "No object starts at 0x%lx.", address);
}

static void add_loader_heap(json_object *list, const char *name, const LoaderHeap *heap)
{
    size_t code_bytes = 0;
    FOR_EACH (chunk, heap->code_chunks)
        code_bytes += chunk->size;
    json_object *row = json_add_row(list);
    json_add_text(row, "Domain", name);
    json_add_number(row, "TypesAndMethods", (int64_t)arena_size(&heap->saved));
    json_add_number(row, "Code",
                    (int64_t)(code_bytes + (heap == loader_heap(NULL) ? space_restored_size(REGION_CODE) : 0)));
    json_add_number(row, "Statics", (int64_t)heap->slots[SCOPE_DOMAIN].used);
}

void describe_eeheap(Request *request)
{
    json_object *loader = json_add_list(request->reply, "LoaderHeaps"),
                *collected = json_add_list(request->reply, "GCHeaps");
    add_loader_heap(loader, "(neutral)", loader_heap(NULL));
    DomainList domains = world_domains();
    FOR_EACH (domain, domains) {
        if (!loader_is_shared((*domain)->context))
            add_loader_heap(loader, (*domain)->name, loader_heap((*domain)->context));
        HeapStatistics heap = gc_statistics((*domain)->heap);
        json_object *row = json_add_row(collected);
        json_add_text(row, "Domain", (*domain)->name);
        json_add_number(row, "Committed", (int64_t)heap.committed_bytes);
        json_add_number(row, "Survived", (int64_t)heap.live_bytes);
        json_add_number(row, "AllocatedSince", (int64_t)heap.young_bytes);
        json_add_number(row, "Collections", (int64_t)heap.collections);
        json_add_number(row, "FullCollections", (int64_t)heap.full_collections);
    }
}

typedef struct {
    const Type *type;
    bool is_wanted;
    size_t count, bytes;
} Total;

typedef struct {
    Arena *arena;
    const char *text;
    uintptr_t type;
    Table by_type;
    VECTOR(Total *) totals;
    json_object *objects; // NULL if they are not listed
} Census;

static Total *total_for(Census *census, const Type *type)
{
    TableProbe probe = table_probe(&census->by_type, hash_pointer(0, type));
    for (Total *total; (total = table_next(&probe));)
        if (total->type == type)
            return total;
    SCOPED_TEXT(name);
    type_format(&name, type, NAME_NAMESPACE);
    Total *total = NEW(census->arena, Total);
    *total =
        (Total){ type, (!census->type || census->type == (uintptr_t)type) && strstr(text_string(&name), census->text),
                 0, 0 };
    table_add(&census->by_type, census->arena, hash_pointer(0, type), total);
    if (total->is_wanted)
        VECTOR_PUSH(census->arena, census->totals, total);
    return total;
}

static void count_object(Object *object, void *argument)
{
    Census *census = argument;
    Total *total = total_for(census, object->type);
    total->count++;
    total->bytes += object_size(object);
    if (!census->objects || !total->is_wanted || json_count(census->objects) == MAX_LISTED_OBJECTS)
        return;
    json_object *row = json_add_row(census->objects);
    json_add_address(row, "Address", object);
    json_add_address(row, "MethodTable", object->type);
    json_add_number(row, "Size", (int64_t)object_size(object));
    json_add_text(row, "Domain", ((const Domain *)gc_heap_owner(gc_heap_of(object)))->name);
}

static int compare_totals(const void *a, const void *b)
{
    size_t first = (*(Total *const *)a)->bytes, second = (*(Total *const *)b)->bytes;
    return (first > second) - (first < second);
}

void describe_dumpheap(Request *request)
{
    Census census = { &request->arena, request_option(request, "-type") ?: "",
                      .objects = request_flag(request, "-stat") ? NULL : json_add_list(request->reply, "Objects") };
    const char *type = request_option(request, "-mt");
    if (request->words.count)
        return (void)request_fail(request, "dumpheap does not understand '%s'.", request->words.items[0]);
    if (type && !request_evaluate(request, type, &census.type))
        return;
    DomainList domains = world_domains();
    FOR_EACH (domain, domains)
        gc_for_each_object((*domain)->heap, count_object, &census);
    if (census.totals.count)
        qsort(census.totals.items, census.totals.count, sizeof(Total *), compare_totals);
    json_object *list = json_add_list(request->reply, "Statistics");
    size_t count = 0, bytes = 0;
    FOR_EACH (total, census.totals) {
        json_object *row = json_add_row(list);
        json_add_address(row, "MethodTable", (*total)->type);
        json_add_number(row, "Count", (int64_t)(*total)->count);
        json_add_number(row, "TotalSize", (int64_t)(*total)->bytes);
        json_add_type(row, "Type", (*total)->type);
        count += (*total)->count;
        bytes += (*total)->bytes;
    }
    json_add_number(request->reply, "TotalObjects", (int64_t)count);
    json_add_number(request->reply, "TotalBytes", (int64_t)bytes);
    if (census.objects && count > MAX_LISTED_OBJECTS)
        json_add_text(request->reply, "Note",
                      "Only the first 10,000 objects are listed. Narrow them with -type or -mt.");
}

static void add_string(Text *text, const String *string)
{
    text_add(text, "\"");
    text_add_utf16(text, string->chars, min_size(string->length, MAX_STRING_LENGTH));
    text_add(text, string->length > MAX_STRING_LENGTH ? "\"..." : "\"");
}

static void add_value(Text *text, Type *type, const uint8_t *place)
{
    union {
        uint64_t bits;
        float single;
        double real;
        const Object *object;
    } value = { 0 };
    size_t size = type_value_size(type), spare_bits = 64 - 8 * min_size(size, sizeof value);
    memcpy(&value, place, min_size(size, sizeof value));
    if (type_is_reference(type)) {
        text_format(text, value.object ? "0x%lx" : "null", value.bits);
        if (value.object && value.object->type == known_type(KNOWN_STRING))
            text_add(text, " "), add_string(text, (const String *)value.object);
        return;
    }
    switch (type->primitive) {
    case ELEMENT_BOOLEAN:
        return text_add(text, value.bits ? "true" : "false");
    case ELEMENT_I1:
    case ELEMENT_I2:
    case ELEMENT_I4:
    case ELEMENT_I8:
        return text_format(text, "%ld", (int64_t)(value.bits << spare_bits) >> spare_bits);
    case ELEMENT_CHAR:
    case ELEMENT_U1:
    case ELEMENT_U2:
    case ELEMENT_U4:
    case ELEMENT_U8:
        return text_format(text, "%lu", value.bits);
    case ELEMENT_R4:
        return text_format(text, "%.9g", value.single);
    case ELEMENT_R8:
        return text_format(text, "%.17g", value.real);
    case ELEMENT_VALUETYPE:
        break;
    default:
        return text_format(text, "0x%lx", value.bits);
    }
    Error ignored;
    const char *separator = "";
    text_add(text, "{");
    for (Field *field = type->fields; field < type->fields + type->field_count; field++)
        if (!field_is_static(field) && field_type(field, &ignored)) {
            text_format(text, "%s %s = ", separator, field_name(field));
            add_value(text, field->type, place + field->offset);
            separator = ",";
        }
    text_add(text, " }");
}

static void add_fields(json_object *list, Type *type, const Object *object, const Domain *domain)
{
    Error ignored;
    if (type->parent)
        add_fields(list, type->parent, object, domain);
    for (Field *field = type->fields; field < type->fields + type->field_count; field++) {
        bool is_static = field_is_static(field);
        if ((is_static && (!field->offset || field->is_thread_static)) || !field_type(field, &ignored))
            continue;
        SCOPED_TEXT(value);
        add_value(&value, field->type, (is_static ? domain->statics : object_data(object)) + field->offset);
        json_object *row = json_add_row(list);
        if (is_static)
            json_add_text(row, "Offset", "static");
        else
            json_add_address(row, "Offset", address32_pointer(OBJECT_DATA_OFFSET + field->offset));
        json_add_type(row, "Type", field->type);
        json_add_text(row, "Name", field_name(field));
        json_add_text(row, "Value", value.chars);
    }
}

static void add_elements(json_object *out, const Array *array)
{
    json_add_number(out, "Length", array->length);
    json_object *list = json_add_list(out, "Elements");
    for (size_t i = 0; i < min_size(array->length, MAX_ELEMENTS); i++) {
        SCOPED_TEXT(value);
        add_value(&value, array->type->element,
                  (const uint8_t *)array_elements(array) + i * type_component_size(array->type));
        json_object *row = json_add_row(list);
        json_add_number(row, "Index", (int64_t)i);
        json_add_text(row, "Value", value.chars);
    }
}

void describe_dumpobj(Request *request)
{
    Object *object = request_object(request);
    if (!object)
        return;
    const Domain *domain = gc_heap_owner(gc_heap_of(object));
    json_add_type(request->reply, "Name", object->type);
    json_add_address(request->reply, "MethodTable", object->type);
    json_add_number(request->reply, "Size", (int64_t)object_size(object));
    json_add_text(request->reply, "Domain", domain->name);
    SCOPED_TEXT(text);
    if (object->type == known_type(KNOWN_STRING))
        add_string(&text, (const String *)object), json_add_text(request->reply, "String", text.chars);
    else if (type_is_array(object->type))
        add_elements(request->reply, (const Array *)object);
    else if (!object->type->is_proxy)
        add_fields(json_add_list(request->reply, "Fields"), object->type, object, domain);
}
