// Doing again, in a builder, what a profile says that a run did.
#include "domain/proxy.h"
#include "image/profile.h"
#include "image/work.h"
#include "interop/callback.h"
#include "interop/delegate.h"
#include "interop/stub.h"
#include "jit/async.h"
#include "jit/profile.h"
#include "metadata/blob.h"
#include "types/dispatch.h"
#include "types/trusted.h"
#include "vm/precode.h"

typedef struct {
    void *address; // NULL if it does not exist here
    Record record;
} Item;

typedef struct {
    BlobReader reader;
    VECTOR(Item) items;
    uint32_t missing_methods;
    Error err;
} Replay;

static uint32_t take_number(Replay *r) { return (uint32_t)blob_fixed(&r->reader, sizeof(uint32_t)); }
static Item item_at(const Replay *r, uint32_t number)
{
    return number - 1 < r->items.count ? r->items.items[number - 1] : (Item){ 0 };
}
static void *take_item(Replay *r) { return item_at(r, take_number(r)).address; }

static Module *read_assembly(Replay *r)
{
    Bytes name = blob_take(&r->reader, take_number(r)), mvid = blob_take(&r->reader, MVID_BYTES);

    TrustedFile *file = r->reader.failed ? NULL : trusted_file((const char *)name.data);
    Module *module = file ? work_load(file->offer.name) : NULL;
    return module && !memcmp(md_guid(module_md(module), COL_MODULE_MVID, 1), mvid.data, MVID_BYTES) ? module : NULL;
}

static void *read_instantiation(Replay *r, Record record)
{
    Type *type = take_item(r);
    uint32_t index = record == RECORD_METHOD ? take_number(r) : 0, count = (uint16_t)take_number(r);
    Type *arguments[count + 1];
    for (uint32_t i = 0; i < count; i++)
        type = (arguments[i] = take_item(r)) ? type : NULL;
    if (!type || record == RECORD_INSTANTIATION)
        return type ? type_instantiate(type, (TypeList){ arguments, count }, &r->err) : NULL;
    Method *method =
        type_lay_out(type, &r->err) && index < type_method_count(type) ? type_method_at(type, index) : NULL;
    return method && count ? method_instantiate(method, (TypeList){ arguments, count }, &r->err) : method;
}

static void *read_item(Replay *r, Record record)
{
    if (record == RECORD_ASSEMBLY)
        return read_assembly(r);
    if (record == RECORD_INSTANTIATION || record == RECORD_METHOD)
        return read_instantiation(r, record);
    void *from = take_item(r);
    if (record == RECORD_TWIN)
        return !from                                            ? NULL
               : ((Method *)from)->impl_attributes & IMPL_ASYNC ? async_body_of(from, &r->err)
                                                                : method_twin(from, NULL);
    uint32_t detail = take_number(r), rank = record == RECORD_DERIVED ? take_number(r) : 0;
    return !from                      ? NULL
           : record == RECORD_DERIVED ? type_with_element(detail, from, rank)
                                      : type_from_definition(from, detail, &r->err);
}

static Method *make_stub(StubKind kind, void *subject, Error *err)
{
    switch (kind) {
    case STUB_OPEN_DELEGATE:
        return delegate_open_stub(subject, err);
    case STUB_MULTICAST:
        return delegate_multicast_stub(subject, err);
    case STUB_VIRTUAL_CALL:
        return delegate_virtual_stub(subject, err);
    case STUB_NATIVE_ENTRY:
        return callback_method_entry(subject, err);
    case STUB_DELEGATE_ENTRY:
        return callback_delegate_entry(subject, err);
    case STUB_INVOKE:
    case STUB_CONSTRUCT:
        return invoke_stub(subject, kind == STUB_CONSTRUCT, err);
    case STUB_PROXY:
        return proxy_stub(subject, err);
    case STUB_PROXY_TARGET:
        return proxy_invoker(subject, err);
    default:
        return NULL;
    }
}

// NULL unless it is what the cell is for.
static void *sighted_value(Replay *r, uint32_t number, Sighted kind)
{
    Item item = item_at(r, number);
    if (!item.address || item.record == RECORD_ASSEMBLY || (item.record == RECORD_METHOD) != (kind == SIGHTED_CODE))
        return NULL;
    return kind == SIGHTED_CODE                   ? method_precode(item.address)
           : type_complete(item.address, &r->err) ? item.address
                                                  : NULL;
}

static void replay_watched(Replay *r, Method *method, uint32_t il_size)
{
    Bytes data = blob_take(&r->reader, profile_data_size(il_size));
    if (!method || r->reader.failed)
        return;
    Profile *profile = profile_new_saved(method, il_size);
    memcpy(profile->cells, data.data, data.size);
    // Until it is whole it is nobody's, because this step may be dropped.
    method->profile = 0;
    for (uint32_t offset = 0; offset + sizeof(Sightings) / sizeof(uint32_t) <= il_size; offset++)
        for (size_t i = 0; profile->sighted[offset] && i < SIGHTED_VALUES; i++) {
            Address32 *value = &((Sightings *)&profile->cells[offset])->common[i].value;
            *value = address32(sighted_value(r, *value, profile->sighted[offset]));
        }
    method->profile = address32(profile);
}

static void replay_event(Replay *r, EventKind kind)
{
    void *subject = take_item(r);
    uint32_t detail = take_number(r);
    if (kind == EVENT_WATCHED)
        return replay_watched(r, subject, detail);
    if (kind == EVENT_HOT)
        return subject && ((Method *)subject)->code ? hot_methods_add(subject, detail == TIER_TOP) : (void)0;
    if (kind == EVENT_METHOD || kind == EVENT_STUB) {
        r->missing_methods++;
        Method *method = subject && kind == EVENT_STUB ? make_stub(detail, subject, &r->err) : subject;
        r->missing_methods -= method && method_prepare(method, &r->err);
        return;
    }
    Item key = kind == EVENT_DISPATCH ? item_at(r, detail) : (Item){ 0 };
    if (subject && key.address && key.record != RECORD_METHOD)
        dispatch_can_cast(subject, key.address);
    else if (!subject || !type_complete(subject, &r->err))
        return;
    else if (key.address)
        method_for_dispatch(subject, key.address, &r->err);
    else if (kind == EVENT_SLOT && detail < type_slot_count(subject))
        method_for_slot(subject, detail, &r->err);
}

static bool replay_record(void *state)
{
    Replay *r = state;
    uint8_t record = blob_byte(&r->reader);
    if (r->reader.failed)
        return false;
    if (record < RECORD_ASSEMBLY)
        return replay_event(r, record), true;
    VECTOR_PUSH(NULL, r->items, { NULL, record == RECORD_TWIN ? RECORD_METHOD : record });
    void *address = read_item(r, record);
    r->items.items[r->items.count - 1].address = address;
    return true;
}

uint32_t profile_replay(Bytes profile)
{
    Error ignored;
    Replay replay = { .reader = blob_reader(profile) };
    work_through(replay_record, &replay);
    method_prepare(allocate_stub(), &ignored);
    free(replay.items.items);
    return replay.missing_methods;
}
