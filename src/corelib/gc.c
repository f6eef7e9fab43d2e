// GC, GCSettings, GCHandle and DependentHandle.
#include "base/os.h"
#include "corelib/icall.h"
#include "types/dispatch.h"
#include "vm/collectible.h"
#include "vm/precode.h"
#include "vm/visit.h"

enum {
    MAX_GENERATION = 2,
    LATENCY_INTERACTIVE = 1,
    LATENCY_NO_GC = 4,
    COMPACTION_DEFAULT = 1,
    NOTIFICATION_NOT_APPLICABLE = 4
};

static int32_t latency_mode = LATENCY_INTERACTIVE, compaction_mode = COMPACTION_DEFAULT;

static Heap *heap(void) { return domain_current()->heap; }
static HeapStatistics statistics(void) { return gc_statistics(heap()); }

// The frames below this one's caller hold nothing of use, but may hold stale references that would keep garbage alive.
static NOINLINE void wipe_dead_stack(void)
{
    enum { WIPED_SIZE = 4 * KB };
    char dead[WIPED_SIZE];
    explicit_bzero(dead, sizeof dead);
}

static void collect(int32_t generation, int32_t mode)
{
    enum { MODE_OPTIMIZED = 4 };
    if ((mode & MODE_OPTIMIZED) && statistics().young_bytes < statistics().young_budget / 2)
        return;
    wipe_dead_stack();
    gc_collect(heap(), generation == 0 ? COLLECT_YOUNG : COLLECT_FULL);
    compaction_mode = COMPACTION_DEFAULT;
}

static int32_t max_generation(void) { return MAX_GENERATION; }
static int32_t collection_count(int32_t generation)
{
    return (int32_t)(generation == 0                ? statistics().collections
                     : generation <= MAX_GENERATION ? statistics().full_collections
                                                    : 0);
}
static int64_t total_memory(void) { return (int64_t)(statistics().live_bytes + statistics().young_bytes); }
static int64_t thread_allocated_bytes(void) { return (int64_t)gc_allocated_bytes(&thread_context.allocator); }
static int64_t granted_bytes(void) { return (int64_t)statistics().granted_bytes; }
static int64_t precise_allocated_bytes(void) { return (int64_t)visits_allocated_bytes(); }
static int64_t pause_ticks(void) { return (int64_t)statistics().pause_nanoseconds / 100; }
static int64_t generation_budget(int32_t generation)
{
    return generation == 0 ? (int64_t)statistics().young_budget : 0;
}
static uint64_t generation_size(int32_t generation)
{
    return generation == MAX_GENERATION ? statistics().live_bytes : 0;
}
static void add_pressure(uint64_t bytes) { gc_add_pressure(heap(), bytes); }
static int32_t notification_status(void) { return NOTIFICATION_NOT_APPLICABLE; }

static void memory_info(Object *data)
{
    enum { HIGH_LOAD_PERCENT = 90 };
    HeapStatistics now = statistics();
    size_t total = os_memory_limit();
    MEMBER(size_t, data, "_totalAvailableMemoryBytes") = min_size(total, now.limit_bytes);
    MEMBER(size_t, data, "_highMemoryLoadThresholdBytes") = total / 100 * HIGH_LOAD_PERCENT;
    MEMBER(size_t, data, "_memoryLoadBytes") = now.committed_bytes;
    MEMBER(size_t, data, "_heapSizeBytes") = now.live_bytes;
    MEMBER(size_t, data, "_totalCommittedBytes") = now.committed_bytes;
    MEMBER(size_t, data, "_promotedBytes") = now.promoted_bytes;
    MEMBER(size_t, data, "_finalizationPendingCount") = now.pending_finalizers;
    MEMBER(size_t, data, "_index") = now.collections;
    MEMBER(int32_t, data, "_generation") = now.last_kind == COLLECT_FULL ? MAX_GENERATION : 0;
    MEMBER(uint64_t, data, "_pauseDurations") = now.last_pause_nanoseconds / 100;
}

static void allocate_array(Type *type, int32_t length, UNUSED int32_t flags, Object **out)
{
    give(out, array_new(type, length));
} // nothing moves, so all are pinned

