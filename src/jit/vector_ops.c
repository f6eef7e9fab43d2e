#include "jit/vector_ops.h"

#define AS_ROW(id, mnemonic, prefix, map, opcode, form, options) \
    [V_##id] = { mnemonic, PREFIX_##prefix, MAP_##map, opcode, FORM_##form, ((options) & VECTOR_WIDE) != 0, ((options) & VECTOR_IMMEDIATE) != 0 },
const VectorRow vector_rows[VECTOR_OP_COUNT] = { VECTOR_OPS(AS_ROW) };
