// Lays one PE image out in memory, and calls its entry points.
#include "win32/gate.h"
#include "win32/memory.h"
#include "win32/module.h"
#include "win32/thread.h"
#include <sys/mman.h>

enum { SECTION_EXECUTES = 0x20000000, SECTION_WRITES = 0x80000000 };
enum { TLS_START, TLS_END, TLS_INDEX, TLS_CALLBACKS, TLS_ZERO_SIZE, TLS_WORDS = 6 };

static uint32_t header_field(const PeImage *image, size_t offset) { return read_u32(image->optional_header + offset); }

bool image_check(const PeImage *image, Error *err)
{
    uint16_t subsystem = read_u16(image->optional_header + PE_SUBSYSTEM_OFFSET);
    size_t size = header_field(image, PE_IMAGE_SIZE_OFFSET);
    if (image->machine != (image->is_64bit ? PE_MACHINE_AMD64 : PE_MACHINE_I386))
        return error_set(err, ERROR_BAD_IMAGE, "It is for processor 0x%04X, and Cloister runs only x64 and x86.",
                         image->machine);
    if (!(image->flags & PE_IS_DLL) && subsystem != PE_SUBSYSTEM_GUI && subsystem != PE_SUBSYSTEM_CONSOLE)
        return error_set(err, ERROR_BAD_IMAGE,
                         "It is for subsystem %u, such as a driver or firmware, and is not an application.", subsystem);
    if (size > 2 * GB || header_field(image, PE_HEADERS_SIZE_OFFSET) > size ||
        header_field(image, PE_ENTRY_POINT_OFFSET) >= size || pe_preferred_base(image) % GRANULARITY)
        return error_set(err, ERROR_BAD_IMAGE, "Its headers are damaged.");
    for (size_t i = 0, end = 0; i < image->section_count; i++) {
        PeSection section = pe_section(image, i);
        if (section.address < end ||
            (end = section.address + (size_t)section.virtual_size) > align_up(size, PAGE_BYTES))
            return error_set(err, ERROR_BAD_IMAGE, "Its sections overlap, or lie outside it.");
    }
    return true;
}

// What a word of the TLS directory points at, if that is in the image.
static uint8_t *tls_pointer(const WinModule *module, size_t index, size_t size)
{
    Rva address = module->image.directories[PE_DIRECTORY_TLS].address;
    const void *directory = address.value ? module_at(module, address.value, TLS_WORDS * word_size) : NULL;
    return directory ? module_at(module, word_get(directory, index) - (uintptr_t)module->base, size) : NULL;
}

// Windows maps whole pages, so what the file has beyond a section's stated size is there too.
static size_t room_for(const WinModule *module, PeSection section)
{
    return header_field(&module->image, PE_SECTION_ALIGNMENT_OFFSET) < PAGE_BYTES
               ? section.virtual_size
               : align_up((size_t)section.address + section.virtual_size, PAGE_BYTES) - section.address;
}

bool image_map(WinModule *module, Error *err)
{
    const PeImage *image = &module->image;
    uint8_t *preferred = (uint8_t *)pe_preferred_base(image);
    bool is_fixed = (image->flags & PE_IS_FIXED) ||
                    (!(image->flags & PE_IS_DLL) && !image->directories[PE_DIRECTORY_RELOCATIONS].size),
         may_stay = preferred && !module->is_data && (module_of_program() || is_guest_code(preferred));
    module->size = align_up(header_field(image, PE_IMAGE_SIZE_OFFSET), PAGE_BYTES);
    if (!may_stay || !(module->base = pages_allocate_at(preferred, module->size, PAGES_READ_WRITE, PAGES_IMAGE)))
        module->base =
            is_fixed && !module->is_data ? NULL : pages_allocate_at(NULL, module->size, PAGES_READ_WRITE, PAGES_IMAGE);
    if (!module->base)
        return error_set(err, ERROR_BAD_IMAGE,
                         is_fixed ? "It has no relocations, and cannot have its address, %p."
                                  : "There is no room for it.",
                         (void *)preferred);
    memcpy(module->base, image->file.data, min_size(header_field(image, PE_HEADERS_SIZE_OFFSET), image->file.size));
    for (size_t i = 0; i < image->section_count; i++) {
        PeSection section = pe_section(image, i);
        size_t size = min_size(section.file_size, room_for(module, section));
        madvise(module->base + section.address, size, MADV_POPULATE_WRITE); // one call in place of many faults
        memcpy(module->base + section.address, image->file.data + section.file_offset, size);
    }
    if (module->is_data)
        return true;
    if (module->base != preferred && !pe_relocate(image, module->base, module->size, err))
        return false;
    if (tls_pointer(module, TLS_INDEX, sizeof(uint32_t)))
        write_u32(tls_pointer(module, TLS_INDEX, sizeof(uint32_t)), module->tls_index - 1);
    return true;
}

