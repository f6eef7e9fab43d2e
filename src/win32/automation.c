// oleaut32's strings, and variants that hold those or numbers.
#include "win32/api.h"
#include "win32/memory.h"

enum { PREFIX_SIZE = 8, BAD_VARIANT_TYPE = 0x80020008, OUT_OF_MEMORY = 0x8007000E };
enum {
    TYPE_STRING = 8,
    TYPE_DISPATCH,
    TYPE_UNKNOWN = 13,
    LAST_PLAIN_TYPE = 23,
    BY_REFERENCE = 0x4000,
    VALUE_OFFSET = 8
};

static void *allocate_bytes(const void *from, uint32_t size)
{
    uint8_t *block = guest_allocate_zeroed((size_t)PREFIX_SIZE + size + 3);
    if (!block)
        return NULL;
    uint8_t *text = PACK(block, "ii", 0, size);
    return from ? memcpy(text, from, size) : text;
}

static void *allocate_units(const char16_t *from, uint32_t count)
{
    return count <= INT32_MAX ? allocate_bytes(from, count * 2) : NULL;
}
static void *allocate(const char16_t *from) { return from ? allocate_units(from, (uint32_t)utf16_length(from)) : NULL; }
static void release(uint8_t *text) { guest_free(text ? text - PREFIX_SIZE : NULL); }
static uint32_t byte_length(const uint8_t *text) { return text ? read_u32(text - sizeof(uint32_t)) : 0; }
static uint32_t length(const uint8_t *text) { return byte_length(text) / 2; }

// Without a source, it keeps what it has.
static WinBool reallocate_units(void *place, const char16_t *from, uint32_t count)
{
    uint8_t *old = pointer_get(place, 0), *new = allocate_units((void *)from == old ? NULL : from, count);
    if (!new)
        return false;
    if (old && (!from || (void *)from == old))
        memcpy(new, old, min_size(byte_length(old), byte_length(new)));
    pointer_set(place, 0, new);
    return release(old), true;
}

static WinBool reallocate(void *place, const char16_t *from)
{
    return reallocate_units(place, from, from ? (uint32_t)utf16_length(from) : 0);
}
static void variant_initialize(uint8_t *variant) { write_u16(variant, 0); }
static bool is_simple(uint16_t type)
{
    return (type & BY_REFERENCE) || (type <= LAST_PLAIN_TYPE && type != TYPE_DISPATCH && type != TYPE_UNKNOWN);
}

static uint32_t variant_clear(uint8_t *variant)
{
    if (!is_simple(read_u16(variant)))
        return BAD_VARIANT_TYPE;
    if (read_u16(variant) == TYPE_STRING)
        release(pointer_get(variant + VALUE_OFFSET, 0));
    return variant_initialize(variant), 0;
}

static uint32_t variant_copy(uint8_t *to, const uint8_t *from)
{
    if (to == from)
        return 0;
    if (!is_simple(read_u16(from)) || variant_clear(to))
        return BAD_VARIANT_TYPE;
    const uint8_t *text = read_u16(from) == TYPE_STRING ? pointer_get(from + VALUE_OFFSET, 0) : NULL,
                  *copy = text ? allocate_bytes(text, byte_length(text)) : NULL;
    if (text && !copy)
        return OUT_OF_MEMORY;
    memcpy(to, from, VALUE_OFFSET + 2 * word_size);
    return PACK(copy ? to + VALUE_OFFSET : NULL, "p", (uintptr_t)copy), 0;
}

const Api automation_apis[] = {
    API("SysAllocString", "pp", allocate),
    API("SysAllocStringLen", "ppi", allocate_units),
    API("SysAllocStringByteLen", "ppi", allocate_bytes),
    API("SysReAllocString", "ipp", reallocate),
    API("SysReAllocStringLen", "ippi", reallocate_units),
    API("SysFreeString", "vp", release),
    API("SysStringLen", "ip", length),
    API("SysStringByteLen", "ip", byte_length),
    API("VariantInit", "vp", variant_initialize),
    API("VariantClear", "ip", variant_clear),
    API("VariantCopy", "ipp", variant_copy),
    END_OF_APIS,
};