static void *next_finalizable(Object **out)
{
    Error err;
    *out = gc_next_finalizable(heap());
    Method *finalizer =
        *out ? OR_THROW(dispatch_resolve((*out)->type, known_method(KNOWN_OBJECT_FINALIZE), &err), &err) : NULL;
    return finalizer ? method_precode(finalizer) : NULL;
}

static void await_finalizers(void) { domain_await_finalizers(domain_current()); }
static void suppress_finalizer(Object *object)
{
    __atomic_or_fetch(&object_header(object)->bits, HEADER_FINALIZER_SUPPRESSED, __ATOMIC_RELAXED);
}

static void reregister_finalizer(Object **object)
{
    // If it is suppressed, the object is still registered.
    if (!(__atomic_fetch_and(&object_header(*object)->bits, ~(uint32_t)HEADER_FINALIZER_SUPPRESSED, __ATOMIC_RELAXED) &
          HEADER_FINALIZER_SUPPRESSED))
        gc_register_finalizer(heap(), *object);
}

static int32_t get_latency_mode(void) { return gc_quiet(heap(), false) == QUIET_SO_FAR ? LATENCY_NO_GC : latency_mode; }
static int32_t get_compaction_mode(void) { return compaction_mode; }
static void set_compaction_mode(int32_t mode) { compaction_mode = mode; }

static int32_t set_latency_mode(int32_t mode)
{
    latency_mode = mode;
    return 0;
}

static int32_t start_quiet(int64_t bytes)
{
    enum { STARTED, NO_ROOM, TOO_LARGE, ALREADY };
    return gc_quiet(heap(), false) == QUIET_SO_FAR    ? ALREADY
           : (size_t)bytes > statistics().limit_bytes ? TOO_LARGE
           : gc_begin_quiet(heap(), (size_t)bytes)    ? STARTED
                                                      : NO_ROOM;
}

static int32_t end_quiet(void)
{
    static const int32_t statuses[] = {
        [QUIET_SO_FAR] = 0, [QUIET_NONE] = 1, [QUIET_BROKEN_ON_REQUEST] = 2, [QUIET_OUTGROWN] = 3
    };
    return statuses[gc_quiet(heap(), true)];
}

static void list_settings(void *list,
                          void (*add)(void *list, const char *name, const char *key, int32_t kind, int64_t value))
{
    enum { NUMBER, FLAG = 2 };
    HeapStatistics now = statistics();
    WHILE_BLOCKED((add(list, "ServerGC", "System.GC.Server", FLAG, false),
                   add(list, "ConcurrentGC", "System.GC.Concurrent", FLAG, false),
                   add(list, "GCHeapHardLimit", "System.GC.HeapHardLimit", NUMBER, (int64_t)now.limit_bytes),
                   add(list, "GCGen0MaxBudget", "", NUMBER, (int64_t)now.young_budget)));
}

// Of which -1 means not set.
typedef struct {
    int64_t bytes, percent, by_heap[6];
} HeapLimits;

static int32_t refresh_limit(HeapLimits limits)
{
    enum { DONE, TOO_LOW };
    size_t bytes = limits.bytes > 0     ? (size_t)limits.bytes
                   : limits.percent > 0 ? os_memory_limit() / 100 * (size_t)limits.percent
                                        : 0;
    if (bytes && bytes < statistics().committed_bytes)
        return TOO_LOW;
    if (bytes && !domain_current()->has_memory_limit) // which is its host's to set
        gc_set_limit(heap(), bytes);
    return DONE;
}

static int32_t percent_in_last_collection(void) { return (int32_t)statistics().last_pause_percent; }

static Handle *allocate_handle(Object *target, HandleKind kind) { return handle_new(heap(), kind, target); }

static bool free_handle(Handle *handle)
{
    handle_free(heap(), handle);
    return true;
}

