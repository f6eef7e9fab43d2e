#pragma once
#include "jit/ir.h"

// What a back end has made, in temporary memory.
typedef struct {
    Bytes bytes;
    CodeSite *sites;
    Detour *detours;
    const InlineFrame *frames;
    CodeClause *clauses;
    uint32_t site_count, frame_count, clause_count, detour_count;
} Product;

// The members that do not depend on the back end.
Code code_outline(const Compile *c);
// `code` is an outline in its method's loader heap.
void install_product(Code *code, const Product *product, Arena *arena);
