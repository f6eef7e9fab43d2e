// gcroot: a breadth-first search from the roots, which gives the shortest path through each object that refers to the
// target.
#include "gc/walk.h"
#include "inspect/commands.h"
#include "types/binder.h"
#include "vm/objects.h"

enum { MAX_PATHS = 20, MAX_STEPS = 200, NO_PARENT = UINT32_MAX };

typedef struct {
    Object *object;
    uint32_t parent;
} Node;

typedef struct {
    Arena *arena;
    Domain *domain;
    Object *target;
    VECTOR(Node) nodes; // the roots come first
    Names root_names;
    Table dependents;
    Table named_slots;
    uint32_t current;
    json_object *paths;
} Search;

// A spare bit of the header can be used, because the heap is a copy.
enum { HEADER_SEEN = 1 << 30 };

static const char *name_of_place(const Search *s, const Object *holder, Object *const *place)
{
    size_t offset = (size_t)((const uint8_t *)place - object_data(holder));
    if (type_is_array(holder->type))
        return arena_format(s->arena, "[%zu]",
                            (size_t)((const uint8_t *)place - (const uint8_t *)array_elements((const Array *)holder)) /
                                type_component_size(holder->type));
    const Field *nearest = NULL;
    for (const Type *type = holder->type; type; type = type->parent)
        for (const Field *field = type->fields; field < type->fields + type->field_count; field++)
            if (!field_is_static(field) && field->offset <= offset && (!nearest || field->offset > nearest->offset))
                nearest = field;
    return nearest ? field_name(nearest) : "";
}

typedef struct {
    const Object *wanted;
    Object **place;
} Link;

static void find_link(Object **place, void *argument)
{
    Link *link = argument;
    link->place = !link->place && *place == link->wanted ? place : link->place;
}

static void add_step(const Search *s, json_object *steps, Object *holder, const Object *object)
{
    Link link = { object, NULL };
    if (holder)
        gc_for_each_reference(holder, find_link, &link);
    json_object *row = json_add_row(steps);
    json_add_text(row, "Through",
                  !holder      ? ""
                  : link.place ? name_of_place(s, holder, link.place)
                               : "a dependent handle");
    json_add_address(row, "Object", object);
    json_add_type(row, "Type", object->type);
}

static void add_path(Search *s, uint32_t last, const char *root)
{
    VECTOR(Object *) chain = { 0 };
    VECTOR_PUSH(s->arena, chain, s->target);
    for (uint32_t index = last; index != NO_PARENT; index = s->nodes.items[index].parent) {
        VECTOR_PUSH(s->arena, chain, s->nodes.items[index].object);
        root = index < s->root_names.count ? s->root_names.items[index] : root;
    }
    json_object *path = json_add_row(s->paths);
    json_add_text(path, "Root", root);
    json_add_number(path, "Length", chain.count);
    json_object *steps = json_add_list(path, "Steps");
    for (uint32_t i = chain.count; i--;)
        if (i < MAX_STEPS / 2 || chain.count - i <= MAX_STEPS / 2) // both ends of a long list
            add_step(s, steps, i + 1 < chain.count ? chain.items[i + 1] : NULL, chain.items[i]);
}

static void reach(Search *s, Object *object, const char *root)
{
    if (object == s->target && json_count(s->paths) < MAX_PATHS)
        add_path(s, s->current, root);
    if (!object || object == s->target || (object_header(object)->bits & HEADER_SEEN))
        return;
    object_header(object)->bits |= HEADER_SEEN;
    VECTOR_PUSH(NULL, s->nodes, { object, s->current });
    if (root)
        VECTOR_PUSH(NULL, s->root_names, root);
}

static void reach_field(Search *s, Field *field, const uint8_t *block, const char *kind)
{
    const Type *type = field->type;
    for (uint32_t i = 0; i < (type_is_reference(type) ? 1 : type_is_value(type) ? type->reference_count : 0); i++) {
        Object *const *place =
            (Object *const *)(block + field->offset + (type_is_reference(type) ? 0 : type->reference_offsets[i]));
        table_add(&s->named_slots, s->arena, hash_pointer(0, place), (void *)place);
        if (*place)
            reach(s, *place,
                  arena_format(s->arena, "%s %s.%s", kind, type_display_name(field->owner), field_name(field)));
    }
}

