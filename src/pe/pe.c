#include "pe/pe.h"

enum { DOS_HEADER_SIZE = 64, DOS_PE_OFFSET = 60, COFF_HEADER_SIZE = 24, PE32_MAGIC = 0x10B, PE32_PLUS_MAGIC = 0x20B };
enum { PE32_DIRECTORIES_OFFSET = 96, PE32_PLUS_DIRECTORIES_OFFSET = 112 };

PeSection pe_section(const PeImage *image, size_t index)
{
    PeSection section;
    memcpy(&section, image->sections + index * sizeof section, sizeof section);
    section.virtual_size = section.virtual_size ?: section.file_size;
    // Either being zero says that it has nothing in the file, and some linkers leave the other set.
    if (!section.file_offset || !section.file_size)
        section.file_offset = section.file_size = 0;
    return section;
}

uint64_t pe_preferred_base(const PeImage *image)
{
    const uint8_t *end = image->optional_header + PE_SECTION_ALIGNMENT_OFFSET;
    return image->is_64bit ? read_u64(end - 8) : read_u32(end - 4);
}

static bool truncated(Error *err) { return error_set(err, ERROR_BAD_IMAGE, "The file is truncated."); }

static bool read_optional_header(PeImage *image, const uint8_t *header, size_t size, Error *err)
{
    uint16_t magic = size >= 2 ? read_u16(header) : 0;
    image->is_64bit = magic == PE32_PLUS_MAGIC;
    size_t offset = image->is_64bit ? PE32_PLUS_DIRECTORIES_OFFSET : PE32_DIRECTORIES_OFFSET;
    if ((magic != PE32_MAGIC && magic != PE32_PLUS_MAGIC) || size < offset)
        return error_set(err, ERROR_BAD_IMAGE, "The PE optional header is malformed.");
    size_t count = min_size(read_u32(header + offset - 4), (size - offset) / sizeof(PeRange));
    image->optional_header = header;
    image->directory_table = header + offset;
    image->directory_count = count;
    memcpy(image->directories, header + offset, min_size(count, PE_DIRECTORY_COUNT) * sizeof(PeRange));
    return true;
}

bool pe_open(Bytes file, PeImage *out, Error *err)
{
    *out = (PeImage){ .file = file };
    if (file.size < 2 || memcmp(file.data, "MZ", 2) != 0)
        return error_set(err, ERROR_BAD_IMAGE,
                         file.size ? "The file is not a .NET assembly: it has no PE header." : "The file is empty.");
    if (file.size < DOS_HEADER_SIZE)
        return truncated(err);
    size_t coff = read_u32(file.data + DOS_PE_OFFSET);
    if (coff + COFF_HEADER_SIZE > file.size)
        return truncated(err);
    if (memcmp(file.data + coff, "PE\0\0", 4) != 0)
        return error_set(err, ERROR_BAD_IMAGE, "The file is not a .NET assembly: it has no PE signature.");
    out->machine = read_u16(file.data + coff + 4);
    out->section_count = read_u16(file.data + coff + 6);
    out->flags = read_u16(file.data + coff + 22);
    size_t optional = coff + COFF_HEADER_SIZE, optional_size = read_u16(file.data + coff + 20);
    if (optional + optional_size + out->section_count * sizeof(PeSection) > file.size)
        return truncated(err);
    out->sections = file.data + optional + optional_size;
    for (size_t i = 0; i < out->section_count; i++) {
        PeSection section = pe_section(out, i);
        if ((size_t)section.file_offset + section.file_size > file.size)
            return truncated(err);
    }
    return read_optional_header(out, file.data + optional, optional_size, err);
}

Bytes pe_bytes_from(const PeImage *image, Rva address)
{
    for (size_t i = 0; i < image->section_count; i++) {
        PeSection section = pe_section(image, i);
        uint32_t offset = address.value - section.address;
        if (address.value >= section.address && offset < section.file_size)
            return (Bytes){ image->file.data + section.file_offset + offset, section.file_size - offset };
    }
    return (Bytes){ 0 };
}

const uint8_t *pe_range(const PeImage *image, PeRange range)
{
    Bytes bytes = pe_bytes_from(image, range.address);
    return range.size <= bytes.size ? bytes.data : NULL;
}

bool pe_cli_header(const PeImage *image, CliHeader *out, Error *err)
{
    Rva address = image->directories[PE_DIRECTORY_CLI].address;
    if (!address.value)
        return error_set(err, ERROR_BAD_IMAGE, "The file is a native Windows image, not a .NET assembly.");
    const uint8_t *header = pe_range(image, (PeRange){ address, sizeof *out });
    if (!header)
        return error_set(err, ERROR_BAD_IMAGE, "The CLI header lies outside the file.");
    memcpy(out, header, sizeof *out);
    return true;
}
