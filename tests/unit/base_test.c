#include "base/table.h"
#include "base/text.h"
#include "unit.h"

static bool contains(const Table *table, uint32_t hash, const void *item)
{
    TableProbe probe = table_probe(table, hash);
    for (void *candidate; (candidate = table_next(&probe));)
        if (candidate == item)
            return true;
    return false;
}

TEST(table_agrees_with_an_array)
{
    enum { ITEMS = 300, HASHES = 37 }; // few hashes, so that runs are long and wrap around
    bool present[ITEMS] = { false };
    Table table = { 0 };
    for (int step = 0; step < 20000; step++) {
        uint32_t index = next_random() % ITEMS, hash = index % HASHES * 14;
        assert_int_equal(present[index], contains(&table, hash, &present[index]));
        if ((present[index] = !present[index]))
            table_add(&table, NULL, hash, &present[index]);
        else
            table_remove(&table, hash, &present[index]);
    }
    free(table.entries);
}

TEST(arena_memory_is_zero_and_distinct)
{
    Arena arena = { 0 };
    for (int i = 0; i < 500; i++) {
        size_t size = next_random() % (i % 50 ? 200 : 400000);
        uint8_t *memory = arena_alloc(&arena, size), any = 0;
        for (size_t at = 0; at < size; at++)
            any |= memory[at];
        assert_int_equal(0, any);
        memset(memory, 0xFF, size);
    }
    arena_release(&arena);
}

TEST(text_survives_utf16_and_replaces_what_is_ill_formed)
{
    static const char sample[] = "a\xC3\xA9\xF0\x9F\x99\x82\xFFz";
    static const char16_t expected[] = u"a\u00E9\U0001F642\uFFFDz";
    char16_t units[sizeof sample];
    assert_int_equal(COUNT_OF(expected), utf8_to_utf16(sample, sizeof sample, units));
    assert_memory_equal(expected, units, sizeof expected);
    SCOPED_TEXT(text);
    text_add_utf16(&text, units, 3); // ends in half a surrogate pair
    assert_string_equal("a\xC3\xA9\xEF\xBF\xBD", text.chars);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(table_agrees_with_an_array),
                                        cmocka_unit_test(arena_memory_is_zero_and_distinct),
                                        cmocka_unit_test(text_survives_utf16_and_replaces_what_is_ill_formed) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
