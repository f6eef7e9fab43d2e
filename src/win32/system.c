// What the process can ask about itself and the machine.
#include "base/trace.h"
#include "win32/memory.h"
#include "win32/thread.h"
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <unistd.h>

enum { VERSION_MAJOR = 10, VERSION_BUILD = 19045, PLATFORM_NT = 2, WORKSTATION = 1 };

static WinHandle current_process(void) { return CURRENT_PROCESS; }
static uint32_t current_id(void) { return (uint32_t)getpid(); }
static WinBool no(void) { return false; }
static void write_debug_text(const char *text) { TRACE("debug", "%s", text ?: ""); }

// Whatever they ask, no dialogue box is shown.
static uint32_t error_mode;
static uint32_t get_error_mode(void) { return error_mode; }
static uint32_t set_error_mode(uint32_t mode) { return __atomic_exchange_n(&error_mode, mode, __ATOMIC_RELAXED); }

static uintptr_t encode_pointer(uintptr_t pointer)
{
    return pointer ^ word_get((void *)getauxval(AT_RANDOM), 0) * 0x9E3779B1 % UINT32_MAX;
}

static void get_startup(void *out)
{
    size_t size = guest_is_32bit() ? 68 : 104;
    PACK(memset(out, 0, size), "i", size);
}

static uint64_t processor_mask(void) { return UINT64_MAX >> (64 - min_size(os_processor_count(), word_size * 8)); }

static void get_system(void *out)
{
    enum { INTEL = 0, AMD64 = 9, PENTIUM = 586, X8664 = 8664, LEVEL = 6 };
    PACK(out, "iipppiiiww", guest_is_32bit() ? INTEL : AMD64, PAGE_BYTES, GRANULARITY,
         (guest_is_32bit() ? 2 * GB : (size_t)1 << 47) - GRANULARITY - 1, processor_mask(),
         (uint64_t)__builtin_popcountll(processor_mask()), guest_is_32bit() ? PENTIUM : X8664, GRANULARITY, LEVEL, 0);
}

static WinBool get_affinity(WinHandle process, void *own, void *system)
{
    return is_own_process(process) && (PACK(own, "p", processor_mask()), PACK(system, "p", processor_mask()), true);
}
static WinBool is_wow64(WinHandle process, void *out)
{
    return is_own_process(process) && PACK(out, "i", guest_is_32bit());
}

static WinBool has_feature(uint32_t feature)
{
    enum {
        BASIC = 1 << 2 | 1 << 3 | 1 << 6 | 1 << 8 | 1 << 10 | 1 << 12 | 1 << 23,
        SSE3 = 13,
        SSSE3 = 36,
        SSE41,
        SSE42,
        AVX,
        AVX2
    };
    return feature == SSE3                       ? !!__builtin_cpu_supports("sse3")
           : feature >= SSSE3 && feature <= AVX2 ? !!__builtin_cpu_supports("avx2")
                                                 : feature < 32 && (BASIC >> feature & 1);
}

static WinBool pack_memory(void *out, const char *layout, uint64_t most)
{
    struct sysinfo system;
    sysinfo(&system);
    uint64_t total = os_memory_limit(), free = min_size((system.freeram + system.bufferram) * system.mem_unit, total),
             space = guest_is_32bit() ? 2 * GB - 2 * GRANULARITY : GUEST_CODE_END,
             shown[] = { min_size(total, most), min_size(free, most) };
    return guest_pack((uint32_t *)out + 1, "i", &(uint64_t){ 100 - free * 100 / total }) &&
           guest_pack((uint32_t *)out + 2, layout,
                      (uint64_t[]){ shown[0], shown[1], shown[0], shown[1], space, space, 0 });
}

static void get_memory(void *out)
{
    PACK(out, "i", 8 + 6 * word_size), pack_memory(out, "pppppp", guest_is_32bit() ? INT32_MAX : UINT64_MAX);
}
static WinBool get_memory_64(void *out) { return pack_memory(out, "qqqqqqq", UINT64_MAX); }
static uint64_t ticks_of(struct timeval time) { return (uint64_t)time.tv_sec * 10000000 + (uint64_t)time.tv_usec * 10; }

static WinBool get_times(WinHandle handle, void *created, void *ended, void *kernel, void *user)
{
    struct rusage usage;
    if (handle != CURRENT_PROCESS && handle != CURRENT_THREAD)
        return win_fail(WIN_NOT_SUPPORTED);
    getrusage(handle == CURRENT_PROCESS ? RUSAGE_SELF : RUSAGE_THREAD, &usage);
    return PACK(created, "q", process_start_time), PACK(ended, "q", 0), PACK(kernel, "q", ticks_of(usage.ru_stime)),
           PACK(user, "q", ticks_of(usage.ru_utime)), true;
}

static WinBool get_working_set_limits(WinHandle process, void *least, void *most)
{
    return is_own_process(process) && PACK(least, "p", 0) &&
           PACK(most, "p", min_size(os_memory_limit(), guest_is_32bit() ? INT32_MAX : SIZE_MAX));
}

static uint32_t get_priority_class(WinHandle process)
{
    enum { NORMAL = 0x20, BELOW_NORMAL = 0x4000, ABOVE_NORMAL = 0x8000 };
    int niceness = getpriority(PRIO_PROCESS, 0);
    return !is_own_process(process) ? 0 : niceness > 0 ? BELOW_NORMAL : niceness < 0 ? ABOVE_NORMAL : NORMAL;
}

