// kernel32, the loader and exceptions. What it prints must be what it prints on Wine.
#include <stdio.h>
#include <windows.h>

#define SHOW(expression) printf("%s = %ld\n", #expression, (long)(INT_PTR)(expression))
#define SHOW_FAILURE(expression) ((void)(expression), SHOW(GetLastError()))

static CRITICAL_SECTION section;
static long total;
static int (*count_in_thread)(void);

static DWORD WINAPI add_up(void *argument)
{
    for (int i = 0; i < 20000; i++) {
        EnterCriticalSection(&section);
        total++;
        LeaveCriticalSection(&section);
    }
    return (DWORD)(UINT_PTR)argument;
}

static DWORD WINAPI spin(void *counter)
{
    for (;;)
        ++*(volatile long *)counter;
    return 0;
}

static DWORD WINAPI abandon(void *mutex) { ExitThread(WaitForSingleObject(mutex, INFINITE)); }
static DWORD WINAPI count_twice(void *unused) { return unused ? 0 : (count_in_thread(), count_in_thread()); }

static DWORD run(LPTHREAD_START_ROUTINE function, void *argument)
{
    DWORD code;
    HANDLE thread = CreateThread(NULL, 0, function, argument, 0, NULL);
    WaitForSingleObject(thread, INFINITE);
    GetExitCodeThread(thread, &code);
    CloseHandle(thread);
    return code;
}

static void use_threads(void)
{
    static volatile long spins;
    HANDLE threads[4], mutex = CreateMutexW(NULL, FALSE, NULL), event = CreateEventA(NULL, FALSE, TRUE, "go");
    InitializeCriticalSection(&section);
    for (int i = 0; i < 4; i++)
        threads[i] = CreateThread(NULL, 0, add_up, NULL, CREATE_SUSPENDED, NULL);
    SHOW(WaitForMultipleObjects(4, threads, FALSE, 10));
    for (int i = 0; i < 4; i++)
        ResumeThread(threads[i]);
    SHOW(WaitForMultipleObjects(4, threads, TRUE, INFINITE));
    SHOW(total);
    SHOW(run(add_up, (void *)5));
    run(abandon, mutex);
    SHOW(WaitForSingleObject(mutex, 0));
    SHOW(WaitForSingleObject(OpenEventW(SYNCHRONIZE, FALSE, L"go"), 0));
    SHOW(WaitForSingleObject(event, 0));
    HANDLE spinner = CreateThread(NULL, 0, spin, (void *)&spins, 0, NULL);
    while (!spins)
        Sleep(1);
    SHOW(SuspendThread(spinner));
    for (long before = -1; before != spins; Sleep(20))
        before = spins;
    SHOW(TerminateThread(spinner, 3));
    SHOW(WaitForSingleObject(spinner, INFINITE));
}

