// What every unit test needs.
#pragma once
#include "base/base.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// The same sequence on every run.
static inline uint64_t next_random(void)
{
    static uint64_t state = 0x9E3779B97F4A7C15;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

#define TEST(name) static void name(UNUSED void **state)
