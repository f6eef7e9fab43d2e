// The C runtime. What it prints must be what it prints on Wine.
#define __USE_MINGW_ANSI_STDIO 0
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static jmp_buf way_back;
static volatile double half = 0.5;

static void say_goodbye(void) { puts("goodbye"); }
static void on_signal(int number) { printf("signal %d\n", number); }

static int compare(const void *a, const void *b)
{
    if (*(const int *)a < 0)
        longjmp(way_back, 7);
    return *(const int *)a - *(const int *)b;
}

static void format(void)
{
    char text[8] = "", word[8];
    long small;
    long long big;
    double real;
    printf("[%5d|%-5d|%05d|%+d|%x|%#o|%lu|%I64d|%hd|%c|%%]\n", 1, 2, -3, 4, 255, 8, ~0UL, -(1LL << 40), (short)-1, 'c');
    printf("[%.2f|%e|%g|%g|%012.3E|%*.*s|%-4s|%S|%ls]\n", 2.345, 12345.678, 1e20, 0.25, -1.5, 5, 2, "abc", "x", L"wide",
           L"too");
    printf("%d %.8s %f\n", _snprintf(text, sizeof text, "%s", "much too long"), text, INFINITY);
    int count = sscanf(" -12, 1099511627776 2.5 abc9", "%ld ,%I64d %lf %7[a-z]", &small, &big, &real, word);
    printf("%d %ld %I64d %g %s %d\n", count, small, big, real, word, sscanf("", "%ld", &small));
    small = strtol("99999999999", NULL, 10);
    printf("%ld %d %s %d\n", small, errno == ERANGE, _itoa(-255, (char[40]){ 0 }, 16), rand());
    printf("%.4f %.4f %.1f %.4f\n", sin(half), pow(half, 3), ldexp(half, 4), atan2(half, 1));
    strftime(text, sizeof text, "%#d %b", gmtime(&(time_t){ 1000000000 }));
    puts(text);
}

static void use_files(void)
{
    char line[16];
    struct _stat status;
    FILE *file = fopen("Notes.txt", "w");
    fputs("one\ntwo\n", file);
    fclose(file);
    _stat("NOTES.TXT", &status);
    file = fopen(".\\notes.txt", "r");
    fgets(line, sizeof line, file);
    printf("%d %d %ld ", (int)status.st_size, (int)strlen(line), ftell(file));
    printf("%d ", (int)fread(line, 1, sizeof line, file));
    printf("%d\n", feof(file) != 0);
    fclose(file);
    int descriptor = _open("Notes.txt", O_RDONLY | O_BINARY);
    printf("%d\n", _read(descriptor, line, sizeof line));
    _close(descriptor);
    remove("notes.txt");
    file = fopen("Notes.txt", "r");
    printf("%d %s\n", !file, strerror(errno));
}

int main(int count, char **arguments)
{
    atexit(say_goodbye);
    for (int i = 1; i < count; i++)
        printf("<%s>", arguments[i]);
    _putenv("Colour=green");
    puts(getenv("COLOUR"));
    format();
    use_files();
    int numbers[] = { 3, 1, 2 }, negatives[] = { -1, -1 };
    qsort(numbers, 3, sizeof *numbers, compare);
    printf("%d %d\n", numbers[0], (int)((int *)bsearch(&(int){ 3 }, numbers, 3, sizeof *numbers, compare) - numbers));
    if (!setjmp(way_back))
        qsort(negatives, 2, sizeof *negatives, compare);
    else
        puts("jumped");
    signal(SIGTERM, on_signal);
    raise(SIGTERM);
    return 9;
}
