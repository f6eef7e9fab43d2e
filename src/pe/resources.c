#include "pe/resources.h"

enum { DIRECTORY_SIZE = 16, ENTRY_SIZE = 8, DATA_ENTRY_SIZE = 16, LEVELS = 3 }; // type, name, language
enum { INITIALIZED_DATA_SIZE = 8 };                                             // in the optional header
enum { SECTION_COUNT_BEFORE_OPTIONAL_HEADER = 18, READABLE_DATA = 0x40000040 };
#define IS_DIRECTORY 0x80000000u

static ResourceNode node_at(Bytes tree, uint32_t target)
{
    size_t offset = target & ~IS_DIRECTORY;
    if (offset + DIRECTORY_SIZE > tree.size)
        return (ResourceNode){ 0 };
    const uint8_t *entries = tree.data + offset + DIRECTORY_SIZE;
    size_t count = target & IS_DIRECTORY ? (size_t)read_u16(entries - 4) + read_u16(entries - 2) : 0;
    return (ResourceNode){ tree, target,
                           offset + DIRECTORY_SIZE + count * ENTRY_SIZE <= tree.size ? (uint32_t)count : 0 };
}

ResourceNode pe_resource_root(const PeImage *image)
{
    Rva address = image->directories[PE_DIRECTORY_RESOURCES].address;
    return node_at(address.value ? pe_bytes_from(image, address) : (Bytes){ 0 }, IS_DIRECTORY);
}

ResourceNode pe_resource_child(ResourceNode directory, uint32_t index, ResourceKey *key)
{
    Bytes tree = directory.tree;
    const uint8_t *entry = tree.data + (directory.offset & ~IS_DIRECTORY) + DIRECTORY_SIZE + index * ENTRY_SIZE;
    size_t name = read_u32(entry) & ~IS_DIRECTORY;
    *key = (ResourceKey){ NULL, read_u32(entry) };
    if (name != key->number && name + 2 <= tree.size && name + 2 + 2 * read_u16(tree.data + name) <= tree.size)
        *key = (ResourceKey){ (const char16_t *)(tree.data + name + 2), read_u16(tree.data + name) };
    return node_at(tree, read_u32(entry + 4));
}

const uint8_t *pe_resource_range(ResourceNode leaf)
{
    return leaf.tree.size && !(leaf.offset & IS_DIRECTORY) ? leaf.tree.data + leaf.offset : NULL;
}

// Everything in the tree is found by its offset, except the data, which is found by its address.
typedef struct {
    Bytes old;
    uint8_t *copy;
    uint32_t old_address, new_address;
    size_t entries_left; // so that a tree that refers to itself ends
} Move;

static bool move_data(Move *m, size_t entry)
{
    if (entry + DATA_ENTRY_SIZE > m->old.size)
        return false;
    size_t offset = read_u32(m->old.data + entry) - m->old_address;
    write_u32(m->copy + entry, m->new_address + (uint32_t)offset);
    return offset + read_u32(m->old.data + entry + 4) <= m->old.size;
}

static bool move_directory(Move *m, size_t directory, int level)
{
    if (level == LEVELS || directory + DIRECTORY_SIZE > m->old.size)
        return false;
    const uint8_t *entries = m->old.data + directory + DIRECTORY_SIZE;
    size_t count = (size_t)read_u16(entries - 4) + read_u16(entries - 2);
    if (count > m->entries_left || directory + DIRECTORY_SIZE + count * ENTRY_SIZE > m->old.size)
        return false;
    m->entries_left -= count;
    for (size_t i = 0; i < count; i++) {
        uint32_t target = read_u32(entries + i * ENTRY_SIZE + 4);
        if (!(target & IS_DIRECTORY ? move_directory(m, target & ~IS_DIRECTORY, level + 1) : move_data(m, target)))
            return false;
    }
    return true;
}

static bool is_alignment(uint32_t value) { return value && value <= 64 * KB && !(value & (value - 1)); }

bool pe_copy_resources(const PeImage *from, const PeImage *to, Arena *arena, Bytes *tail, Error *err)
{
    Rva address = from->directories[PE_DIRECTORY_RESOURCES].address;
    if (!address.value)
        return true;
    uint8_t *header = (uint8_t *)to->optional_header,
            *new_section = (uint8_t *)to->sections + to->section_count * sizeof(PeSection);
    uint32_t file_alignment = read_u32(header + PE_FILE_ALIGNMENT_OFFSET),
             section_alignment = read_u32(header + PE_SECTION_ALIGNMENT_OFFSET);
    if ((size_t)(new_section - to->file.data) + sizeof(PeSection) >
            min_size(read_u32(header + PE_HEADERS_SIZE_OFFSET), to->file.size) ||
        !is_alignment(file_alignment) || !is_alignment(section_alignment) ||
        to->directory_count <= PE_DIRECTORY_RESOURCES)
        return error_set(err, ERROR_BAD_IMAGE, "The template's headers have no room for another section.");
    Bytes old = pe_bytes_from(from, address);
    PeSection section = { ".rsrc",
                          (uint32_t)old.size,
                          (uint32_t)align_up(read_u32(header + PE_IMAGE_SIZE_OFFSET), section_alignment),
                          (uint32_t)align_up(old.size, file_alignment),
                          (uint32_t)align_up(to->file.size, file_alignment),
                          .flags = READABLE_DATA };
    size_t gap = section.file_offset - to->file.size;
    uint8_t *bytes = arena_alloc(arena, gap + section.file_size);
    if (old.size)
        memcpy(bytes + gap, old.data, old.size);
    if (!move_directory(&(Move){ old, bytes + gap, address.value, section.address, old.size / ENTRY_SIZE }, 0, 0))
        return error_set(err, ERROR_BAD_IMAGE, "They are damaged, or spread over several sections.");
    memcpy(new_section, &section, sizeof section);
    write_u16(header - SECTION_COUNT_BEFORE_OPTIONAL_HEADER, to->section_count + 1);
    write_u32(header + PE_IMAGE_SIZE_OFFSET, (uint32_t)align_up(section.address + old.size, section_alignment));
    write_u32(header + INITIALIZED_DATA_SIZE, read_u32(header + INITIALIZED_DATA_SIZE) + section.file_size);
    memcpy((uint8_t *)to->directory_table + PE_DIRECTORY_RESOURCES * sizeof(PeRange),
           &(PeRange){ { section.address }, section.virtual_size }, sizeof(PeRange));
    *tail = (Bytes){ bytes, gap + section.file_size };
    return true;
}
