// Math and MathF, which are the C library's.
#include "corelib/icall.h"
#include <math.h>

#define BOTH(name, function) ICALL("Math", name, function), ICALL("MathF", name, function##f)

const Icall math_icalls[] = {
    BOTH("Acos", acos),     BOTH("Acosh", acosh), BOTH("Asin", asin), BOTH("Asinh", asinh), BOTH("Atan", atan),
    BOTH("Atanh", atanh),   BOTH("Atan2", atan2), BOTH("Cbrt", cbrt), BOTH("Cos", cos),     BOTH("Cosh", cosh),
    BOTH("Exp", exp),       BOTH("Log", log),     BOTH("Log2", log2), BOTH("Log10", log10), BOTH("Pow", pow),
    BOTH("Sin", sin),       BOTH("Sinh", sinh),   BOTH("Tan", tan),   BOTH("Tanh", tanh),   BOTH("ModF", modf),
    BOTH("SinCos", sincos), END_OF_ROWS,
};