void image_protect(const WinModule *module)
{
    static const uint32_t protections[2][2] = { { PAGES_READ, PAGES_READ_WRITE },
                                                { PAGES_EXECUTE_READ, PAGES_EXECUTE_READ_WRITE } };
    bool shares_pages = header_field(&module->image, PE_SECTION_ALIGNMENT_OFFSET) < PAGE_BYTES;
    pages_protect(module->base, module->size, shares_pages ? PAGES_EXECUTE_READ_WRITE : PAGES_READ, NULL);
    for (size_t i = 0; i < module->image.section_count && !shares_pages; i++) {
        PeSection section = pe_section(&module->image, i);
        if (section.flags & (SECTION_EXECUTES | SECTION_WRITES))
            pages_protect(module->base + section.address, section.virtual_size,
                          protections[!!(section.flags & SECTION_EXECUTES)][!!(section.flags & SECTION_WRITES)], NULL);
    }
}

void image_add_tls(WinThread *thread, void *untyped)
{
    enum { MOST_ZEROES = 64 * MB };
    const WinModule *module = untyped;
    if (!module->tls_index || word_get(thread->module_tls, module->tls_index - 1))
        return;
    const uint8_t *start = tls_pointer(module, TLS_START, 0), *end = tls_pointer(module, TLS_END, 0),
                  *directory = module_at(module, module->image.directories[PE_DIRECTORY_TLS].address.value,
                                         TLS_WORDS * word_size);
    size_t size = start && end > start ? (size_t)(end - start) : 0,
           zeroes = directory ? read_u32(directory + TLS_ZERO_SIZE * word_size) : 0;
    // Whole pages satisfy any alignment.
    void *block =
        pages_allocate(size + min_size(zeroes, MOST_ZEROES) + 1, PAGES_READ_WRITE) ?: (fatal("out of memory"), NULL);
    pointer_set(thread->module_tls, module->tls_index - 1, size ? memcpy(block, start, size) : block);
}

void image_remove_tls(WinThread *thread, void *untyped)
{
    const WinModule *module = untyped;
    if (module->tls_index) {
        pages_free(pointer_get(thread->module_tls, module->tls_index - 1), PAGES_PRIVATE);
        word_set(thread->module_tls, module->tls_index - 1, 0);
    }
}

bool image_notify(const WinModule *module, uint32_t reason, bool is_with_process)
{
    if (module->system != NOT_SYSTEM || module->is_data)
        return true;
    uint32_t entry = header_field(&module->image, PE_ENTRY_POINT_OFFSET);
    for (const uint8_t *callback = tls_pointer(module, TLS_CALLBACKS, word_size); callback && word_get(callback, 0);
         callback += word_size)
        GUEST_CALL(pointer_get(callback, 0), (uintptr_t)module->base, reason, 0);
    return !entry || !(module->image.flags & PE_IS_DLL) ||
           (uint8_t)GUEST_CALL(module->base + entry, (uintptr_t)module->base, reason, is_with_process);
}
