#include "domain/proxy.h"
#include "base/upcalls.h"
#include "interop/delegate.h"
#include "interop/stub.h"
#include "types/binder.h"
#include "types/dispatch.h"
#include "types/extension.h"
#include "vm/exception.h"
#include "vm/objects.h"

struct Export {
    Domain *domain;
    Handle *target;
    Type *proxy_type;
    uint32_t hash, references;
};

// One domain's proxy for an export. The handle is cleared once the proxy is due for finalization, so that it is not
// reused.
typedef struct {
    Export *export;
    Domain *holder;
    Handle *proxy;
} Import;

typedef struct {
    const Type *real;
    Type *proxy;
} ProxyType;

static Lock lock;
static Table exports, imports;
SAVED_ROOT static Table proxy_types_by_shape;

static Import **import_of(const Object *proxy) { return (Import **)(object_data(proxy) + proxy->type->data_size) - 1; }
Export *proxy_export(const Object *proxy) { return (*import_of(proxy))->export; }
Object *export_target(const Export *export) { return export->target->target; }
bool proxy_is_remote(const Object *object) { return object->type->is_proxy && *import_of(object); }

Domain *domain_of(const Object *object)
{
    return proxy_is_remote(object) ? proxy_export(object)->domain : domain_current();
}

static Type *make_proxy_type(const void *near, Type *parent, TypeList interfaces)
{
    Type *type = LOADER_NEW(near, Type);
    uint32_t data_size = (uint32_t)align_up(parent->data_size, sizeof(void *)) + (uint32_t)sizeof(Import *),
             slots = type_slot_count(parent);
    *type = (Type){ .flags = TYPE_HAS_FINALIZER,
                    .base_size = data_size + OBJECT_OVERHEAD,
                    .kind = ELEMENT_CLASS,
                    .primitive = ELEMENT_CLASS,
                    .level = LEVEL_COMPLETE,
                    .depth = parent->depth + 1,
                    .may_have_interfaces = true,
                    .parent = parent,
                    .cache = dispatch_empty_cache(),
                    .auxiliary = parent->auxiliary,
                    .vtable = LOADER_NEW_ARRAY(near, void *, slots),
                    .data_size = data_size,
                    .scalar = SCALAR_REF,
                    .is_by_reference = true,
                    .is_proxy = true,
                    .has_critical_finalizer = true,
                    .interfaces_loaded = true,
                    .module = parent->module,
                    .token = parent->token,
                    .definition = type,
                    .layout = parent->definition->layout };
    memcpy(type->display, parent->display, sizeof type->display);
    if (type->depth < DISPLAY_SIZE)
        type->display[type->depth] = address32(type);
    for (uint32_t slot = 0; slot < slots; slot++)
        type->vtable[slot] = upcalls.slot_thunk(slot);
    type->interfaces = type_list_save(near, interfaces);
    return type;
}

// A proxy may outlive its domain, so its type is in the shared heap, where each reload of a plugin finds it again.
static Type *shared_proxy_type(Type *real)
{
    if (!real->is_by_reference) // a delegate, which is only ever invoked
        real = known_complete(KNOWN_OBJECT);
    TypeList all = type_interfaces(real), interfaces = { alloca(all.count * sizeof(Type *)), 0 };
    for (uint32_t i = 0; i < all.count; i++)
        if (type_is_shared(all.items[i]))
            interfaces.items[interfaces.count++] = all.items[i];
    Type *parent = real->is_proxy ? real->parent : real, *type;
    while (!type_is_shared(parent))
        parent = parent->parent;
    uint32_t hash = type_list_hash(address32(parent), interfaces);
    for (TableProbe probe = table_probe(&proxy_types_by_shape, hash); (type = table_next(&probe));)
        if (type->parent == parent && type_lists_equal(type->interfaces, interfaces))
            return type;
    table_add(&proxy_types_by_shape, loader_arena(NULL), hash, type = make_proxy_type(NULL, parent, interfaces));
    return type;
}

