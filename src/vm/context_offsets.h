// Offsets in ThreadContext, for assembly language. thread.h checks them.
#pragma once

#define CONTEXT_STACK_LIMIT 0
#define CONTEXT_BLOCKED_SP 8
#define CONTEXT_PENDING 16
#define CONTEXT_SLOW_ARGUMENT 24
#define CONTEXT_REGISTERS 32
#define CONTEXT_BLOCKED_FRAME 72
#define TYPE_CACHE_OFFSET 24
#define CODE_METER_OFFSET 56
