// PE/COFF images, read in their file layout. Every access is checked against the file's size.
#pragma once
#include "base/os.h"

typedef struct {
    uint32_t value;
} Rva;

typedef struct {
    Rva address;
    uint32_t size;
} PeRange;

typedef struct {
    char name[8];
    uint32_t virtual_size, address, file_size, file_offset;
    uint8_t unused[12];
    uint32_t flags;
} PeSection;

// Offsets in the optional header.
enum {
    PE_ENTRY_POINT_OFFSET = 16,
    PE_SECTION_ALIGNMENT_OFFSET = 32,
    PE_FILE_ALIGNMENT_OFFSET = 36,
    PE_IMAGE_SIZE_OFFSET = 56,
    PE_HEADERS_SIZE_OFFSET = 60,
    PE_SUBSYSTEM_OFFSET = 68,
    PE_FEATURES_OFFSET = 70,
    PE_STACK_SIZE_OFFSET = 72
};
enum { PE_SUBSYSTEM_GUI = 2, PE_SUBSYSTEM_CONSOLE };
enum {
    PE_DIRECTORY_EXPORTS,
    PE_DIRECTORY_IMPORTS,
    PE_DIRECTORY_RESOURCES,
    PE_DIRECTORY_UNWINDING,
    PE_DIRECTORY_RELOCATIONS = 5,
    PE_DIRECTORY_DEBUG,
    PE_DIRECTORY_TLS = 9,
    PE_DIRECTORY_CLI = 14,
    PE_DIRECTORY_COUNT = 16
};
enum { PE_IS_FIXED = 1, PE_IS_DLL = 0x2000 };
enum { PE_MACHINE_I386 = 0x14C, PE_MACHINE_AMD64 = 0x8664 };
enum {
    CLI_IL_ONLY = 1,
    CLI_32BIT_REQUIRED = 2,
    CLI_IL_LIBRARY = 4,
    CLI_STRONG_NAME_SIGNED = 8,
    CLI_NATIVE_ENTRY = 0x10,
    CLI_32BIT_PREFERRED = 0x20000
};

typedef struct {
    Bytes file;
    uint16_t machine, section_count, flags;
    bool is_64bit;
    const uint8_t *optional_header, *directory_table, *sections;
    size_t directory_count;
    PeRange directories[PE_DIRECTORY_COUNT];
} PeImage;

// ECMA-335 II.25.3.3
typedef struct {
    uint32_t size;
    uint16_t runtime_major, runtime_minor;
    PeRange metadata;
    uint32_t flags, entry_point;
    PeRange resources, strong_name, code_manager, vtable_fixups, export_jumps, native_header;
} CliHeader;

// The messages give the cause alone; the caller knows the file's name.
[[nodiscard]] bool pe_open(Bytes file, PeImage *out, Error *err);
[[nodiscard]] bool pe_cli_header(const PeImage *image, CliHeader *out, Error *err);

PeSection pe_section(const PeImage *image, size_t index);
uint64_t pe_preferred_base(const PeImage *image);
// The bytes from `address` to the end of its section. Empty if no section holds it.
Bytes pe_bytes_from(const PeImage *image, Rva address);
// NULL unless the whole range is in the file.
const uint8_t *pe_range(const PeImage *image, PeRange range);