static Type *proxy_type_for(Type *real)
{
    type_interfaces(real); // may run a managed resolver, so it comes before the lock
    LOADER_LOCKED;
    TableProbe probe = table_probe(&loader_heap(real)->proxy_types, hash_pointer(0, real));
    ProxyType *entry;
    while ((entry = table_next(&probe)))
        if (entry->real == real)
            return entry->proxy;
    entry = loader_copy(real, &(ProxyType){ real, shared_proxy_type(real) }, sizeof *entry);
    table_add(&loader_heap(real)->proxy_types, loader_arena(real), hash_pointer(0, real), entry);
    return entry->proxy;
}

Object *proxy_new_local(Type *real, Error *err)
{
    Type *parent = type_is_interface(real) ? known_completed(known_type_named("System", "MarshalByRefObject")) : real,
         *type;
    if (!type_complete(real, err))
        return NULL;
    TypeList all = type_interfaces(real), interfaces = { alloca((all.count + 1) * sizeof(Type *)), 0 };
    for (uint32_t i = 0; i < all.count + type_is_interface(real); i++)
        interfaces.items[interfaces.count++] = i < all.count ? all.items[i] : real;
    {
        LOADER_LOCKED;
        const Type *key = (const Type *)&real->parent; // apart from the entry for its remote proxies
        TableProbe probe = table_probe(&loader_heap(real)->proxy_types, hash_pointer(0, key));
        ProxyType *entry;
        while ((entry = table_next(&probe)) && entry->real != key)
            continue;
        if (!entry)
            table_add(&loader_heap(real)->proxy_types, loader_arena(real), hash_pointer(0, key),
                      entry = loader_copy(real, &(ProxyType){ key, make_proxy_type(real, parent, interfaces) },
                                          sizeof *entry));
        type = entry->proxy;
    }
    return object_new(type) ?: (error_take_pending(err), NULL);
}

static const Object *identity_of(const Object *object)
{
    return type_is_delegate(object->type) ? FIELD(Object *, object, DELEGATE_TARGET) : object;
}

// Equal delegates share an export, so that an event handler can be removed again.
static bool are_same(const Object *a, const Object *b)
{
    return a == b ||
           (a->type == b->type && identity_of(a) == identity_of(b) && delegate_method(a) == delegate_method(b));
}

Export *export_of(Object *object)
{
    Type *proxy_type = proxy_is_remote(object) ? NULL : proxy_type_for(object->type);
    Domain *domain = domain_current();
    uint32_t hash = hash_pointer(domain->id, identity_of(object));
    SCOPED_LOCK(&lock);
    Export *export = proxy_type ? NULL : proxy_export(object);
    for (TableProbe probe = table_probe(&exports, hash); !export && (export = table_next(&probe));)
        export = export->domain == domain && are_same(export_target(export), object) ? export : NULL;
    if (!export) {
        export = memory_new(sizeof *export);
        *export = (Export){ domain, handle_new(domain->heap, HANDLE_STRONG, object), proxy_type, hash, 0 };
        domain_retain(domain);
        table_add(&exports, NULL, hash, export);
    }
    export->references++;
    return export;
}

void export_release(Export *export)
{
    SCOPED_LOCK(&lock);
    if (--export->references)
        return;
    table_remove(&exports, export->hash, export);
    domain_drop_handle(export->domain, export->target);
    free(export);
}

static uint32_t hash_import(const Export *export) { return hash_pointer(domain_current()->id, export); }

static Object *find_proxy(const Export *export)
{
    TableProbe probe = table_probe(&imports, hash_import(export));
    for (Import *import; (import = table_next(&probe));)
        if (import->export == export && import->holder == domain_current() && import->proxy->target)
            return import->proxy->target;
    return NULL;
}

