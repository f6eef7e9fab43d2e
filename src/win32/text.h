// Strings of either width, as the current call has it.
#pragma once
#include "win32/windows.h"

static inline uint32_t unit_at(const void *text, size_t index, size_t unit)
{
    return unit == 1 ? ((const uint8_t *)text)[index] : ((const char16_t *)text)[index];
}
static inline void unit_set(void *text, size_t index, size_t unit, uint32_t value)
{
    memcpy((uint8_t *)text + index * unit, &value, unit);
}
// The count, or if that is negative the length up to the terminator.
size_t call_length(const void *text, int64_t count);
// One unit for each, so bytes beyond ASCII are left alone.
void call_change_case(void *text, size_t count, bool to_upper);
// CT_CTYPE1's bits, which are the C runtime's too.
uint32_t character_class(uint32_t character);
