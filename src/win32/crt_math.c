// The C runtime's mathematics, which is the C library's.
#include "win32/crt.h"
#include <fenv.h>
#include <math.h>

static int32_t is_finite(double value) { return isfinite(value); }
static int32_t is_not_a_number(double value) { return !!isnan(value); }
static void reset(void) { fesetenv(FE_DFL_ENV); }

// Old compilers call this with the value on the x87 stack.
static int64_t truncate_top(void)
{
    int64_t value;
    __asm__ volatile("fisttpq %0" : "=m"(value));
    return value;
}

// Microsoft's bits are those of no register: the masks are in another order, and so are the precisions.
static uint32_t control(uint32_t wanted, uint32_t changed)
{
    enum { ROUNDING_SHIFT = 8, PRECISION_SHIFT = 16, X87_PRECISION_SHIFT = 8, X87_ROUNDING_SHIFT = 10, MASK_COUNT = 6 };
    static const uint32_t masks[MASK_COUNT] = { 0x10, 0x80000, 0x08, 0x04, 0x02, 0x01 };
    static const uint8_t from_x87[] = { 2, 2, 1, 0 }, to_x87[] = { 3, 2, 0, 0 };
    fenv_t state;
    fegetenv(&state);
    uint32_t word = state.__control_word, bits = (word >> X87_ROUNDING_SHIFT & 3) << ROUNDING_SHIFT |
                                                 from_x87[word >> X87_PRECISION_SHIFT & 3] << PRECISION_SHIFT;
    for (int i = 0; i < MASK_COUNT; i++)
        bits |= word >> i & 1 ? masks[i] : 0;
    bits = (bits & ~changed) | (wanted & changed);
    word = (bits >> ROUNDING_SHIFT & 3) << X87_ROUNDING_SHIFT | to_x87[bits >> PRECISION_SHIFT & 3]
                                                                    << X87_PRECISION_SHIFT;
    for (int i = 0; i < MASK_COUNT; i++)
        word |= !!(bits & masks[i]) << i;
    state.__control_word = (uint16_t)word;
    state.__mxcsr = (state.__mxcsr & 0x807F) | (word & 0x3F) << 7 | (word >> X87_ROUNDING_SHIFT) << 13;
    return fesetenv(&state), bits;
}

#define UNARY(name) LIBC(name, "dd", name), LIBC(name "f", "ff", name "f")
#define BINARY(name) LIBC(name, "ddd", name), LIBC(name "f", "fff", name "f")

const Api crt_math_apis[] = {
    UNARY("sin"),
    UNARY("cos"),
    UNARY("tan"),
    UNARY("asin"),
    UNARY("acos"),
    UNARY("atan"),
    UNARY("sinh"),
    UNARY("cosh"),
    UNARY("tanh"),
    UNARY("asinh"),
    UNARY("acosh"),
    UNARY("atanh"),
    UNARY("exp"),
    UNARY("exp2"),
    UNARY("expm1"),
    UNARY("log"),
    UNARY("log2"),
    UNARY("log10"),
    UNARY("log1p"),
    UNARY("sqrt"),
    UNARY("cbrt"),
    UNARY("ceil"),
    UNARY("floor"),
    UNARY("round"),
    UNARY("trunc"),
    UNARY("rint"),
    UNARY("fabs"),
    BINARY("pow"),
    BINARY("atan2"),
    BINARY("fmod"),
    BINARY("hypot"),
    BINARY("fmin"),
    BINARY("fmax"),
    BINARY("copysign"),
    BINARY("nextafter"),
    LIBC("_hypot", "ddd", "hypot"),
    LIBC("_copysign", "ddd", "copysign"),
    LIBC("ldexp", "ddi", "ldexp"),
    LIBC("frexp", "ddp", "frexp"),
    LIBC("modf", "ddp", "modf"),
    API("_finite", "id", is_finite),
    API("_isnan", "id", is_not_a_number),
    API("_fpreset", "v", reset),
    API("_ftol", "q", truncate_top),
    API("_controlfp", "iii", control),
    API("_control87", "iii", control),
    END_OF_APIS,
};