static LONG WINAPI repair(EXCEPTION_POINTERS *pointers)
{
    const EXCEPTION_RECORD *record = pointers->ExceptionRecord;
    printf("exception %lx, %lu parameters, first %d\n", record->ExceptionCode, record->NumberParameters,
           (int)record->ExceptionInformation[0]);
    if (record->ExceptionCode == EXCEPTION_ACCESS_VIOLATION)
        VirtualAlloc((void *)record->ExceptionInformation[1], 1, MEM_COMMIT, PAGE_READWRITE);
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void use_memory(void)
{
    MEMORY_BASIC_INFORMATION region;
    volatile char *pages = VirtualAlloc(NULL, 1 << 20, MEM_RESERVE, PAGE_READWRITE);
    void *handler = AddVectoredExceptionHandler(TRUE, repair);
    pages[5000] = 42;
    RaiseException(0xE0000001, 0, 1, (ULONG_PTR[]){ 77 });
    RemoveVectoredExceptionHandler(handler);
    VirtualQuery((char *)pages + 5000, &region, sizeof region);
    printf("%d %lx %lx %d\n", pages[5000], region.State, region.Protect, (int)region.RegionSize);
    SHOW(VirtualFree((char *)pages, 0, MEM_RELEASE));

    HANDLE heap = HeapCreate(0, 0, 0);
    unsigned char *blocks[64] = { 0 };
    unsigned wrong = 0;
    for (unsigned i = 0, seed = 1; i < 4000; i++) {
        unsigned index = (seed = seed * 69069 + 1) >> 26, size = 1 + (seed >> 4) % (2u << seed % 21),
                 old = blocks[index] ? HeapSize(heap, 0, blocks[index]) : 0;
        blocks[index] =
            old ? HeapReAlloc(heap, HEAP_ZERO_MEMORY, blocks[index], size) : HeapAlloc(heap, HEAP_ZERO_MEMORY, size);
        wrong += blocks[index][size - 1] != (size <= old ? index + 1 : 0) || blocks[index][0] != (old ? index + 1 : 0);
        memset(blocks[index], (int)index + 1, size);
    }
    SHOW(wrong);
    SHOW(HeapDestroy(heap));
}

static void use_files(void)
{
    char text[MAX_PATH], *name;
    DWORD count;
    SHOW_FAILURE(CreateFileA("absent", GENERIC_READ, 0, NULL, OPEN_EXISTING, 0, NULL));
    SHOW_FAILURE(CreateFileA("absent\\file", GENERIC_READ, 0, NULL, OPEN_EXISTING, 0, NULL));
    HANDLE file = CreateFileW(L"D\u00e4ta.bin", GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_NEW, 0, NULL);
    WriteFile(file, "abcdef", 6, &count, NULL);
    SHOW_FAILURE(CreateFileW(L"D\u00c4TA.BIN", GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL));
    SHOW(GetFileSize(file, NULL));
    SHOW(ReadFile(file, text, 4, &count, &(OVERLAPPED){ .Offset = 4 }) + count);
    HANDLE mapping = CreateFileMappingA(file, NULL, PAGE_READWRITE, 0, 0, NULL);
    char *view = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0);
    SHOW(view[2]);
    SHOW(UnmapViewOfFile(view) && CloseHandle(mapping) && CloseHandle(file));
    SHOW(MoveFileW(L"d\u00e4ta.bin", L"one") && CopyFileA("one", "two", TRUE));
    SHOW_FAILURE(MoveFileA("one", "TWO"));
    WIN32_FIND_DATAA found;
    FindClose(FindFirstFileA("t?o.*", &found));
    printf("%s %lu\n", found.cFileName, found.nFileSizeLow);
    SHOW(DeleteFileA("one") && DeleteFileA("two"));
    GetFullPathNameA("Z:/a/./b/../c.txt", sizeof text, text, &name);
    printf("%s %s\n", text, name);
}

static void use_text(void)
{
    WCHAR wide[8];
    char text[64];
    SHOW(MultiByteToWideChar(1251, 0, "\xC6", 1, wide, 8) + wide[0]);
    SHOW(WideCharToMultiByte(CP_UTF8, 0, L"\u20ac", -1, text, sizeof text, NULL, NULL));
    SHOW(WideCharToMultiByte(1252, 0, L"\u20ac\u4e00", 2, text, sizeof text, NULL, NULL) + text[0] + text[1]);
    SHOW_FAILURE(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, "\xFF", 1, wide, 8));
    SHOW(lstrcmpW(L"apple", L"Banana") + 10 * lstrcmpW(L"\u00e9a", L"eb") + 100 * lstrcmpiA("A", "a"));
    SetEnvironmentVariableW(L"Fruit", L"fig");
    SHOW(ExpandEnvironmentStringsA("%FRUIT% %none%", text, sizeof text));
    puts(text);
    FormatMessageA(FORMAT_MESSAGE_FROM_STRING | FORMAT_MESSAGE_ARGUMENT_ARRAY, "%2!04d! %1", 0, 0, text, sizeof text,
                   (va_list *)(DWORD_PTR[]){ (DWORD_PTR) "x", 5 });
    puts(text);
    puts(strchr(GetCommandLineA(), '<'));
}

static void use_library(void)
{
    char text[32];
    SHOW_FAILURE(LoadLibraryA("absent"));
    HMODULE library = LoadLibraryW(L"Library");
    count_in_thread = (void *)GetProcAddress(library, MAKEINTRESOURCEA(7));
    SHOW(count_in_thread());
    SHOW(run(count_twice, NULL));
    SHOW(count_in_thread());
    SHOW((void *)GetProcAddress(library, "forwarded") ==
         (void *)GetProcAddress(GetModuleHandleA("kernel32"), "GetTickCount"));
    SHOW_FAILURE(GetProcAddress(library, "absent"));
    LoadStringA(library, 17, text, sizeof text);
    HRSRC resource = FindResourceA(library, "blob", RT_RCDATA);
    printf("%s %.*s\n", text, (int)SizeofResource(library, resource),
           (char *)LockResource(LoadResource(library, resource)));
    SHOW(FreeLibrary(library));
    SHOW(GetModuleHandleA("library.dll"));
    LoadLibraryA("library.dll"); // for the end of the process to detach
}

int main(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    use_memory();
    use_files();
    use_text();
    use_threads();
    use_library();
    return 0;
}
