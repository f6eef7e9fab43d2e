#include "optimizer/link.h"
#include "base/arena.h"
#include "metadata/blob.h"
#include <elf.h>

enum { UNPLACED = UINT32_MAX };

typedef struct {
    Arena arena;
    uint8_t *file;
    const Elf64_Shdr *sections, *symbols;
    const char *names;
    uint32_t section_count, *places, code_size;
    VECTOR(Stretch) stretches;
    VECTOR(uint32_t) detours;
} Linker;

static const Elf64_Shdr *find_section(const Linker *l, const char *name)
{
    for (uint32_t i = 0; i < l->section_count; i++)
        if (text_equal(l->names + l->sections[i].sh_name, name))
            return &l->sections[i];
    return NULL;
}

static BlobReader section_reader(const Linker *l, const char *name)
{
    const Elf64_Shdr *section = find_section(l, name);
    return blob_reader(section ? (Bytes){ l->file + section->sh_offset, section->sh_size } : (Bytes){ 0 });
}

// The code comes first, and its constants after it.
static void place_sections(Linker *l)
{
    static const char *const kinds[] = { ".text", ".rodata", ".data.rel.ro" };
    l->places =
        memset(NEW_ARRAY(&l->arena, uint32_t, l->section_count), UINT8_MAX, l->section_count * sizeof *l->places);
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        for (uint32_t i = 0; i < l->section_count; i++)
            if (text_starts_with(l->names + l->sections[i].sh_name, kinds[kind])) {
                l->places[i] = (uint32_t)align_up(l->code_size, max_size(l->sections[i].sh_addralign, 1));
                l->code_size = l->places[i] + (uint32_t)l->sections[i].sh_size;
            }
}

static const char *relocate(Linker *l, const Elf64_Shdr *list)
{
    const Elf64_Shdr *target = &l->sections[list->sh_info];
    bool is_code = l->places[list->sh_info] != UNPLACED;
    if (!is_code && target != find_section(l, ".debug_line"))
        return NULL;
    for (size_t i = 0; i < list->sh_size / sizeof(Elf64_Rela); i++) {
        const Elf64_Rela *entry = (const Elf64_Rela *)(l->file + list->sh_offset) + i;
        const Elf64_Sym *symbol = (const Elf64_Sym *)(l->file + l->symbols->sh_offset) + ELF64_R_SYM(entry->r_info);
        bool is_relative =
            ELF64_R_TYPE(entry->r_info) == R_X86_64_PC32 || ELF64_R_TYPE(entry->r_info) == R_X86_64_PLT32;
        if (symbol->st_shndx >= l->section_count || l->places[symbol->st_shndx] == UNPLACED || is_relative != is_code)
            return "the code refers to something outside itself";
        uint64_t value = l->places[symbol->st_shndx] + symbol->st_value + (uint64_t)entry->r_addend;
        write_u32(l->file + target->sh_offset + entry->r_offset,
                  (uint32_t)(value - (is_relative ? l->places[list->sh_info] + entry->r_offset : 0)));
    }
    return NULL;
}

static int64_t read_leb(BlobReader *reader, bool is_signed)
{
    uint64_t value = 0, shift = 0;
    uint8_t byte;
    do {
        value |= (uint64_t)((byte = blob_byte(reader)) & 0x7F) << shift;
        shift += 7;
    } while (byte & 0x80);
    return (int64_t)(is_signed && (byte & 0x40) ? value | UINT64_MAX << shift : value);
}

static void add_stretch(Linker *l, Stretch next)
{
    Stretch *last = &l->stretches.items[l->stretches.count - 1];
    if (last->offset == next.offset)
        *last = next;
    else if (last->line != next.line)
        VECTOR_PUSH(&l->arena, l->stretches, next);
}

