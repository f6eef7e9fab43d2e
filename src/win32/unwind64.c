#include "win32/unwind64.h"
#include "win32/module.h"

enum {
    PUSH,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME,
    SAVE,
    SAVE_FAR,
    EPILOGUE,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR,
    MACHINE_FRAME
};
enum { IS_CHAINED = 4 };

typedef struct {
    uint8_t offset, operation : 4, operand : 4;
} UnwindCode;

typedef struct {
    uint8_t version : 3, flags : 5, prologue_size, code_count, frame_register : 4, frame_offset : 4;
    UnwindCode codes[];
} UnwindInfo;

const FunctionEntry *unwind_find_function(const uint8_t *ip, const uint8_t **base)
{
    const WinModule *module = module_containing(ip);
    PeRange range = module ? module->image.directories[PE_DIRECTORY_UNWINDING] : (PeRange){ 0 };
    const FunctionEntry *table = module ? module_at(module, range.address.value, range.size) : NULL;
    *base = module ? module->base : NULL;
    for (size_t low = 0, high = table ? range.size / sizeof *table : 0; low < high;) {
        const FunctionEntry *middle = &table[(low + high) / 2];
        if (ip < *base + middle->start)
            high = (size_t)(middle - table);
        else if (ip >= *base + middle->end)
            low = (size_t)(middle - table) + 1;
        else
            return middle->info & 1 ? (const FunctionEntry *)(*base + middle->info - 1) : middle;
    }
    return NULL;
}

static uint64_t pop(Context *context) { return read_u64((void *)((context->integers[WIN_RSP] += 8) - 8)); }
static const void *after_codes(const UnwindInfo *info) { return info->codes + align_up(info->code_count, 2); }

// The start of the function that a fragment belongs to.
static const uint8_t *function_start(const uint8_t *base, const FunctionEntry *function)
{
    while (((const UnwindInfo *)(base + function->info))->flags & IS_CHAINED)
        function = after_codes((const UnwindInfo *)(base + function->info));
    return base + function->start;
}

static bool leaves_function(const uint8_t *code, const uint8_t *start)
{
    enum {
        RETURN = 0xC3,
        RETURN_POPPING = 0xC2,
        REPEAT = 0xF3,
        JUMP = 0xE9,
        JUMP_SHORT = 0xEB,
        INDIRECT = 0xFF,
        WIDE_PREFIX = 0x48
    };
    if (*code != JUMP && *code != JUMP_SHORT)
        return *code == RETURN || *code == RETURN_POPPING || (*code == REPEAT && code[1] == RETURN) ||
               (*code == INDIRECT && code[1] == 0x25) ||
               ((*code & 0xF8) == WIDE_PREFIX && code[1] == INDIRECT && (code[2] & 0x38) == 0x20);
    const uint8_t *base, *target = *code == JUMP ? code + 5 + (int32_t)read_u32(code + 1) : code + 2 + (int8_t)code[1];
    const FunctionEntry *other = unwind_find_function(target, &base);
    return !other || (target == function_start(base, other) &&
                      (target == start || !((const UnwindInfo *)(base + other->info))->code_count ||
                       ((const UnwindInfo *)(base + other->info))->prologue_size));
}

// The tables do not describe epilogues. Those have a fixed form, so one is recognised and run.
static bool finish_epilogue(const uint8_t *code, const uint8_t *start, Context *context)
{
    enum { ADD_SHORT = 0xC48348, ADD_LONG = 0xC48148, LEA = 0x8D, POP = 0x58, HIGH_PREFIX = 0x41 };
    uint64_t *registers = context->integers, stack = registers[WIN_RSP];
    uint32_t opening = read_u32(code) & 0xFFFFFF;
    bool is_lea = (*code & 0xFE) == 0x48 && code[1] == LEA && (code[2] & 0x38) == 0x20 &&
                  (code[2] >> 6 == 1 || code[2] >> 6 == 2);
    if (opening == ADD_SHORT || opening == ADD_LONG || is_lea) {
        bool is_short = is_lea ? code[2] >> 6 == 1 : opening == ADD_SHORT;
        stack = is_lea ? registers[(code[2] & 7) + (*code & 1) * 8] : stack;
        code += 3 + (is_lea && (code[2] & 7) == WIN_RSP);
        stack += (uint64_t)(is_short ? (int8_t)*code : (int32_t)read_u32(code));
        code += is_short ? 1 : 4;
    }
    const uint8_t *end = code;
    while ((end[*end == HIGH_PREFIX] & 0xF8) == POP)
        end += 1 + (*end == HIGH_PREFIX);
    if (!leaves_function(end, start))
        return false;
    for (registers[WIN_RSP] = stack; code < end; code++) {
        bool is_high = *code == HIGH_PREFIX;
        code += is_high;
        registers[(*code & 7) + is_high * 8] = pop(context);
    }
    context->ip = pop(context);
    return true;
}

