// Exceptions, stack traces, the debugger and tracing.
#include "corelib/icall.h"
#include "jit/compile.h"
#include "vm/code.h"

typedef struct {
    Method *method;
    uint32_t il_offset, native_offset;
    bool ends_foreign_part;
} TraceFrame;

typedef VECTOR(TraceFrame) Trace;

// The runtime's own glue is not part of the program.
static bool is_hidden(const Method *method)
{
    return method->kind == METHOD_STUB || (method->body && method->kind == METHOD_DEFINED &&
                                           (method_module(method) == known_corelib() || method_has_il(method)));
}

static void add_frames(Trace *trace, const uint8_t *pc)
{
    const Code *code = code_find(pc);
    for (InlineCursor cursor = inline_cursor(code, pc); inline_next(&cursor);)
        if (!is_hidden(cursor.method))
            VECTOR_PUSH(NULL, *trace,
                        { method_declared(cursor.method), cursor.il_offset, (uint32_t)(pc - code->start), false });
}

static Trace trace_of(const Array *addresses)
{
    Trace trace = { 0 };
    for (uint32_t i = 0; addresses && i < addresses->length; i++) {
        uint64_t address = ((const uint64_t *)addresses->data)[i];
        add_frames(&trace, (const uint8_t *)(address & ~TRACE_ENDS_FOREIGN_PART));
        if (trace.count && (address & TRACE_ENDS_FOREIGN_PART))
            trace.items[trace.count - 1].ends_foreign_part = true;
    }
    return trace;
}

static Trace current_trace(size_t limit)
{
    Trace trace = { 0 };
    for (StackCursor cursor = stack_cursor(__builtin_frame_address(0));
         trace.count < limit && stack_next_managed(&cursor);)
        add_frames(&trace, cursor.pc);
    return trace;
}

static bool is_reflection_plumbing(const Method *method)
{
    return method_module(method) == known_corelib() &&
           (method->kind == METHOD_DYNAMIC || text_equal(type_name(method->owner).space, "System.Reflection"));
}

// The mark is a local of the first method that is flagged as looking at the stack.
Method *crawl_stack(const int32_t *mark)
{
    enum { SEARCH_DEPTH = 64 };
    Trace trace = current_trace(SEARCH_DEPTH);
    uint32_t index = 0;
    while (index < trace.count && !(trace.items[index].method->attributes & METHOD_REQUIRES_SECURITY_OBJECT))
        index++;
    for (int32_t callers = *mark; callers > 0; callers--)
        while (++index < trace.count && is_reflection_plumbing(trace.items[index].method))
            continue;
    Method *method = index < trace.count ? trace.items[index].method : NULL;
    free(trace.items);
    return method;
}

#define COLUMN(T, name, element)                  \
    ({                                            \
        Array *column = array_of(element, count); \
        SET_MEMBER(helper, name, column);         \
        column ? (T *)column->data : NULL;        \
    })

