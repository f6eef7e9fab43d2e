#include "base/binary.h"
#include <elf.h>

// The linker defines this.
extern const Elf64_Ehdr own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

uint32_t binary_offset(const void *address) { return (uint32_t)((uintptr_t)address - (uintptr_t)&own_header); }
void *binary_address(uint32_t offset) { return (void *)((uintptr_t)&own_header + offset); }

static const Elf64_Phdr *segment_at(size_t index)
{
    return (const Elf64_Phdr *)binary_address((uint32_t)own_header.e_phoff) + index;
}

bool binary_contains(const void *address)
{
    for (size_t i = 0; i < own_header.e_phnum; i++)
        if ((uintptr_t)address - (uintptr_t)binary_address((uint32_t)segment_at(i)->p_vaddr) < segment_at(i)->p_memsz)
            return true;
    return false;
}

bool binary_is_library(void)
{
    for (size_t i = 0; i < own_header.e_phnum; i++)
        if (segment_at(i)->p_type == PT_INTERP)
            return false;
    return true;
}

uint64_t binary_identity(void)
{
    for (size_t i = 0; i < own_header.e_phnum; i++) {
        const uint8_t *next = binary_address((uint32_t)segment_at(i)->p_offset), *end = next + segment_at(i)->p_filesz;
        while (segment_at(i)->p_type == PT_NOTE && next < end) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)next;
            const uint8_t *content = next + sizeof *note + align_up(note->n_namesz, 4);
            if (note->n_type == NT_GNU_BUILD_ID)
                return read_u64(content);
            next = content + align_up(note->n_descsz, 4);
        }
    }
    fatal("the runtime was linked without a build id");
}