// A code may be followed by a near operand, in one slot, or a far one, in two.
static size_t operand_slots(const UnwindCode *code)
{
    return code->operation == SAVE_FAR || code->operation == SAVE_VECTOR_FAR ? 2
           : code->operation == ALLOCATE_LARGE                               ? 1 + (code->operand != 0)
                                               : code->operation == SAVE || code->operation == SAVE_VECTOR;
}

static const UnwindCode *next_code(const UnwindCode *code) { return code + 1 + operand_slots(code); }

// Undoes those that have run, given how far the prologue has got. Returns whether they have given the caller's ip.
static bool undo_codes(const UnwindInfo *info, size_t progress, uint64_t frame, Context *context)
{
    uint64_t *registers = context->integers;
    for (const UnwindCode *code = info->codes; code < info->codes + info->code_count; code = next_code(code)) {
        size_t amount = operand_slots(code) == 2 ? read_u32(code + 1)
                        : operand_slots(code) ? (size_t)read_u16(code + 1) * (code->operation == SAVE_VECTOR ? 16 : 8)
                                              : code->operand * 8u + 8;
        switch (code->offset <= progress ? code->operation : EPILOGUE) {
        case PUSH:
            registers[code->operand] = pop(context);
            break;
        case ALLOCATE_LARGE:
        case ALLOCATE_SMALL:
            registers[WIN_RSP] += amount;
            break;
        case SET_FRAME:
            registers[WIN_RSP] = frame;
            break;
        case SAVE:
        case SAVE_FAR:
            registers[code->operand] = read_u64((void *)(frame + amount));
            break;
        case SAVE_VECTOR:
        case SAVE_VECTOR_FAR:
            memcpy(&context->floats._xmm[code->operand], (void *)(frame + amount), sizeof *context->floats._xmm);
            break;
        case MACHINE_FRAME:
            registers[WIN_RSP] += code->operand * 8u; // an error code
            context->ip = pop(context);
            registers[WIN_RSP] = read_u64((void *)(registers[WIN_RSP] + 16));
            return true;
        }
    }
    return false;
}

static uint64_t frame_base(const UnwindInfo *info, size_t progress, const Context *context)
{
    bool is_set = info->frame_register && (progress >= info->prologue_size || (info->flags & IS_CHAINED));
    for (const UnwindCode *code = info->codes; code < info->codes + info->code_count; code = next_code(code))
        is_set |= code->operation == SET_FRAME && code->offset <= progress;
    return is_set ? context->integers[info->frame_register] - info->frame_offset * 16u : context->integers[WIN_RSP];
}

const void *unwind_frame(uint32_t wanted, const uint8_t *base, const uint8_t *ip, const FunctionEntry *function,
                         Context *context, const void **handler_data, uint64_t *frame)
{
    const UnwindInfo *info = (const UnwindInfo *)(base + function->info);
    size_t progress = (size_t)(ip - base) - function->start;
    bool is_in_body = progress >= info->prologue_size;
    *frame = frame_base(info, progress, context);
    if (is_in_body && (info->code_count || (info->flags & IS_CHAINED)) &&
        finish_epilogue(ip, function_start(base, function), context))
        return NULL;
    bool has_ip = undo_codes(info, progress, *frame, context);
    while (info->flags & IS_CHAINED) {
        info = (const UnwindInfo *)(base + ((const FunctionEntry *)after_codes(info))->info);
        has_ip |= undo_codes(info, SIZE_MAX, *frame, context);
    }
    if (!has_ip)
        context->ip = pop(context);
    if (!is_in_body || !(info->flags & wanted))
        return NULL;
    *handler_data = (const uint32_t *)after_codes(info) + 1;
    return base + read_u32(after_codes(info));
}
