#include "jit/x64/abi.h"

enum { MAX_ARGUMENT_LEAVES = 4, EIGHTBYTE = 8 };

Location abi_next_on_stack(Abi *abi, IrType type)
{
    uint32_t size = type == IR_V128 ? 16 : EIGHTBYTE, offset = (uint32_t)align_up(abi->stack_bytes, size);
    abi->stack_bytes = offset + size;
    return (Location){ ON_STACK, offset };
}

Location abi_next_argument(Abi *abi, IrType type)
{
    static const uint8_t integers[INTEGER_ARGUMENT_REGISTERS] = { RDI, RSI, RDX, RCX, R8, R9 };
    if (ir_is_integer(type) ? abi->integers == INTEGER_ARGUMENT_REGISTERS : abi->vectors == VECTOR_ARGUMENT_REGISTERS)
        return abi_next_on_stack(abi, type);
    return (Location){ .reg = ir_is_integer(type) ? integers[abi->integers++] : (uint8_t)(XMM0 + abi->vectors++) };
}

Location abi_next_result(Abi *abi, IrType type)
{
    static const uint8_t integers[INTEGER_RESULT_REGISTERS] = { RAX, RDX, RCX };
    return (Location){ .reg = ir_is_integer(type) ? integers[abi->integers++] : (uint8_t)(XMM0 + abi->vectors++) };
}

bool abi_passes_as_leaves(const Type *type) { return type->is_flat && type->leaf_count <= MAX_ARGUMENT_LEAVES; }

bool abi_returns_as_leaves(const Type *type)
{
    uint32_t integers = 0, parts = type->leaf_count;
    for (uint32_t i = 0; i < type->leaf_count; i++) {
        integers += ir_is_integer(scalar_ir_type(type->leaves[i].scalar));
        parts += type->leaves[i].scalar == SCALAR_V256;
    }
    return type->is_flat && integers <= INTEGER_RESULT_REGISTERS && parts - integers <= VECTOR_RESULT_REGISTERS;
}

typedef struct {
    bool has_integer[2], has_float[2];
    uint32_t last_offset;
    bool ends_in_float;
} Survey;

static void note_field(Survey *s, uint32_t offset, bool is_float)
{
    if (offset >= s->last_offset)
        s->last_offset = offset, s->ends_in_float = is_float;
}

// Notes which eightbytes hold integers and which hold floats. Fails if a field is misaligned or, as .NET has it, a
// vector.
static bool survey(Type *type, uint32_t offset, Survey *s)
{
    if (type->scalar != SCALAR_STRUCT) {
        (type->scalar >= SCALAR_F32 ? s->has_float : s->has_integer)[offset / EIGHTBYTE] = true;
        note_field(s, offset, type->scalar >= SCALAR_F32);
        return type->scalar < SCALAR_V128 && offset % scalar_size(type->scalar) == 0;
    }
    uint32_t instance_fields = 0;
    for (uint32_t i = 0; i < type->field_count; i++)
        instance_fields += !field_is_static(&type->fields[i]);
    if (!instance_fields)
        note_field(s, offset, false);
    for (Field *field = type->fields; field < type->fields + type->field_count; field++) {
        Error ignored; // the struct has been laid out, so its fields load
        Type *inner = field_is_static(field) ? NULL : field_type(field, &ignored);
        if (!inner)
            continue;
        // A lone field in a larger struct is a fixed buffer or an inline array.
        uint32_t size = type_value_size(inner), end = instance_fields == 1 ? type->data_size : field->offset + size;
        for (uint32_t at = field->offset; at + size <= end; at += size)
            if (!survey(inner, offset + at, s))
                return false;
    }
    return true;
}

NativeClass abi_classify_native(Type *type)
{
    Survey s = { 0 };
    if (type->data_size > 2 * EIGHTBYTE || !survey(type, 0, &s))
        return (NativeClass){ 0 };
    s.has_float[1] |= s.ends_in_float; // what a declared size adds is taken for more of the last field
    NativeClass class = { .count = type->data_size > EIGHTBYTE ? 2 : 1 };
    for (uint32_t i = 0; i < class.count; i++)
        class.types[i] = s.has_float[i] && !s.has_integer[i] ? IR_F64 : IR_I64;
    return class;
}

bool abi_has_registers_for(const Abi *abi, NativeClass class)
{
    uint32_t integers = (class.types[0] == IR_I64) + (class.types[1] == IR_I64);
    return class.count && abi->integers + integers <= INTEGER_ARGUMENT_REGISTERS &&
           abi->vectors + class.count - integers <= VECTOR_ARGUMENT_REGISTERS;
}
