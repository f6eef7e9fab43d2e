// What a native image imports and exports, and where it holds addresses.
#pragma once
#include "base/arena.h"
#include "pe/pe.h"

// A function or variable of a DLL, by name or else by ordinal.
typedef struct {
    const char *name;
    uint32_t ordinal;
} PeSymbol;

typedef struct {
    const char *library;
    PeSymbol symbol;
    Rva slot;
} PeImport;

typedef VECTOR(PeImport) PeImports;
[[nodiscard]] bool pe_imports(const PeImage *image, Arena *arena, PeImports *out, Error *err);

// Zero if there is none. If another DLL has it instead, *forward is "library.name" or "library.#ordinal".
Rva pe_export(const PeImage *image, PeSymbol symbol, const char **forward);

// For an image of `size` bytes that has been laid out at `memory`, and not at the address that it prefers.
[[nodiscard]] bool pe_relocate(const PeImage *image, uint8_t *memory, size_t size, Error *err);
