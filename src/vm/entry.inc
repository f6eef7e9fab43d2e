// For assembly language: starts a function that the rest of the runtime can call.
.macro  entry name
        .globl \name
        .hidden \name
        .type \name, @function
        .p2align 4
\name:
.endm
