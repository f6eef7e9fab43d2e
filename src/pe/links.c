#include "pe/links.h"

enum { MAX_IMPORTS = 65536, MAX_NAME_LENGTH = 4096 };

typedef struct {
    Rva names;
    uint32_t time, forwarders;
    Rva library, slots;
} ImportDirectory;

typedef struct {
    uint32_t unused[4], first_ordinal, function_count, name_count;
    Rva functions, names, ordinals;
} ExportDirectory;

static const char *text_at(const PeImage *image, uint32_t address)
{
    Bytes bytes = pe_bytes_from(image, (Rva){ address });
    return bytes.size && memchr(bytes.data, 0, min_size(bytes.size, MAX_NAME_LENGTH)) ? (const char *)bytes.data : NULL;
}

// Zero if the table is too short.
static uint64_t item_at(const PeImage *image, Rva table, size_t index, size_t size)
{
    uint64_t item = 0;
    Bytes bytes = pe_bytes_from(image, table);
    if ((index + 1) * size <= bytes.size)
        memcpy(&item, bytes.data + index * size, size);
    return item;
}

static bool add_imports(const PeImage *image, ImportDirectory directory, Arena *arena, PeImports *out)
{
    enum { HINT_SIZE = 2 };
    uint32_t size = image->is_64bit ? 8 : 4;
    const char *library = text_at(image, directory.library.value);
    uint64_t item;
    for (uint32_t i = 0;
         library && (item = item_at(image, directory.names.value ? directory.names : directory.slots, i, size)); i++) {
        bool is_ordinal = item >> (size * 8 - 1);
        PeSymbol symbol = { is_ordinal ? NULL : text_at(image, (uint32_t)item + HINT_SIZE), (uint16_t)item };
        if ((!is_ordinal && !symbol.name) || out->count == MAX_IMPORTS)
            return false;
        VECTOR_PUSH(arena, *out, { library, symbol, { directory.slots.value + i * size } });
    }
    return library;
}

bool pe_imports(const PeImage *image, Arena *arena, PeImports *out, Error *err)
{
    ImportDirectory directory;
    Rva address = image->directories[PE_DIRECTORY_IMPORTS].address;
    Bytes table = pe_bytes_from(image, address);
    *out = (PeImports){ 0 };
    for (size_t at = 0; address.value; at += sizeof directory) {
        if (at + sizeof directory <= table.size &&
            !((ImportDirectory *)memcpy(&directory, table.data + at, sizeof directory))->library.value)
            break;
        if (at + sizeof directory > table.size || !add_imports(image, directory, arena, out))
            return error_set(err, ERROR_BAD_IMAGE, "Its import table is damaged.");
    }
    return true;
}

static uint32_t index_of_name(const PeImage *image, const ExportDirectory *directory, const char *name)
{
    for (uint32_t low = 0, high = directory->name_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        int order = strcmp(name, text_at(image, (uint32_t)item_at(image, directory->names, middle, sizeof(Rva))) ?: "");
        if (!order)
            return (uint32_t)item_at(image, directory->ordinals, middle, sizeof(uint16_t));
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    return UINT32_MAX;
}

Rva pe_export(const PeImage *image, PeSymbol symbol, const char **forward)
{
    ExportDirectory directory = { 0 };
    PeRange range = image->directories[PE_DIRECTORY_EXPORTS];
    const uint8_t *bytes = pe_range(image, (PeRange){ range.address, sizeof directory });
    if (bytes && range.address.value)
        memcpy(&directory, bytes, sizeof directory);
    uint32_t index =
                 symbol.name ? index_of_name(image, &directory, symbol.name) : symbol.ordinal - directory.first_ordinal,
             address = index < directory.function_count
                           ? (uint32_t)item_at(image, directory.functions, index, sizeof(Rva))
                           : 0;
    *forward = address && address - range.address.value < range.size ? text_at(image, address) : NULL;
    return (Rva){ address };
}

bool pe_relocate(const PeImage *image, uint8_t *memory, size_t size, Error *err)
{
    enum { BLOCK_HEADER_SIZE = 8, PADDING = 0, WORD_32 = 3, WORD_64 = 10 };
    PeRange range = image->directories[PE_DIRECTORY_RELOCATIONS];
    const uint8_t *table = pe_range(image, range);
    uint64_t distance = (uintptr_t)memory - pe_preferred_base(image);
    for (size_t block = 0, block_size; block + BLOCK_HEADER_SIZE <= range.size; block += block_size) {
        if (!table || (block_size = read_u32(table + block + 4)) > range.size - block ||
            (block_size && block_size < BLOCK_HEADER_SIZE))
            return error_set(err, ERROR_BAD_IMAGE, "Its relocations are damaged.");
        if (!block_size)
            break;
        for (size_t at = BLOCK_HEADER_SIZE; at + 2 <= block_size; at += 2) {
            uint16_t entry = read_u16(table + block + at), kind = entry >> 12;
            size_t place = (size_t)read_u32(table + block) + (entry & 0xFFF);
            if (kind == WORD_32 && place + 4 <= size)
                write_u32(memory + place, read_u32(memory + place) + (uint32_t)distance);
            else if (kind == WORD_64 && place + 8 <= size)
                write_u64(memory + place, read_u64(memory + place) + distance);
            else if (kind != PADDING)
                return error_set(err, ERROR_BAD_IMAGE, "Its relocations are damaged.");
        }
    }
    return true;
}
