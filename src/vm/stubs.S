// Transitions between generated code and C.
//
// Managed methods use LLVM's tailcc: System V registers, and the callee pops its stack arguments plus padding, which
// is 8 bytes when there are none. r10, r11, xmm14 and xmm15 are never allocated, so stubs are free to use them.
#include "vm/context_offsets.h"
#include "vm/entry.inc"

        .intel_syntax noprefix
        .text

// Leaves in a register the displacement of the thread's context from fs.
.macro  find_context r
        mov \r, qword ptr [rip + thread_context@gottpoff]
.endm

// Opens a frame that stub_boundary_exit can close, and records it in the Boundary that rdx points at.
.macro  open_boundary
        push rbp
        mov rbp, rsp
        .irp r, rbx, r12, r13, r14, r15
        push \r
        .endr
        sub rsp, 24
        mov [rdx], rbp
.endm

entry stub_call_managed
        open_boundary
        mov r11, rdi
        mov r10, rsi
        position = 0
        .irp r, rdi, rsi, rdx, rcx, r8, r9
        mov \r, [r10 + position]
        position = position + 8
        .endr
        call r11
entry stub_boundary_exit
        lea rsp, [rbp - 40]
        .irp r, r15, r14, r13, r12, rbx
        pop \r
        .endr
        pop rbp
        ret

// The offsets in a NativeCall.
        RESULT_VECTORS = 16
        VECTORS = 48
        INTEGERS = 176
        CALLBACK = 224
        CALLER_FRAME = 240

.macro  capture_call function
        push rbp
        mov rbp, rsp
        sub rsp, CALLER_FRAME
        mov [rsp + CALLBACK], r10
        position = INTEGERS
        .irp r, rdi, rsi, rdx, rcx, r8, r9
        mov [rsp + position], \r
        position = position + 8
        .endr
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        vmovups [rsp + VECTORS + \n * 16], xmm\n
        .endr
        mov rdi, rsp
        call \function
        mov rax, [rsp]
        mov rdx, [rsp + 8]
        vmovups xmm0, [rsp + RESULT_VECTORS]
        vmovups xmm1, [rsp + RESULT_VECTORS + 16]
        leave
        ret
.endm

// Native code arrives here with the Callback in r10.
entry stub_callback
        capture_call callback_dispatch

entry stub_to_windows
        capture_call windows_dispatch

entry stub_call_native
        open_boundary
        mov r11, rdi
        mov rbx, rsi
        jrcxz 2f
1:      push [rbx + rcx + CALLER_FRAME + 8]
        sub rcx, 8
        jnz 1b
2:      position = INTEGERS
        .irp r, rdi, rsi, rdx, rcx, r8, r9
        mov \r, [rbx + position]
        position = position + 8
        .endr
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        vmovups xmm\n, [rbx + VECTORS + \n * 16]
        .endr
        call r11
        mov [rbx], rax
        mov [rbx + 8], rdx
        vmovups [rbx + RESULT_VECTORS], xmm0
        vmovups [rbx + RESULT_VECTORS + 16], xmm1
        jmp stub_boundary_exit

// A filter runs on top of the stack, with the frame pointer of the method that it belongs to.
entry stub_call_filter
        open_boundary
        mov rbp, rsi
        mov rax, rcx
        call rdi
        lea rbp, [rsp + 64]
        jmp stub_boundary_exit

entry stub_land
        mov rbp, rsi
        mov rax, rcx
        jmp rdi

entry thread_block
        find_context rax
        position = CONTEXT_REGISTERS
        .irp r, rbx, r12, r13, r14, r15
        mov fs:[rax + position], \r
        position = position + 8
        .endr
        mov fs:[rax + CONTEXT_BLOCKED_FRAME], rbp
        mov fs:[rax + CONTEXT_BLOCKED_SP], rsp
        ret

// The Code in r10 is hot, or has been replaced, or is for another domain. Replaced code passes most calls straight on.
entry stub_hot
        mov r11d, [r10 + CODE_METER_OFFSET]
        cmp dword ptr [r11], 0
        jns 2f
        dec byte ptr [r11 + 4]
        jz 2f
        mov r11, [r10]
        jmp [r11]
2:      lea r11, [rip + tiering_at_entry]
        jmp 1f