static void describe_frames(Object *helper, const Trace *trace)
{
    size_t count = trace->count;
    Type *int32 = known_type(KNOWN_INT32), *pointer = known_type(KNOWN_INTPTR), *string = known_type(KNOWN_STRING),
         *boolean = known_type(KNOWN_BOOLEAN);
    Method **methods = COLUMN(Method *, "rgMethodHandle", pointer);
    uint32_t *native_offsets = COLUMN(uint32_t, "rgiOffset", int32),
             *il_offsets = COLUMN(uint32_t, "rgiILOffset", int32), *tokens = COLUMN(uint32_t, "rgiMethodToken", int32);
    uint32_t *image_sizes = COLUMN(uint32_t, "rgiLoadedPeSize", int32),
             *symbol_sizes = COLUMN(uint32_t, "rgiInMemoryPdbSize", int32);
    const void **images = COLUMN(const void *, "rgLoadedPeAddress", pointer),
               **symbols = COLUMN(const void *, "rgInMemoryPdbAddress", pointer);
    Object **paths = COLUMN(Object *, "rgAssemblyPath", string),
           **assemblies = COLUMN(Object *, "rgAssembly", LIBRARY_TYPE("System.Reflection", "Assembly"));
    bool *is_file_layout = COLUMN(bool, "rgiIsFileLayout", boolean),
         *ends_foreign_part = COLUMN(bool, "rgiLastFrameFromForeignExceptionStackTrace", boolean);
    COLUMN(Object *, "rgFilename", string);
    COLUMN(int32_t, "rgiLineNumber", int32);
    COLUMN(int32_t, "rgiColumnNumber", int32);
    for (size_t i = 0; i < count && !exception_is_pending(); i++) {
        const TraceFrame *frame = &trace->items[i];
        Module *module = method_module(frame->method);
        methods[i] = frame->method;
        native_offsets[i] = frame->native_offset;
        il_offsets[i] = frame->il_offset;
        ends_foreign_part[i] = frame->ends_foreign_part;
        if (frame->method->kind != METHOD_DEFINED || module_is_dynamic(module))
            continue;
        tokens[i] = frame->method->token;
        images[i] = module->file->bytes.data;
        image_sizes[i] = (uint32_t)module->file->bytes.size;
        symbols[i] = module->file->symbols.data;
        symbol_sizes[i] = (uint32_t)module->file->symbols.size;
        is_file_layout[i] = true;
        give(&assemblies[i], assembly_object(module));
        give(&paths[i], module->file->path ? string_from_utf8(module->file->path) : NULL);
    }
    MEMBER(int32_t, helper, "iFrameCount") = exception_is_pending() ? 0 : (int32_t)count;
}

static void get_stack_frames(Object **helper, UNUSED Bool needs_files, Object **exception)
{
    Trace trace = *exception ? trace_of(FIELD(Array *, *exception, EXCEPTION_TRACE)) : current_trace(SIZE_MAX);
    describe_frames(*helper, &trace);
    free(trace.items);
}

static void throwing_method(Array **addresses, Object **out)
{
    Trace trace = trace_of(*addresses);
    give(out, trace.count ? method_handle_object(trace.items[0].method) : NULL);
    free(trace.items);
}

static Method *method_at_address(const void *address) { return code_find(address) ? code_find(address)->method : NULL; }
static Method *current_method(const int32_t *mark)
{
    return crawl_stack(mark) ? method_typical(crawl_stack(mark)) : NULL;
}
static void frozen_trace(Object **exception, Object **out) { give(out, FIELD(Object *, *exception, EXCEPTION_TRACE)); }
static bool is_preallocated(const Object *exception) { return exception == domain_current()->out_of_memory->target; }
static void keep_next_trace(void) { thread_context.keeps_next_trace = true; }

static void default_message(int32_t kind, Object **out)
{
    static const char *const messages[] = { "Thread was being aborted.", "Thread was interrupted from a waiting state.",
                                            "Insufficient memory to continue the execution of the program." };
    give(out, string_from_utf8(messages[kind - 1]));
}

static void type_load_format(UNUSED int32_t resource, Object **out)
{
    give(out, string_from_utf8("Could not load type '{0}' from assembly '{1}'."));
}
static void file_load_format(UNUSED int32_t hresult, Object **out)
{
    give(out, string_from_utf8("Could not load file or assembly '{0}'. {1}"));
}

static void hresult_message(uint32_t hresult, Object **out)
{
    SCOPED_TEXT(text);
    text_format(&text, hresult == 0x80070002 ? "The system cannot find the file specified.\n" : "(0x%08X)", hresult);
    give(out, string_from_utf8(text.chars));
}

static uint64_t compiled_il_bytes(bool this_thread) { return jit_totals(this_thread).il_bytes; }
static uint64_t compiled_methods(bool this_thread) { return jit_totals(this_thread).methods; }
static uint64_t compilation_ticks(bool this_thread) { return jit_totals(this_thread).nanoseconds / 100; }

