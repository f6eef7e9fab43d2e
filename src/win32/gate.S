// Transitions between the guest and C. gs always points at the WinThread, whose `gate` is NULL while the guest runs.
// A 32-bit guest wants its TEB at fs, where the C library has its own block, so the base of fs changes at each crossing.
#include "vm/entry.inc"
#include "vm/guest_code.h"
#include "win32/gate_offsets.h"

        .intel_syntax noprefix
        .text

.macro  label name
        .globl \name
        .hidden \name
\name:
.endm

.macro  use_host_fs scratch
        mov \scratch, gs:[WIN_THREAD_HOST_FS]
        wrfsbase \scratch
.endm

.macro  use_guest_fs scratch
        mov \scratch, gs:[TEB_SELF_32]
        wrfsbase \scratch
.endm

// Leaves rsp at a new Gate, and rbp where rsp was.
.macro  open_gate
        mov r11, rsp
        sub rsp, GATE_SIZE
        and rsp, -16
        position = GATE_SAVED
        .irp r, rbx, rbp, rsi, rdi, r12, r13, r14, r15
        mov [rsp + position], \r
        position = position + 8
        .endr
        mov rbp, r11
.endm

.macro  dispatch function
        mov rdi, rsp
        mov esi, eax
        call \function
        mov r11, rbp
        mov rbp, [rsp + GATE_SAVED + 8]
        mov rsi, [rsp + GATE_SAVED + 16]
        mov rdi, [rsp + GATE_SAVED + 24]
.endm

.macro  cross_64 function
        position = 8
        .irp r, rcx, rdx, r8, r9 // the caller has left room, so all the arguments are now one array
        mov [rsp + position], \r
        position = position + 8
        .endr
        open_gate
        mov [rsp + GATE_STACK], rbp
        .irp n, 0, 1, 2, 3
        movq [rsp + GATE_REALS + \n * 8], xmm\n
        .endr
        .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        movaps [rsp + (\n - 6) * 16], xmm\n
        .endr
        dispatch \function
        .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        movaps xmm\n, [rsp + (\n - 6) * 16]
        .endr
        mov rsp, r11
        ret
.endm

// In place of stub_callback, once there is Windows code.
entry gate_callback
        lea r11, [rip + guest_return_64]
        cmp r11, [rsp]
        je 1f
        mov r11d, [rsp + 4]
        sub r11d, GUEST_CODE_START >> 32
        cmp r11d, (GUEST_CODE_END - GUEST_CODE_START) >> 32
        jae stub_callback
1:      mov eax, r10d
        cross_64 gate_dispatch_callback

// A thunk arrives at either gate with its index in eax.
entry gate_64
        cross_64 gate_dispatch

entry gate_32
        mov esp, esp
        open_gate
        lea rcx, [rbp + 8] // past the far return address
        mov [rsp + GATE_STACK], rcx
        use_host_fs rcx
        dispatch gate_dispatch
        cmp byte ptr [rsp + GATE_RETURNS_REAL], 0
        je 1f
        movq [rsp], xmm0
        fld qword ptr [rsp]
1:      mov rdx, rax
        shr rdx, 32
        use_guest_fs ecx
        mov rsp, r11
        .byte 0xCB // a 32-bit far return, which gcc and clang spell differently

entry guest_call_64
        push rbp
        mov rbp, rsp
        push qword ptr gs:[WIN_THREAD_GATE]
        mov qword ptr gs:[WIN_THREAD_GATE], 0
        lea rax, [rdx * 8 + 32]
        sub rsp, rax
        and rsp, -16
        jmp 2f
1:      mov rax, [rsi + rdx * 8]
        mov [rsp + rdx * 8], rax
2:      dec rdx
        jns 1b
        position = 0
        .irp r, rcx, rdx, r8, r9
        mov \r, [rsp + position]
        position = position + 8
        .endr
        .irp n, 0, 1, 2, 3
        movq xmm\n, [rsp + \n * 8]
        .endr
        call rdi
label guest_return_64
        mov rcx, [rbp - 8]
        mov gs:[WIN_THREAD_GATE], rcx
        leave
        ret

// Only ebp is trusted to survive.
entry guest_call_32
        push rbp
        mov rbp, rsp
        .irp r, rbx, r12, r13, r14, r15
        push \r
        .endr
        push qword ptr gs:[WIN_THREAD_GATE]
        mov qword ptr gs:[WIN_THREAD_GATE], 0
        lea rax, [rdx * 4]
        sub rsp, rax
        and rsp, -16
        jmp 2f
1:      mov eax, [rsi + rdx * 8]
        mov [rsp + rdx * 4], eax
2:      dec rdx
        jns 1b
        mov eax, edi
        use_guest_fs edx
        mov ecx, ecx
        push CODE_SEGMENT_32
        push rcx
        retfq
label guest_return_32
        mov ebp, ebp
        lea rsp, [rbp - 48]
        use_host_fs rcx
        pop qword ptr gs:[WIN_THREAD_GATE]
        .irp r, r15, r14, r13, r12, rbx, rbp
        pop \r
        .endr
        ret

entry guest_resume_in
        fxrstor64 [rdi + CONTEXT_FLOATS]
        mov esi, esi
        push DATA_SEGMENT
        push [rdi + CONTEXT_INTEGERS + 4 * 8]
        mov eax, [rdi + CONTEXT_FLAGS_REGISTER]
        push rax
        push rsi
        push [rdi + CONTEXT_IP]
        mov qword ptr gs:[WIN_THREAD_GATE], 0
        cmp esi, CODE_SEGMENT_32
        jne 1f
        use_guest_fs eax
1:      position = CONTEXT_INTEGERS
        .irp r, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        .ifnc \r, rsp
        .ifnc \r, rdi
        mov \r, [rdi + position]
        .endif
        .endif
        position = position + 8
        .endr
        mov rdi, [rdi + CONTEXT_INTEGERS + 7 * 8]
        iretq

        .section .note.GNU-stack, "", @progbits