static WinBool read_memory(WinHandle process, void *address, void *buffer, size_t size, void *done)
{
    enum { PARTIAL_COPY = 299 };
    bool ok = is_own_process(process) && (process_vm_readv(getpid(), &(struct iovec){ buffer, size }, 1,
                                                           &(struct iovec){ address, size }, 1, 0) == (ssize_t)size ||
                                          win_fail(PARTIAL_COPY));
    return PACK(done, "p", ok ? size : 0), ok;
}

static WinBool get_computer_name(void *buffer, uint32_t *capacity)
{
    enum { BUFFER_OVERFLOW = 111 };
    char name[256] = "";
    uint32_t given = *capacity;
    gethostname(name, sizeof name - 1);
    return (*capacity = call_give_text(buffer, given, name)) < given || win_fail(BUFFER_OVERFLOW);
}

static uint32_t get_version(void) { return VERSION_BUILD << 16 | VERSION_MAJOR; }

static WinBool get_version_details(uint32_t *out)
{
    size_t basic_size = 20 + 128 * call_unit_size();
    if (*out != basic_size && *out != basic_size + 8)
        return win_fail(WIN_INSUFFICIENT_BUFFER);
    PACK(memset(out + 1, 0, *out - sizeof *out), "iiii", VERSION_MAJOR, 0, VERSION_BUILD, PLATFORM_NT);
    return PACK(*out > basic_size ? (uint8_t *)out + basic_size : NULL, "wwwb", 0, 0, 0, WORKSTATION), true;
}

static uint32_t get_version_status(uint32_t *out) { return !get_version_details(out); }
static uint64_t add_condition(uint64_t conditions, uint32_t part, uint32_t condition)
{
    return part ? conditions | (uint64_t)(condition & 7) << 3 * __builtin_ctz(part) : conditions;
}

// The major, minor and service pack numbers are compared as one, by the first condition that is given for them.
static WinBool verify_version(const uint32_t *wanted, uint32_t parts, uint64_t conditions)
{
    enum { MINOR, MAJOR, BUILD, PLATFORM, PACK_MINOR, PACK_MAJOR, SUITE, PRODUCT };
    static const uint8_t accepted_orders[8] = { 0, 2, 4, 6, 1, 3 }; // less, equal and greater, for each condition
    static const int sequence[] = { MAJOR, MINOR, PACK_MAJOR, PACK_MINOR, BUILD, PLATFORM, PRODUCT };
    const uint8_t *extra = (const uint8_t *)(wanted + 5) + 128 * call_unit_size();
    const int64_t orders[] = { -(int64_t)wanted[2],
                               VERSION_MAJOR - (int64_t)wanted[1],
                               VERSION_BUILD - (int64_t)wanted[3],
                               PLATFORM_NT - (int64_t)wanted[4],
                               -read_u16(extra + 2),
                               -read_u16(extra),
                               0,
                               WORKSTATION - extra[6] };
    int64_t order = 0;
    uint32_t condition = 0;
    for (size_t i = 0; i < COUNT_OF(sequence); i++) {
        if (parts >> sequence[i] & 1)
            order = order ?: orders[sequence[i]], condition = condition ?: conditions >> 3 * sequence[i] & 7;
        if (i >= 3 && condition && !(accepted_orders[condition] >> ((order > 0) + (order >= 0)) & 1))
            return win_fail(WIN_OLD_VERSION);
        if (i >= 3)
            order = condition = 0;
    }
    return true;
}

static int32_t multiply_divide(int32_t a, int32_t b, int32_t divisor)
{
    int64_t product = (int64_t)a * b,
            result = divisor ? (product + ((product < 0) ? -1 : 1) * (llabs(divisor) / 2)) / divisor : -1;
    return fits_int32(result) ? (int32_t)result : -1;
}

const Api system_apis[] = {
    API("GetCurrentProcess", "h", current_process),
    API("GetCurrentProcessId", "i", current_id),
    API("IsDebuggerPresent", "i", no),
    API("OutputDebugString*", "vs", write_debug_text),
    API("GetErrorMode", "i", get_error_mode),
    API("SetErrorMode", "ii", set_error_mode),
    API("EncodePointer", "pp", encode_pointer),
    API("DecodePointer", "pp", encode_pointer),
    API("GetStartupInfo*", "vp", get_startup),
    API("GetSystemInfo", "vp", get_system),
    API("GetNativeSystemInfo", "vp", get_system),
    API("GetProcessAffinityMask", "ihpp", get_affinity),
    API("IsWow64Process", "ihp", is_wow64),
    API("IsProcessorFeaturePresent", "ii", has_feature),
    API("GlobalMemoryStatus", "vp", get_memory),
    API("GlobalMemoryStatusEx", "ip", get_memory_64),
    API("GetProcessTimes", "ihpppp", get_times),
    API("GetThreadTimes", "ihpppp", get_times),
    API("GetProcessWorkingSetSize", "ihpp", get_working_set_limits),
    API("GetPriorityClass", "ih", get_priority_class),
    API("ReadProcessMemory", "ihpppp", read_memory),
    API("GetComputerName*", "ipp", get_computer_name),
    API("GetVersion", "i", get_version),
    API("GetVersionEx*", "ip", get_version_details),
    WIDE("RtlGetVersion", "ip", get_version_status),
    API("VerSetConditionMask", "qqii", add_condition),
    API("VerifyVersionInfo*", "ipiq", verify_version),
    API("MulDiv", "iiii", multiply_divide),
    END_OF_APIS,
};