static int32_t control_activity_id(uint32_t action, uint8_t id[16])
{
    enum { GET = 1, SET, CREATE, GET_AND_SET };
    static _Thread_local uint8_t current[16];
    uint8_t previous[sizeof current];
    memcpy(previous, current, sizeof current);
    if (action == SET || action == GET_AND_SET)
        memcpy(current, id, sizeof current);
    if (action == GET || action == GET_AND_SET)
        memcpy(id, previous, sizeof previous);
    return action == CREATE || action > GET_AND_SET;
}

const Icall diagnostics_icalls[] = {
    QCALL("StackTrace_GetStackFramesInternal", get_stack_frames),
    QCALL("StackFrame_GetMethodDescFromNativeIP", method_at_address),
    QCALL("MethodBase_GetCurrentMethod", current_method),
    QCALL("ExceptionNative_GetMethodFromStackTrace", throwing_method),
    QCALL("ExceptionNative_GetFrozenStackTrace", frozen_trace),
    QCALL("ExceptionNative_GetMessageFromNativeResources", default_message),
    ICALL("Exception", "IsImmutableAgileException", is_preallocated),
    ICALL("Exception", "PrepareForForeignExceptionRaise", keep_next_trace),
    ICALL("Exception", "GetExceptionCount", exception_count),
    QCALL("GetTypeLoadExceptionMessage", type_load_format),
    QCALL("GetFileLoadExceptionMessage", file_load_format),
    QCALL("FileLoadException_GetMessageForHR", hresult_message),
    ICALL("JitInfo", "GetCompiledILBytes", compiled_il_bytes),
    ICALL("JitInfo", "GetCompiledMethodCount", compiled_methods),
    ICALL("JitInfo", "GetCompilationTimeInTicks", compilation_ticks),
    // No managed debugger is ever attached.
    QCALL("DebugDebugger_IsManagedDebuggerAttached", icall_zero),
    QCALL("DebugDebugger_IsLoggingHelper", icall_zero),
    QCALL("DebugDebugger_Launch", icall_zero),
    QCALL("DebugDebugger_Break", icall_nothing),
    QCALL("DebugDebugger_Log", icall_nothing),
    QCALL("DebugDebugger_CustomNotification", icall_nothing),
    // No EventPipe session is ever open, so a provider is never enabled. EventListener works without one.
    QCALL("EventPipeInternal_CreateProvider", icall_one),
    QCALL("EventPipeInternal_DeleteProvider", icall_nothing),
    QCALL("EventPipeInternal_DefineEvent", icall_zero),
    QCALL("EventPipeInternal_WriteEventData", icall_nothing),
    // A listener may enable the runtime's own source too, and hears nothing from it.
    QCALL("EventPipeInternal_GetProvider", icall_one),
    REPLACE("EventPipeEventDispatcher", "SendCommand", 5, icall_nothing),
    QCALL("NativeRuntimeEventSource_LogContentionLockCreated", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogContentionStart", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogContentionStop", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolIODequeue", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolIOEnqueue", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolIOPack", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolMinMaxThreads", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolWorkerThreadAdjustmentAdjustment", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolWorkerThreadAdjustmentSample", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolWorkerThreadAdjustmentStats", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolWorkerThreadStart", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolWorkerThreadStop", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolWorkerThreadWait", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogThreadPoolWorkingThreadCount", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogWaitHandleWaitStart", icall_nothing),
    QCALL("NativeRuntimeEventSource_LogWaitHandleWaitStop", icall_nothing),
    QCALL("AssemblyNative_TraceAssemblyLoadFromResolveHandlerInvoked", icall_nothing),
    QCALL("AssemblyNative_TraceAssemblyResolveHandlerInvoked", icall_nothing),
    QCALL("AssemblyNative_TraceResolvingHandlerInvoked", icall_nothing),
    QCALL("AssemblyNative_TraceSatelliteSubdirectoryPathProbed", icall_nothing),
    QCALL("EventPipeInternal_EventActivityIdControl", control_activity_id),
    QCALL("IsEventSourceLoggingEnabled", icall_zero),
    QCALL("EventSource_GetClrConfig", icall_zero),
    ICALL("AssemblyLoadContext", "IsTracingEnabled", icall_zero),
    END_OF_ROWS,
};