static void reach_statics(Type *type, void *argument)
{
    Search *s = argument;
    for (Field *field = type->fields; field < type->fields + type->field_count; field++) {
        if (!field_is_static(field) || !field->offset ||
            (!loader_is_shared(field) && loader_heap(field) != loader_heap(s->domain->context)))
            continue;
        if (!field->is_thread_static)
            reach_field(s, field, s->domain->statics, "static field");
        for (const Visit *visit = s->domain->visits; visit && field->is_thread_static; visit = visit->next_in_domain)
            reach_field(s, field, visit->thread_statics,
                        arena_format(s->arena, "thread %u's static field", visit->context->thread->id));
    }
}

static void reach_other_slots(Search *s, const void *near)
{
    SlotList slots = slots_with_references(near, SCOPE_DOMAIN);
    for (uint32_t i = 0; i < slots.count; i++) {
        Object *const *place = (Object *const *)(s->domain->statics + slots.items[i]);
        TableProbe probe = table_probe(&s->named_slots, hash_pointer(0, place));
        const void *named;
        while ((named = table_next(&probe)) && named != place)
            continue;
        if (!named)
            reach(s, *place, "a literal or reflection object that the runtime keeps");
    }
}

static void reach_handle(Handle *handle, void *argument)
{
    Search *s = argument;
    if (handle->kind == HANDLE_DEPENDENT)
        table_add(&s->dependents, s->arena, hash_pointer(0, handle->target), handle);
    else if (handle->kind == HANDLE_PINNED)
        reach(s, handle->target, "a pinned handle");
    else if (handle->kind == HANDLE_STRONG)
        reach(s, handle->target,
              handle->target->type->is_by_reference ? "a strong handle, as a proxy in another domain has"
                                                    : "a strong handle");
}

static void reach_queued(Object *object, void *search) { reach(search, object, "the finalizer queue"); }

static void reach_words(Search *s, void *const *start, void *const *end, const char *root)
{
    for (; start < end; start++)
        reach(s, gc_object_containing(s->domain->heap, *start), root);
}

static void reach_stack(Search *s, const Visit *visit)
{
    const ThreadContext *context = visit->context;
    void *const *from = context->blocked_sp ?: visit->away_sp;
    const char *stack = arena_format(s->arena, "thread %u's stack", context->thread->id);
    for (RestingCursor at = resting_cursor(context, NULL); from && resting_next(&at); from = at.frame) {
        const Code *code = code_find(at.pc);
        reach_words(s, from, at.frame,
                    code ? arena_join(s->arena, stack, ", in ", method_display_name(code->method)) : stack);
    }
    reach_words(s, from ?: context->stack_top, context->stack_top, stack);
    reach_words(s, context->registers, context->registers + COUNT_OF(context->registers), stack);
}

static void follow(Object **place, void *search) { reach(search, *place, NULL); }

void describe_gcroot(Request *request)
{
    Object *target = request_object(request);
    if (!target)
        return;
    Search s = { &request->arena, gc_heap_owner(gc_heap_of(target)), target, .current = NO_PARENT,
                 .paths = json_add_list(request->reply, "Paths") };
    binder_for_each_type(reach_statics, &s);
    reach_other_slots(&s, NULL);
    if (!loader_is_shared(s.domain->context))
        reach_other_slots(&s, s.domain->context);
    gc_for_each_handle(s.domain->heap, reach_handle, &s);
    gc_for_each_queued(s.domain->heap, reach_queued, &s);
    for (const Visit *visit = s.domain->visits; visit; visit = visit->next_in_domain)
        reach_stack(&s, visit);
    for (s.current = 0; s.current < s.nodes.count && json_count(s.paths) < MAX_PATHS; s.current++) {
        Object *object = s.nodes.items[s.current].object;
        gc_for_each_reference(object, follow, &s);
        TableProbe probe = table_probe(&s.dependents, hash_pointer(0, object));
        for (const Handle *handle; (handle = table_next(&probe));)
            reach(&s, handle->target == object ? handle->dependent : NULL, NULL);
    }
    if (!json_count(s.paths))
        json_add_text(request->reply, "Note", "Nothing keeps it alive. A collection will free it.");
}
