#include "vm/symbols.h"
#include <elf.h>
#include <stdio.h>
#include <unistd.h>

// gdb's interface for compilers: a list of ELF files in memory, and a function on which it keeps a breakpoint.
typedef struct SymbolFile {
    struct SymbolFile *next, *previous;
    char *bytes;
    uint64_t size;
} SymbolFile;

typedef struct {
    uint32_t version, action;
    SymbolFile *changed, *first;
} Descriptor;

enum { ACTION_REGISTER = 1, ACTION_UNREGISTER, BREAKPOINT_INSTRUCTION = 0xCC };

__attribute__((visibility("default"), used))
Descriptor gdb_descriptor __asm__("__jit_debug_descriptor") = { .version = 1 };
__attribute__((visibility("default"), used, noinline)) void notify_gdb(void) __asm__("__jit_debug_register_code");
void notify_gdb(void) { __asm__ volatile("nop" ::: "memory"); }

static bool is_gdb_told;

static bool is_gdb_attached(void) { return *(const volatile uint8_t *)notify_gdb == BREAKPOINT_INSTRUCTION; }

typedef struct {
    Text symbols, names;
    uintptr_t start, end;
} Symbols;

static void add_symbol(const Code *code, void *argument)
{
    Symbols *s = argument;
    const char *name = method_display_name(code->method);
    if (!s->names.length) { // each table begins with a null entry
        text_add_bytes(&s->names, "", 1);
        text_add_bytes(&s->symbols, (const char *)&(Elf64_Sym){ 0 }, sizeof(Elf64_Sym));
        s->start = (uintptr_t)code->start;
    }
    Elf64_Sym symbol = { (uint32_t)s->names.length, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = 1,
                         .st_value = (uintptr_t)code->start + code->prologue_offset, // where gdb expects it to begin
                         .st_size = code->size - code->prologue_offset };
    text_add_bytes(&s->symbols, (const char *)&symbol, sizeof symbol);
    text_add_bytes(&s->names, name, strlen(name) + 1);
    s->start = min_size(s->start, symbol.st_value);
    s->end = max_size(s->end, symbol.st_value + symbol.st_size);
}

static void register_symbols(Symbols *s)
{
    enum { TEXT = 1, SYMBOLS, NAMES, SECTION_NAMES, SECTION_COUNT };
    struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[SECTION_COUNT];
        char section_names[40];
    } head = { { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
                 ET_EXEC,
                 EM_X86_64,
                 EV_CURRENT,
                 .e_shoff = sizeof head.header,
                 .e_ehsize = sizeof head.header,
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = SECTION_COUNT,
                 .e_shstrndx = SECTION_NAMES },
               .section_names = "\0.text\0.symtab\0.strtab\0.shstrtab" };
    head.sections[TEXT] =
        (Elf64_Shdr){ 1, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, s->start, .sh_size = s->end - s->start };
    head.sections[SYMBOLS] = (Elf64_Shdr){ 7,
                                           SHT_SYMTAB,
                                           .sh_offset = sizeof head,
                                           .sh_size = s->symbols.length,
                                           .sh_link = NAMES,
                                           .sh_info = 1,
                                           .sh_entsize = sizeof(Elf64_Sym) };
    head.sections[NAMES] =
        (Elf64_Shdr){ 15, SHT_STRTAB, .sh_offset = sizeof head + s->symbols.length, .sh_size = s->names.length };
    head.sections[SECTION_NAMES] = (Elf64_Shdr){ 23, SHT_STRTAB, .sh_offset = sizeof head - sizeof head.section_names,
                                                 .sh_size = sizeof head.section_names };
    Text bytes = { 0 };
    text_add_bytes(&bytes, (const char *)&head, sizeof head);
    text_add_bytes(&bytes, text_string(&s->symbols), s->symbols.length);
    text_add_bytes(&bytes, text_string(&s->names), s->names.length);
    text_free(&s->symbols);
    text_free(&s->names);

    SymbolFile *file = memory_new(sizeof *file);
    *file = (SymbolFile){ gdb_descriptor.first, NULL, bytes.chars, bytes.length };
    if (file->next)
        file->next->previous = file;
    gdb_descriptor = (Descriptor){ 1, ACTION_REGISTER, file, file };
    notify_gdb();
}

void symbols_forget(void)
{
    for (SymbolFile *file; (file = gdb_descriptor.first); free(file)) {
        gdb_descriptor = (Descriptor){ 1, ACTION_UNREGISTER, file, file->next };
        notify_gdb();
        free(file->bytes);
    }
    is_gdb_told = false;
}

// It takes no lock, because gdb may have stopped the thread that holds it.
void cloister_gdb_symbols(void)
{
    Symbols all = { 0 };
    symbols_forget();
    code_for_each(add_symbol, &all);
    if ((is_gdb_told = all.names.length))
        register_symbols(&all);
}

void symbols_refresh(void)
{
    LOADER_LOCKED;
    if (is_gdb_attached() && !is_gdb_told)
        cloister_gdb_symbols();
}

bool symbols_are_for_perf(void)
{
    enum { MAP_AND_DUMP = 1, MAP_ONLY = 3 };
    uint64_t setting = os_setting("DOTNET_PerfMapEnabled", os_setting("COMPlus_PerfMapEnabled", 0));
    return setting == MAP_AND_DUMP || setting == MAP_ONLY;
}

static void add_to_perf_map(const Code *code)
{
    static FILE *file;
    static bool is_decided;
    if (!is_decided && (is_decided = true) && symbols_are_for_perf()) {
        SCOPED_TEXT(path);
        text_format(&path, "%s/perf-%d.map", getenv("DOTNET_PerfMapJitDumpPath") ?: "/tmp", getpid());
        unlink(path.chars); // an earlier process may have had this id
        if ((file = fopen(path.chars, "wxe")))
            setlinebuf(file);
    }
    if (!file)
        return;
    SCOPED_TEXT(name);
    text_add_escaped(&name, method_display_name(code->method));
    fprintf(file, "%x %x %s\n", address32(code->start), code->size, name.chars);
}

void symbols_add(const Code *code)
{
    add_to_perf_map(code);
    if (LIKELY(!is_gdb_attached())) {
        is_gdb_told = false;
    } else if (!is_gdb_told) {
        cloister_gdb_symbols();
    } else {
        Symbols one = { 0 };
        add_symbol(code, &one);
        register_symbols(&one);
    }
}
