// The cost of calls that Windows programs make often.
#include <stdio.h>
#include <windows.h>

static CRITICAL_SECTION section;
static HANDLE event;
static char text[1000], copy[1000];

static LONG WINAPI carry_on(EXCEPTION_POINTERS *pointers) { return pointers ? EXCEPTION_CONTINUE_EXECUTION : 0; }
static DWORD WINAPI do_nothing(void *argument) { return argument != NULL; }

static void read_slot(void) { TlsGetValue(1); }
static void lock(void) { EnterCriticalSection(&section), LeaveCriticalSection(&section); }
static void allocate(void) { free(malloc(100)); }
static void copy_text(void) { strcpy(copy, text); }
static void signal_and_wait(void) { SetEvent(event), WaitForSingleObject(event, INFINITE); }
static void raise_exception(void) { RaiseException(1, 0, 0, NULL); }
static void open_file(void)
{
    CloseHandle(CreateFileA(__argv[0], GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL));
}

static void run_thread(void)
{
    HANDLE thread = CreateThread(NULL, 0, do_nothing, NULL, 0, NULL);
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

static void measure(const char *name, void (*body)(void), int count)
{
    LARGE_INTEGER start, end, frequency;
    QueryPerformanceFrequency(&frequency);
    QueryPerformanceCounter(&start);
    for (int i = 0; i < count; i++)
        body();
    QueryPerformanceCounter(&end);
    printf("%s, ns=%f\n", name, (double)(end.QuadPart - start.QuadPart) * 1e9 / (double)frequency.QuadPart / count);
}

int main(void)
{
    InitializeCriticalSection(&section);
    AddVectoredExceptionHandler(TRUE, carry_on);
    event = CreateEventA(NULL, FALSE, FALSE, NULL);
    memset(text, 'a', sizeof text - 1);
    measure("TlsGetValue", read_slot, 2000000);
    measure("critical section", lock, 1000000);
    measure("malloc and free", allocate, 1000000);
    measure("strcpy of 1,000 bytes", copy_text, 200000);
    measure("set an event and wait", signal_and_wait, 10000);
    measure("raise an exception", raise_exception, 10000);
    measure("open and close a file", open_file, 2000);
    measure("run a thread", run_thread, 200);
    return 0;
}
