// A module's resources. A resource's handle is the address of its PeRange.
#include "pe/resources.h"
#include "win32/gate.h"
#include "win32/memory.h"
#include "win32/module.h"

enum { MAX_NUMBER = 0xFFFF, TYPE_STRING = 6, STRINGS_IN_BLOCK = 16 };

static const char *name_of(ResourceKey key)
{
    SCOPED_TEXT(name);
    text_add_utf16(&name, key.text, key.number);
    return arena_copy_text(call_arena(), text_string(&name));
}

// A name may be a number itself, or "#" and a number.
static ResourceNode child_named(ResourceNode directory, const char *name)
{
    uintptr_t number = (uintptr_t)name > MAX_NUMBER && *name == '#' ? strtoul(name + 1, NULL, 10) : (uintptr_t)name;
    for (uint32_t i = 0; i < directory.count; i++) {
        ResourceKey key;
        ResourceNode child = pe_resource_child(directory, i, &key);
        if (key.text ? number > MAX_NUMBER && text_equal_ignoring_case(name_of(key), name) : key.number == number)
            return child;
    }
    return (ResourceNode){ 0 };
}

// Goes down by type and then name.
static ResourceNode descend(const void *handle, size_t depth, const char *type, const char *name)
{
    const WinModule *module = module_for_handle(handle);
    ResourceNode node = module ? pe_resource_root(&module->image) : (ResourceNode){ 0 };
    if (!node.count || (depth > 0 && !(node = child_named(node, type)).count))
        win_fail(WIN_RESOURCE_TYPE_NOT_FOUND);
    else if (depth > 1 && !(node = child_named(node, name)).count)
        win_fail(WIN_RESOURCE_NAME_NOT_FOUND);
    return node;
}

static const PeRange *find_in_language(const void *handle, const char *type, const char *name, uint32_t language)
{
    enum { US_ENGLISH = 0x409 };
    ResourceKey key;
    ResourceNode languages = descend(handle, 2, type, name);
    if (!languages.count)
        return NULL;
    const uint8_t *range =
        pe_resource_range(child_named(languages, (const char *)(uintptr_t)((uint16_t)language ?: US_ENGLISH)))
            ?: pe_resource_range(pe_resource_child(languages, 0, &key));
    const WinModule *module = module_for_handle(handle);
    return range ? module_at(module,
                             module->image.directories[PE_DIRECTORY_RESOURCES].address.value +
                                 (size_t)(range - languages.tree.data),
                             sizeof(PeRange))
                 : NULL;
}

static const PeRange *find(const void *handle, const char *name, const char *type)
{
    return find_in_language(handle, type, name, 0);
}
static uint32_t size_of(UNUSED const void *handle, const PeRange *resource) { return resource ? resource->size : 0; }
static void *lock(void *data) { return data; }
static WinBool free_resource(void) { return false; } // which is success: it is part of its module

static void *load(UNUSED const void *handle, const PeRange *resource)
{
    const WinModule *module = module_containing(resource);
    return module ? module_at(module, resource->address.value, resource->size) : (win_fail(WIN_INVALID_HANDLE), NULL);
}

// The callback gets the handle, the keys so far as they were given, the child's key and the argument.
static WinBool enumerate(const void *handle, size_t depth, const void *type, const void *name, const void *callback,
                         uintptr_t argument)
{
    ResourceNode node = descend(handle, depth, (uintptr_t)type > MAX_NUMBER ? call_decode(type, -1) : type,
                                (uintptr_t)name > MAX_NUMBER ? call_decode(name, -1) : name);
    WinBool goes_on = node.count != 0;
    for (uint32_t i = 0; i < node.count && goes_on; i++) {
        ResourceKey key;
        pe_resource_child(node, i, &key);
        void *text = key.text ? call_copy_text(name_of(key)) : NULL;
        uint64_t arguments[5] = { (uintptr_t)handle, (uintptr_t)type, (uintptr_t)name };
        arguments[depth + 1] = text ? (uintptr_t)text : key.number;
        arguments[depth + 2] = argument;
        goes_on = (WinBool)guest_call(callback, arguments, depth + 3).integer;
        guest_free(text);
    }
    return goes_on;
}

static WinBool enumerate_types(const void *handle, const void *callback, uintptr_t argument)
{
    return enumerate(handle, 0, NULL, NULL, callback, argument);
}
static WinBool enumerate_names(const void *handle, const void *type, const void *callback, uintptr_t argument)
{
    return enumerate(handle, 1, type, NULL, callback, argument);
}

static WinBool enumerate_languages(const void *handle, const void *type, const void *name, const void *callback,
                                   uintptr_t argument)
{
    return enumerate(handle, 2, type, name, callback, argument);
}

uint32_t resource_load_string(const void *handle, uint32_t id, void *buffer, uint32_t capacity)
{
    const PeRange *block =
        find(handle, (const char *)(uintptr_t)((uint16_t)id / STRINGS_IN_BLOCK + 1), (const char *)TYPE_STRING);
    const char16_t *units = block ? load(handle, block) : NULL;
    size_t at = 0, count = units ? block->size / sizeof *units : 0;
    for (uint32_t i = 0; i < id % STRINGS_IN_BLOCK && at < count; i++)
        at += 1 + units[at];
    ResourceKey text =
        at < count && at + units[at] < count ? (ResourceKey){ units + at + 1, units[at] } : (ResourceKey){ 0 };
    if (!capacity && call_unit_size() > 1) // asks for the text in place
        return pointer_set(buffer, 0, text.text), text.number;
    return call_give_part(buffer, capacity, name_of(text));
}

const Api resource_apis[] = {
    API("FindResource*", "ppss", find),
    API("FindResourceEx*", "ppssi", find_in_language),
    API("SizeofResource", "ipp", size_of),
    API("LoadResource", "ppp", load),
    API("LockResource", "pp", lock),
    API("FreeResource", "ip", free_resource),
    API("EnumResourceTypes*", "ippp", enumerate_types),
    API("EnumResourceNames*", "ipppp", enumerate_names),
    API("EnumResourceLanguages*", "ippppp", enumerate_languages),
    END_OF_APIS,
};
