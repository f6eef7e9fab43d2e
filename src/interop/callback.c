#include "interop/callback.h"
#include "interop/delegate.h"
#include "interop/marshal.h"
#include "vm/callback.h"
#include "vm/exception.h"
#include "vm/precode.h"

// A domain's callbacks for delegates. Each holds its delegate weakly, and is reused once that has died.
typedef struct {
    Table by_delegate;
    VECTOR(Callback *) vacant;
    uint32_t sweep_count; // how many there may be before the dead ones are looked for
} DelegateCallbacks;

static Method *finish_entry(IlBuilder *il, Signature *signature)
{
    if (!signature)
        return il_discard(il), NULL;
    Method *entry = il_finish_stub(il, known_type(KNOWN_OBJECT), "NativeEntry", signature);
    entry->is_native_callable = true;
    return entry;
}

static Method *make_method_entry(void *subject, Error *err)
{
    Method *method = subject;
    IlBuilder il = { .near = subject };
    Signature *signature;
    if (!method_is_for_native_callers(method)) {
        signature = marshal_call_in(&il, &(MarshalOptions){ .method = method }, err);
    } else if ((signature = method_signature(method, err))) {
        il_emit_arguments(&il, 0, signature->count);
        il_emit_method(&il, IL_CALL, method);
        il_emit(&il, IL_RET);
    }
    return finish_entry(&il, signature);
}

Method *callback_method_entry(Method *method, Error *err)
{
    return stub_for(STUB_NATIVE_ENTRY, method, make_method_entry, err);
}

void *callback_for_static(Method *method, Error *err)
{
    void **function = domain_slot(slot_for_word(&method->object_slot)), *first = OBSERVE(*function);
    if (first)
        return first;
    Method *entry = callback_method_entry(method, err);
    Callback *callback = entry ? callback_new() : NULL;
    if (!callback || !callback_set_method(callback, entry, err))
        return NULL;
    __atomic_compare_exchange_n(function, &first, callback->function, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return *function;
}

static Object *called_delegate(void)
{
    Object *delegate = thread_context.callback->delegate->target;
    return delegate ?: throw_new(ERROR_INVALID_OPERATION, "Native code called a delegate that has been collected.");
}

static Method *make_delegate_entry(void *subject, Error *err)
{
    IlBuilder il = { .near = subject };
    il_emit_runtime_call(&il, called_delegate, signature_make(subject, subject, 0, NULL));
    MarshalOptions options = marshal_options_for_delegate(subject);
    return finish_entry(&il, marshal_call_in(&il, &options, err));
}

Method *callback_delegate_entry(Type *type, Error *err)
{
    return stub_for(STUB_DELEGATE_ENTRY, type, make_delegate_entry, err);
}

static void free_callbacks(void *resource)
{
    DelegateCallbacks *callbacks = resource;
    free(callbacks->by_delegate.entries);
    free(callbacks->vacant.items);
    free(callbacks);
}

static Lock lock;

static DelegateCallbacks *domain_callbacks(void)
{
    Domain *domain = domain_current();
    if (!domain->delegate_callbacks)
        domain_on_destroy(domain, free_callbacks, domain->delegate_callbacks = memory_new(sizeof(DelegateCallbacks)));
    return domain->delegate_callbacks;
}

static void sweep(DelegateCallbacks *callbacks)
{
    Table old = callbacks->by_delegate;
    callbacks->by_delegate = (Table){ 0 };
    for (uint32_t i = 0; i < old.capacity; i++) {
        Callback *callback = old.entries[i].item;
        if (callback && callback->delegate->target)
            table_add(&callbacks->by_delegate, NULL, old.entries[i].hash, callback);
        else if (callback)
            VECTOR_PUSH(NULL, callbacks->vacant, callback);
    }
    free(old.entries);
    callbacks->sweep_count = 2 * callbacks->by_delegate.count + callbacks->vacant.count;
}

static Callback *find_callback(const Object *delegate)
{
    TableProbe probe = table_probe(&domain_callbacks()->by_delegate, hash_pointer(0, delegate));
    Callback *callback;
    while ((callback = table_next(&probe)) && callback->delegate->target != delegate)
        continue;
    return callback;
}

static Callback *take_callback(Object *delegate)
{
    SCOPED_LOCK(&lock);
    DelegateCallbacks *callbacks = domain_callbacks();
    Callback *callback = find_callback(delegate);
    if (callback)
        return callback;
    if (!callbacks->vacant.count && callbacks->by_delegate.count > callbacks->sweep_count)
        sweep(callbacks);
    callback = callbacks->vacant.count ? callbacks->vacant.items[--callbacks->vacant.count] : callback_new();
    callback->delegate = callback->delegate ?: handle_new(domain_current()->heap, HANDLE_WEAK_TRACKING, NULL);
    handle_set(callback->delegate, delegate);
    table_add(&callbacks->by_delegate, NULL, hash_pointer(0, delegate), callback);
    return callback;
}

void *callback_for_delegate(Object *delegate, Error *err)
{
    if (delegate_count(delegate) == DELEGATE_COUNT_NATIVE)
        return FIELD(void *, delegate, DELEGATE_OPEN_CODE);
    Method *entry = callback_delegate_entry(delegate->type, err);
    Callback *callback = entry ? take_callback(delegate) : NULL;
    return callback && callback_set_method(callback, entry, err) ? callback->function : NULL;
}

Object *callback_delegate(const void *function)
{
    const Callback *callback = precode_callback_at(function);
    return callback && callback->domain == domain_current() && callback->delegate ? callback->delegate->target : NULL;
}