Object *export_import(Export *export)
{
    if (export->domain == domain_current())
        return export_target(export);
    lock_acquire(&lock);
    Object *proxy = find_proxy(export);
    lock_release(&lock);
    Object *fresh = proxy ? NULL : object_new(export->proxy_type);
    SCOPED_LOCK(&lock);
    if (!fresh || (proxy = find_proxy(export)))
        return proxy;
    Import *import = *import_of(fresh) = memory_new(sizeof *import);
    *import = (Import){ export, domain_current(), handle_new(domain_current()->heap, HANDLE_WEAK, fresh) };
    export->references++;
    table_add(&imports, NULL, hash_import(export), import);
    return fresh;
}

// If another finalizer resurrects the proxy, it reads as one whose domain has been unloaded.
static void finalize_proxy(Object *proxy)
{
    static Domain gone = { .state = DOMAIN_GONE };
    static Export dead_export = { .domain = &gone, .references = 1 };
    static Import dead = { .export = &dead_export };
    Import *import = proxy_is_remote(proxy) ? __atomic_exchange_n(import_of(proxy), &dead, __ATOMIC_ACQ_REL) : NULL;
    if (!import || import == &dead)
        return;
    lock_acquire(&lock);
    table_remove(&imports, hash_import(import->export), import);
    lock_release(&lock);
    handle_free(domain_current()->heap, import->proxy);
    export_release(import->export);
    free(import);
}

static void emit_forwarding(IlBuilder *il, Method *method, const Signature *signature)
{
    Type *pointer = known_type(KNOWN_INTPTR);
    bool has_result = signature->result->kind != ELEMENT_VOID;
    uint32_t result = il_local(il, has_result ? signature->result : pointer, false),
             addresses = emit_argument_addresses(il, signature->params + 1, signature->count - 1u);
    il_emit_arguments(il, 0, 1);
    il_emit_pointer(il, method);
    il_emit_int(il, IL_LDLOC, addresses);
    il_emit_int(il, IL_LDLOCA, result);
    il_emit_runtime_call(il, proxy_call, SIGNATURE(known_type(KNOWN_VOID), pointer, pointer, pointer, pointer));
    if (has_result)
        il_emit_int(il, IL_LDLOC, result);
}

static Method *make_proxy_stub(void *subject, Error *err)
{
    Method *method = subject;
    Signature *signature = signature_as_static(method, err);
    Method *local;
    if (!signature || !extension_for_proxy(method, &local, err))
        return NULL;
    IlBuilder il = { .near = subject };
    il_operand(&il, TABLE_METHOD, method);
    if (method_is_virtual(method) && signature->count == 1 && text_equal(method_name(method), "Finalize")) {
        il_emit_arguments(&il, 0, 1);
        il_emit_runtime_call(&il, finalize_proxy, signature);
    } else if (local) {
        il_emit_arguments(&il, 0, signature->count);
        il_emit_method(&il, IL_CALL, local);
    } else {
        emit_forwarding(&il, method, signature);
    }
    il_emit(&il, IL_RET);
    return il_finish_stub(&il, known_type(KNOWN_OBJECT), FORWARDING_STUB_NAME, signature);
}

Method *proxy_stub(Method *method, Error *err) { return stub_for(STUB_PROXY, method, make_proxy_stub, err); }

// An instance method of the field's class, so that it tests for a proxy as any other does.
static Method *make_accessor(Field *field, bool stores, Error *err)
{
    Type *type = field_type(field, err);
    if (!type)
        return NULL;
    IlBuilder il = { .near = field };
    il_emit_arguments(&il, 0, 1 + stores);
    il_emit_field(&il, stores ? IL_STFLD : IL_LDFLD, field);
    il_emit(&il, IL_RET);
    return il_finish_stub(&il, field->owner, field_name(field),
                          signature_new(field, SIG_HAS_THIS, stores ? known_type(KNOWN_VOID) : type, &type, stores));
}

static Method *make_getter(void *field, Error *err) { return make_accessor(field, false, err); }
static Method *make_setter(void *field, Error *err) { return make_accessor(field, true, err); }

Method *proxy_field_accessor(Field *field, bool stores, Error *err)
{
    return stub_for(stores ? STUB_FIELD_STORE : STUB_FIELD_LOAD, field, stores ? make_setter : make_getter, err);
}
