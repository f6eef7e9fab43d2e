// __try, __except and __finally, with the tables that Microsoft's compiler writes for x64.
#include <stdio.h>
#include <windows.h>

void clean_up(BOOL is_abnormal) { printf("finally %d\n", is_abnormal); }
LONG filter(EXCEPTION_POINTERS *pointers)
{
    return printf("filter %lx\n", pointers->ExceptionRecord->ExceptionCode) > 0;
}

// __try { __try { body(); } __finally { clean_up(); } } __except (filter()) { return GetExceptionCode(); } return 0;
DWORD guard(void (*body)(void));
__asm__(".text; .seh_proc guard; guard: sub $40, %rsp; .seh_stackalloc 40; .seh_endprologue;"
        "1: call *%rcx; nop; 2: xor %eax, %eax; 3: add $40, %rsp; ret;"
        ".seh_handler __C_specific_handler, @except, @unwind; .seh_handlerdata;"
        ".long 2; .rva 1b, 2b, clean_up; .long 0; .rva 1b, 2b, filter, 3b; .text; .seh_endproc");

static volatile int zero;
static char *volatile nowhere;

static int compare(const void *a, const void *b) { return (int)((const char *)a - (const char *)b) / zero; }
static void divide_in_callback(void) { qsort((char[]){ 1, 2 }, 2, 1, compare); }
static void fault_in_system(void) { zero = (int)strlen(nowhere); }
static void break_in(void) { __debugbreak(); }

static void overflow(void)
{
    volatile char room[256] = { 0 };
    if (!room[zero])
        overflow();
    zero = room[0];
}

int main(void)
{
    void (*const bodies[])(void) = { divide_in_callback, fault_in_system, break_in, overflow };
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int i = 0; i < 4; i++)
        printf("caught %lx\n", guard(bodies[i]));
    return 0;
}
