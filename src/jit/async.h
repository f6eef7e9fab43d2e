// Methods that are async in metadata, whose IL gives the task's result and calls AsyncHelpers.Await.
// Such a method becomes a few instructions that start an AsyncMachine (managed/AsyncMachine.cs). Its IL is compiled as
// a second method, its body, which takes the machine, keeps its variables in registers, and saves those that are live
// only when it has to wait. So callers and overriders see an ordinary method that returns a task.
// Invariant: where things are saved depends only on the IL, because one tier resumes what another has suspended.
#pragma once
#include "jit/liveness.h"

typedef struct {
    uint32_t references, words;
} AsyncRoom;

// The start of the machine's room is for the evaluation stack and the awaiter, or for arrays if those need more.
enum { ASYNC_STACK_ROOM = 3 };

typedef struct {
    Type *machine, *result;
    Liveness liveness;
    VECTOR(uint32_t) awaits; // the offsets of the calls that may be; each one's state is one more than its index
    AsyncRoom room;
    bool saves_all;
} AsyncPlan;

static inline bool async_saves(const AsyncPlan *plan, uint32_t offset, uint32_t variable)
{
    return plan->saves_all || liveness_has(plan->liveness, offset, variable);
}

// What saving a value takes. Byrefs are only numbers, since no await may come between making one and using it.
AsyncRoom async_room_for(const Type *type);
[[nodiscard]] bool async_plan(Method *method, const MethodBody *body, Arena *arena, AsyncPlan *out, Error *err);
Method *async_body_of(Method *method, Error *err);
// Sets Method.body.
[[nodiscard]] bool async_generate_start(Method *method, Error *err);
// Of its data.
uint32_t async_field_offset(Type *machine, const char *name);