// Calls the C function in r11 with r10 and rdi, keeping the argument registers, and jumps to what it returns.
entry stub_slot_fixup
        lea r11, [rip + prestub_for_slot]
        jmp 1f
entry stub_fixup
        lea r11, [rip + prestub]
1:      push rbp
        mov rbp, rsp
        .irp r, rdi, rsi, rdx, rcx, r8, r9
        push \r
        .endr
        sub rsp, 8 * 16
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        vmovaps [rsp + \n * 16], xmm\n
        .endr
        mov rsi, rdi
        mov edi, r10d
        call r11
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        vmovaps xmm\n, [rsp + \n * 16]
        .endr
        add rsp, 8 * 16
        .irp r, r9, r8, rcx, rdx, rsi, rdi
        pop \r
        .endr
        pop rbp
        test rax, rax
        jz exception_throw_pending
        jmp rax

// Probes the dispatch cache of a type for a key. On a hit, goes to the label with the entry in the last register.
.macro  probe type, key, cache, entry, entry32, hit
        mov \cache, [\type + TYPE_CACHE_OFFSET]
        imul eax, \key, 0x9E3779B1
        shr eax, 12
1:      and eax, [\cache]
        mov \entry, [\cache + rax + 8]
        add eax, 8
        cmp \entry32, \key
        je \hit
        test \entry32, \entry32
        jnz 1b
.endm

// Finds the key r10 in the dispatch cache of the type r11, past the first probe. The value comes back in r11.
entry stub_lookup
        push rax
        push rcx
        push rdx
        probe r11, r10d, rcx, rdx, edx, 2f
        find_context rax
        mov fs:[rax + CONTEXT_SLOW_ARGUMENT], r10
        pop rdx
        pop rcx
        pop rax
        lea r10, [rip + helper_lookup]
        jmp stub_slow_call
2:      shr rdx, 32
        mov r11d, edx
        pop rdx
        pop rcx
        pop rax
        ret

.macro  save_vectors
        sub rsp, 16 * 32 + 8
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vmovups [rsp + \n * 32], ymm\n
.endr
        vzeroupper
.endm

.macro  restore_vectors
        // Touching the upper halves slows the C library's SSE code, so they are restored only if they held something.
        vpxor xmm0, xmm0, xmm0
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vpor xmm0, xmm0, [rsp + \n * 32 + 16]
.endr
        vptest xmm0, xmm0
        jnz 5f
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vmovups xmm\n, [rsp + \n * 32]
.endr
        jmp 6f
5:
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vmovups ymm\n, [rsp + \n * 32]
.endr
6:      add rsp, 16 * 32 + 8
.endm

// Calls the C function in r10 with r11 and the context's slow argument, keeping every allocatable register, so that
// a slow path costs the fast path nothing. The result comes back in r11.
entry stub_slow_call
        push rbp
        mov rbp, rsp
        .irp r, rax, rcx, rdx, rsi, rdi, r8, r9
        push \r
        .endr
        save_vectors
        mov rdi, r11
        find_context rax
        mov rsi, fs:[rax + CONTEXT_SLOW_ARGUMENT]
        call r10
        mov r11, rax
        restore_vectors
        .irp r, r9, r8, rdi, rsi, rdx, rcx, rax
        pop \r
        .endr
        pop rbp
        find_context r10
        cmp qword ptr fs:[r10 + CONTEXT_PENDING], 0
        jne exception_throw_pending
        ret

// The same two for the top tier, under LLVM's preserve_all convention: the arguments are in rdi and rsi, and the result
// comes back in rax. The second has the function in rdx.
entry stub_top_lookup
        push rdx
        probe rdi, esi, r11, rdx, edx, 2f
        pop rdx
        lea r11, [rip + helper_lookup]
        jmp 3f
2:      shr rdx, 32
        mov eax, edx
        pop rdx
        ret
entry stub_top_slow_call
        mov r11, rdx
3:      push rbp
        mov rbp, rsp
.irp r, rcx, rdx, rsi, rdi, r8, r9, r10
        push \r
.endr
        save_vectors
        call r11
        find_context r11
        cmp qword ptr fs:[r11 + CONTEXT_PENDING], 0
        je 4f
        leave
        jmp exception_throw_pending
4:      restore_vectors
.irp r, r10, r9, r8, rdi, rsi, rdx, rcx
        pop \r
.endr
        pop rbp
        ret

        .section .note.GNU-stack, "", @progbits