// DWARF 4, 6.2.
static void read_lines(Linker *l)
{
    enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, CONST_ADD_PC = 8, END_SEQUENCE = 1, SET_ADDRESS = 2 };
    BlobReader reader = section_reader(l, ".debug_line");
    blob_take(&reader, sizeof(uint32_t) + sizeof(uint16_t));
    Bytes header = blob_take(&reader, blob_fixed(&reader, sizeof(uint32_t)));
    if (reader.failed)
        return;
    const int line_base = (int8_t)header.data[3], line_range = header.data[4], first_special = header.data[5];
    const uint8_t *operand_counts = header.data + 5;
    for (Stretch row = { .line = 1 }; blob_remaining(&reader);) {
        int opcode = blob_byte(&reader);
        if (opcode >= first_special) {
            row.offset += (uint32_t)((opcode - first_special) / line_range);
            row.line += (uint32_t)(line_base + (opcode - first_special) % line_range);
        } else if (opcode == EXTENDED) {
            Bytes operation = blob_take(&reader, (size_t)read_leb(&reader, false));
            row.offset = operation.data[0] == SET_ADDRESS ? read_u32(operation.data + 1) : row.offset;
            row.line = operation.data[0] == END_SEQUENCE ? 1 : row.line;
        } else if (opcode == ADVANCE_PC || opcode == CONST_ADD_PC) {
            row.offset +=
                (uint32_t)(opcode == ADVANCE_PC ? read_leb(&reader, false) : (UINT8_MAX - first_special) / line_range);
        } else if (opcode == ADVANCE_LINE) {
            row.line += (uint32_t)read_leb(&reader, true);
        } else {
            for (int i = 0; i < operand_counts[opcode]; i++)
                read_leb(&reader, false);
        }
        if ((opcode >= first_special || opcode == COPY) && row.line)
            add_stretch(l, row);
    }
}

// LLVM's "FaultMaps and implicit checks". Only f0 has any.
static void read_detours(Linker *l)
{
    enum { BYTES_BEFORE_COUNT = 16 };
    BlobReader reader = section_reader(l, ".llvm_faultmaps");
    blob_take(&reader, BYTES_BEFORE_COUNT);
    for (uint32_t count = (uint32_t)blob_fixed(&reader, sizeof(uint64_t)); count; count--) {
        blob_take(&reader, sizeof(uint32_t)); // the kind of access
        for (int i = 0; i < 2; i++) {
            uint32_t offset = (uint32_t)blob_fixed(&reader, sizeof offset);
            VECTOR_PUSH(&l->arena, l->detours, offset);
        }
    }
}

static const char *write_reply(Linker *l, Mailbox *box)
{
    const Elf64_Sym *symbols = (const Elf64_Sym *)(l->file + l->symbols->sh_offset),
                    *end = symbols + l->symbols->sh_size / sizeof *symbols;
    const char *names = (const char *)l->file + l->sections[l->symbols->sh_link].sh_offset;
    Reply reply = { .stretch_count = l->stretches.count,
                    .detour_count = l->detours.count / 2,
                    .code_size = l->code_size };
    for (const Elf64_Sym *symbol = symbols; symbol < end; symbol++) {
        reply.function_count += ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
        reply.pad = text_equal(names + symbol->st_name, PAD_SYMBOL) ? (uint32_t)symbol->st_value : reply.pad;
    }
    size_t size = sizeof reply + reply.stretch_count * sizeof(Stretch) +
                  (reply.function_count + l->detours.count) * sizeof(uint32_t) + reply.code_size;
    if (size > sizeof box->bytes)
        return "the code is too large";
    box->size = (uint32_t)size;
    uint32_t *functions =
        mempcpy(mempcpy(box->bytes, &reply, sizeof reply), l->stretches.items, reply.stretch_count * sizeof(Stretch));
    for (const Elf64_Sym *symbol = symbols; symbol < end; symbol++)
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
            functions[strtoul(names + symbol->st_name + 1, NULL, 10)] = (uint32_t)symbol->st_value;
    uint32_t *end_of_tables = functions + reply.function_count;
    FOR_EACH (offset, l->detours)
        *end_of_tables++ = *offset;
    uint8_t *code = memset(end_of_tables, 0, reply.code_size);
    for (uint32_t i = 0; i < l->section_count; i++)
        if (l->places[i] != UNPLACED)
            memcpy(code + l->places[i], l->file + l->sections[i].sh_offset, l->sections[i].sh_size);
    return NULL;
}

const char *link_object(Bytes object, Mailbox *box)
{
    Linker l = { 0 };
    l.file = arena_copy(&l.arena, object.data, object.size);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)l.file;
    l.sections = (const Elf64_Shdr *)(l.file + header->e_shoff);
    l.section_count = header->e_shnum;
    l.names = (const char *)l.file + l.sections[header->e_shstrndx].sh_offset;
    l.symbols = find_section(&l, ".symtab");
    place_sections(&l);
    const char *problem = NULL;
    for (uint32_t i = 0; i < l.section_count && !problem; i++)
        problem = l.sections[i].sh_type == SHT_RELA ? relocate(&l, &l.sections[i]) : NULL;
    VECTOR_PUSH(&l.arena, l.stretches, { .line = 1 });
    read_lines(&l);
    read_detours(&l);
    problem = problem ?: write_reply(&l, box);
    arena_release(&l.arena);
    return problem;
}
