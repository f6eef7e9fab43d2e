// The native side of Marshalling.cs. It says what it has been given, and changes it.
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uchar.h>

typedef struct {
    int32_t is_on;
    float weight;
} Flag;

typedef struct {
    const char *name;
    double score;
} Entry;

typedef struct {
    char initial;
    uint8_t is_small;
    char code[4];
    int16_t numbers[3];
    Entry entry;
    char16_t *wide;
    int (*twice)(int);
    double date;
    Flag flags[2];
} Record;

static char said[512];
const char *heard(void) { return strdup(said); }
#define SAY(...) snprintf(said, sizeof said, __VA_ARGS__)

Flag flip(Flag flag) { return (Flag){ !flag.is_on, flag.weight * 2 }; }
Entry rename_entry(Entry entry)
{
    return SAY("%s %g", entry.name, entry.score), (Entry){ strdup("other"), entry.score + 1 };
}
void read_record(Record r)
{
    SAY("%c %d %s %d %s %c %d %.2f %d", r.initial, r.is_small, r.code, r.numbers[2], r.entry.name, (char)r.wide[1],
        r.twice(4), r.date, r.flags[1].is_on);
}

void change_record(Record *record)
{
    read_record(*record);
    free((void *)record->entry.name);
    record->entry.name = strdup("changed");
    record->numbers[0] = -1;
    record->date += 1.5;
    memcpy(record->code, "xy", sizeof "xy");
}

void score(Entry *entries, int count)
{
    for (int i = 0; entries && i < count; i++)
        entries[i].score = (double)strlen(entries[i].name);
}

void negate(int32_t *flags, int count)
{
    for (int i = 0; i < count; i++)
        flags[i] = !flags[i];
}

void join(const char **words, int count) { SAY("%s+%s", words[0], words[count - 1] ?: "null"); }
void measure(const char16_t *text) { SAY("%u", ((const uint32_t *)text)[-1]); }
void first_word(const uint32_t *words) { SAY("%x", *words); }
intptr_t same(intptr_t value) { return value; }
int32_t divide(int a, int b, int *quotient) { return b ? (*quotient = a / b, 0) : (int32_t)0x80070057; }

void replace(char **text)
{
    SAY("%s", *text ?: "null");
    free(*text);
    *text = strdup("né");
}

void make_words(char ***words, int *count)
{
    *words = calloc(*count = 2, sizeof **words);
    (*words)[1] = strdup("second");
}

void call_back(Entry (*callback)(Flag, Entry *, int *, int, char **))
{
    int numbers[] = { 1, 2, 3 };
    char *text = NULL;
    Entry entry = { NULL, 1 }, result = callback((Flag){ 7, 0.5F }, &entry, numbers, 3, &text);
    SAY("%s %s %d %s", result.name, entry.name, numbers[2], text);
    free((void *)result.name), free((void *)entry.name), free(text);
}

// Says how many registers of each kind the arguments before two marks have taken.
void count_registers(long a, long b, long c, double x, double y, double z)
{
    SAY("%d integer, %d vector",
        a == 77   ? 0
        : b == 77 ? 1
        : c == 77 ? 2
                  : -1,
        x == 77   ? 0
        : y == 77 ? 1
        : z == 77 ? 2
                  : -1);
}

void dump(const uint8_t *bytes, int count)
{
    SAY("%s", bytes ? "" : "null");
    for (size_t i = 0; bytes && i < (size_t)count; i++)
        snprintf(said + 2 * i, sizeof said - 2 * i, "%02x", bytes[i]);
}

void dump_indirect(const uint8_t **bytes, int count) { dump(*bytes, count); }
void overwrite(uint8_t *bytes, int count, const uint8_t *others)
{
    dump(bytes, count), memcpy(bytes, others, (size_t)count);
}
void say_number(int value) { SAY("%x", value); }
void during(void (*action)(void)) { action(); }

// The text is in a mapping of its own, so that it shows whether the callback has freed it.
void lend_text(void (*callback)(char **))
{
    enum { SIZE = 128 << 20 };
    char *text = memcpy(malloc(SIZE), "lent", sizeof "lent");
    callback(&text);
    SAY("%s, %s", text ?: "null", mallinfo2().hblkhd < SIZE ? "freed" : "kept");
}

void lend_words(void (*callback)(char ***))
{
    enum { SIZE = 128 << 20 };
    char **words = calloc(2, sizeof *words);
    words[1] = memcpy(malloc(SIZE), "lent", sizeof "lent");
    callback(&words);
    SAY("%s, %s", words[0], mallinfo2().hblkhd < SIZE ? "freed" : "kept");
}

void *copy_of(const void *bytes, int count) { return memcpy(malloc((size_t)count), bytes, (size_t)count); }
