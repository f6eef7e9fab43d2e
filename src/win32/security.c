// advapi32 and bcrypt: random numbers, the user's name, and a registry that is empty and read-only.
#include "win32/api.h"
#include <pwd.h>
#include <sys/random.h>
#include <unistd.h>

enum { RANDOM_PROVIDER = 0x524E44, STATUS_FAILURE = 0xC0000001 };

static WinBool fill_random(uint8_t *buffer, uint32_t size)
{
    for (ssize_t count; size; buffer += count, size -= (uint32_t)count)
        if (!win_check(count = getrandom(buffer, size, 0)))
            return false;
    return true;
}

static WinBool is_provider(uintptr_t provider) { return provider == RANDOM_PROVIDER || win_fail(WIN_INVALID_HANDLE); }
static WinBool acquire_provider(void *out, const char *container)
{
    return container ? win_fail(WIN_NOT_SUPPORTED) : PACK(out, "p", RANDOM_PROVIDER) != NULL;
}
static WinBool generate(uintptr_t provider, uint32_t size, uint8_t *buffer)
{
    return is_provider(provider) && fill_random(buffer, size);
}
static uint32_t generate_with_status(UNUSED uintptr_t algorithm, uint8_t *buffer, uint32_t size)
{
    return fill_random(buffer, size) ? 0 : STATUS_FAILURE;
}

static WinBool get_user_name(void *buffer, uint32_t *capacity)
{
    struct passwd entry, *found = NULL;
    char storage[4 * KB];
    getpwuid_r(geteuid(), &entry, storage, sizeof storage, &found);
    const char *name = found ? found->pw_name : arena_format(call_arena(), "%u", geteuid());
    bool fits = call_give_text(buffer, *capacity, name) < *capacity;
    *capacity = call_give_text(NULL, 0, name);
    return fits || win_fail(WIN_INSUFFICIENT_BUFFER);
}

static uint32_t not_found(void) { return WIN_FILE_NOT_FOUND; }
static uint32_t denied(void) { return WIN_ACCESS_DENIED; }
static uint32_t close_key(WinHandle key)
{
    return (int32_t)key < 0 ? WIN_SUCCESS : WIN_INVALID_HANDLE;
} // only the roots exist
static WinBool lacks_tokens(void) { return win_fail(WIN_NOT_SUPPORTED); }

const Api security_apis[] = {
    API("SystemFunction036", "ipi", fill_random),
    API("ProcessPrng", "ipp", fill_random),
    API("BCryptGenRandom", "ippii", generate_with_status),
    API("CryptAcquireContext*", "ipssii", acquire_provider),
    API("CryptGenRandom", "ipip", generate),
    API("CryptReleaseContext", "ipi", is_provider),
    API("GetUserName*", "ipp", get_user_name),
    API("OpenProcessToken", "ihip", lacks_tokens),
    API("RegOpenKey*", "ihpp", not_found),
    API("RegOpenKeyEx*", "ihpiip", not_found),
    API("RegQueryValueEx*", "ihppppp", not_found),
    API("RegGetValue*", "ihppippp", not_found),
    API("RegCreateKeyEx*", "ihpipiippp", denied),
    API("RegCloseKey", "ih", close_key),
    END_OF_APIS,
};