static Object *exchange_target(Handle *handle, Object *target, Object *expected)
{
    __atomic_compare_exchange_n(&handle->target, &expected, target, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    handle_note_write(handle);
    return expected;
}

static Handle *allocate_dependent(Object *target, Object *dependent)
{
    Handle *handle = handle_new(heap(), HANDLE_DEPENDENT, target);
    handle->dependent = dependent;
    return handle;
}

static Object *get_dependent(const Handle *handle) { return handle->target ? handle->dependent : NULL; }
static void set_dependent(Handle *handle, Object *dependent)
{
    PUBLISH(handle->dependent, dependent);
    handle_note_write(handle);
}

static void clear_target(Handle *handle) { handle_set(handle, NULL); }

static Object *get_both(const Handle *handle, Object **dependent)
{
    Object *target = OBSERVE(handle->target);
    give(dependent, target ? handle->dependent : NULL);
    return target;
}

static Handle *allocate_for_type(TypeArgument type, HandleKind kind)
{
    return collectible_adopt_handle(type_of(type), allocate_handle(NULL, kind));
}
static void free_for_type(TypeArgument type, Handle *handle)
{
    if (!loader_is_collectible(type_of(type)))
        free_handle(handle);
}

const Icall gc_icalls[] = {
    QCALL("GCInterface_Collect", collect),
    ICALL("GC", "GetMaxGeneration", max_generation),
    ICALL("GC", "GetGenerationInternal", gc_generation),
    ICALL("GC", "_CollectionCount", collection_count),
    ICALL("GC", "GetMemoryInfo", memory_info),
    ICALL("GC", "GetGenerationSize", generation_size),
    ICALL("GC", "_GetTotalPauseDuration", pause_ticks),
    ICALL("GC", "GetAllocatedBytesForCurrentThread", thread_allocated_bytes),
    ICALL("GC", "GetTotalAllocatedBytesApproximate", granted_bytes),
    QCALL("GCInterface_GetTotalAllocatedBytesPrecise", precise_allocated_bytes),
    QCALL("GCInterface_GetTotalMemory", total_memory),
    QCALL("GCInterface_GetGenerationBudget", generation_budget),
    QCALL("GCInterface_AllocateNewArray", allocate_array),
    QCALL("GCInterface_AddMemoryPressure", add_pressure),
    QCALL("GCInterface_RemoveMemoryPressure", icall_nothing), // pressure is forgotten at each full collection
    QCALL("GCInterface_GetNextFinalizableObject", next_finalizable),
    QCALL("GCInterface_WaitForPendingFinalizers", await_finalizers),
    ICALL("GC", "SuppressFinalizeInternal", suppress_finalizer),
    QCALL("GCInterface_ReRegisterForFinalize", reregister_finalizer),
    QCALL("GCInterface_StartNoGCRegion", start_quiet),
    QCALL("GCInterface_EndNoGCRegion", end_quiet),
    QCALL("GCInterface_EnumerateConfigurationValues", list_settings),
    QCALL("GCInterface_RefreshMemoryLimit", refresh_limit),
    ICALL("GC", "GetLastGCPercentTimeInGC", percent_in_last_collection),
    // As with .NET's concurrent collector, notifications are refused.
    ICALL("GC", "_RegisterForFullGCNotification", icall_zero),
    ICALL("GC", "_CancelFullGCNotification", icall_zero),
    QCALL("GCInterface_WaitForFullGCApproach", notification_status),
    QCALL("GCInterface_WaitForFullGCComplete", notification_status),
    ICALL("GCSettings", "get_IsServerGC", icall_zero),
    ICALL("GCSettings", "GetGCLatencyMode", get_latency_mode),
    ICALL("GCSettings", "SetGCLatencyMode", set_latency_mode),
    ICALL("GCSettings", "GetLOHCompactionMode", get_compaction_mode),
    ICALL("GCSettings", "SetLOHCompactionMode", set_compaction_mode),
    ICALL("GCHandle", "_InternalAlloc", allocate_handle),
    ICALL("GCHandle", "_InternalFree", free_handle),
    ICALL("GCHandle", "InternalSet", handle_set),
    ICALL("GCHandle", "InternalCompareExchange", exchange_target),
    ICALL("DependentHandle", "InternalAlloc", allocate_dependent),
    ICALL("DependentHandle", "InternalGetDependent", get_dependent),
    ICALL("DependentHandle", "InternalGetTargetAndDependent", get_both),
    ICALL("DependentHandle", "InternalSetDependent", set_dependent),
    ICALL("DependentHandle", "InternalSetTargetToNull", clear_target),
    ICALL("DependentHandle", "InternalFree", free_handle),
    QCALL("QCall_GetGCHandleForTypeHandle", allocate_for_type),
    QCALL("QCall_FreeGCHandleForTypeHandle", free_for_type),
    END_OF_ROWS,
};
