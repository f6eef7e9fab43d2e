// A DLL, with thread-local data laid out as Microsoft's compiler does it, and functions for managed code to call.
#include <stdio.h>
#include <windows.h>

extern ULONG _tls_index;
extern char _tls_start;
__attribute__((section(".tls$B"), used)) static int first_count = 100;

int count_in_thread(void)
{
    char *block = ((char ***)NtCurrentTeb())[11][_tls_index];
    return ++*(int *)(block + ((char *)&first_count - &_tls_start));
}

static void report(const char *who, DWORD reason, const void *is_with_process)
{
    if (!getenv("QUIET"))
        printf("%s %lu %d\n", who, reason, is_with_process != NULL);
}

static void NTAPI on_tls(void *module, DWORD reason, void *reserved)
{
    report(module ? "TLS" : reserved, reason, NULL);
}
__attribute__((section(".CRT$XLB"), used)) static const PIMAGE_TLS_CALLBACK tls_callback = on_tls;
BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved)
{
    return report("DllMain", reason, reserved), module && !getenv("REFUSE");
}

typedef struct {
    float x, y;
} Small;

typedef struct {
    double real;
    int whole;
} Middle;

typedef struct {
    long long a, b, c;
} Large;

typedef Large (*Mixer)(int, double, Small, Middle, float, Large, int, double);

Large mix(int a, double b, Small c, Middle d, float e, Large f, int g, double h)
{
    return (Large){ a + g + d.whole, (long long)(b + c.x + c.y + d.real + e + h), f.a + f.c };
}
Large call_mixer(Mixer mixer) { return mixer(1, 2, (Small){ 3, 4 }, (Middle){ 5, 6 }, 7, (Large){ 8, 9, 10 }, 11, 12); }
Mixer get_mixer(void) { return mix; }
Small swap(Small value) { return (Small){ value.y, value.x }; }
Middle halve(Middle value) { return (Middle){ value.real / 2, value.whole / 2 }; }
double apply(double (*function)(double), double value) { return function(value); }
int measureA(const char *text) { return lstrlenA(text); }
int measureW(const WCHAR *text) { return -lstrlenW(text); }

DWORD call_on_new_thread(LPTHREAD_START_ROUTINE function, void *argument)
{
    DWORD code;
    HANDLE thread = CreateThread(NULL, 0, function, argument, 0, NULL);
    WaitForSingleObject(thread, INFINITE);
    return GetExitCodeThread(thread, &code), code;
}
