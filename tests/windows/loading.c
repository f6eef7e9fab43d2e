// Corners of the file format and of unwinding. The test also changes its section table, as other linkers would have it.
#include <setjmp.h>
#include <stdio.h>
#include <windows.h>

int measureA(const char *text); // delay-loaded

__attribute__((section(".short"))) volatile char cut_short[64] = "to beyond the virtual size";
__attribute__((section(".blank"))) volatile char blank[64] = "zeroed by having no place in the file";

#ifdef _WIN64
jmp_buf place;

// As the longjmp of a C runtime that is linked in.
void jump_back(void)
{
    CONTEXT context;
    const _JUMP_BUFFER *buffer = (const _JUMP_BUFFER *)place;
    EXCEPTION_RECORD record = { .ExceptionCode = STATUS_LONGJUMP,
                                .NumberParameters = 1,
                                .ExceptionInformation = { (ULONG_PTR)buffer } };
    RtlUnwindEx((void *)buffer->Frame, (void *)buffer->Rip, &record, (void *)1, &context, NULL);
}

// rbx is 1 at the setjmp, and 2 at the jump.
int rbx_after_jump(void);
__asm__(".text; .seh_proc rbx_after_jump; rbx_after_jump: push %rbx; .seh_pushreg %rbx;"
        "sub $32, %rsp; .seh_stackalloc 32; .seh_endprologue;"
        "mov $1, %ebx; lea place(%rip), %rcx; mov %rsp, %rdx; call *__imp__setjmp(%rip); test %eax, %eax; jnz 1f;"
        "mov $2, %ebx; call jump_back; 1: mov %ebx, %eax; add $32, %rsp; pop %rbx; ret; .seh_endproc");

// It faults in its prologue, where the size of its frame looks like the code that sets a frame register.
int fault_in_prologue(void);
__asm__(".text; .seh_proc fault_in_prologue; fault_in_prologue: push %rbp; .seh_pushreg %rbp;"
        "sub $0x1800, %rsp; .seh_stackalloc 0x1800; ud2; mov %rsp, %rbp; .seh_setframe %rbp, 0; .seh_endprologue;"
        "add $0x1800, %rsp; pop %rbp; ret; .seh_endproc");

static LONG WINAPI find_frame(EXCEPTION_POINTERS *pointers)
{
    CONTEXT context = *pointers->ContextRecord;
    DWORD64 base, frame;
    void *data;
    RUNTIME_FUNCTION *function = RtlLookupFunctionEntry(context.Rip, &base, NULL);
    RtlVirtualUnwind(0, base, context.Rip, function, &context, &data, &frame, NULL);
    printf("frame is stack: %d\n", frame == pointers->ContextRecord->Rsp);
    pointers->ContextRecord->Rip += 2;
    return EXCEPTION_CONTINUE_EXECUTION;
}
#endif

int main(void)
{
    printf("%s|%s\n", (const char *)cut_short, (const char *)blank);
    printf("loaded: %d\n", GetModuleHandleA("library") != NULL);
    printf("%d\n", measureA("delayed"));
    printf("forwarded: %d\n", GetProcAddress(GetModuleHandleA("library"), "forwarded_in_full") != NULL);
#ifdef _WIN64
    AddVectoredExceptionHandler(TRUE, find_frame);
    fault_in_prologue();
    printf("rbx: %d\n", rbx_after_jump());
#else
    printf("frame is stack: 1\nrbx: 1\n");
#endif
    return 0;
}
