// libSystem.Globalization.Native. Loading ICU takes over a millisecond, and the class library asks for it as soon as it
// wants to know whether it could use it. So that is put off until a function of it is about to be called.
#include "corelib/icall.h"

typedef struct SortHandle {
    struct SortHandle *next;
    void *handle;
    char locale[];
} SortHandle;

static Lock lock;
static int32_t (*load_icu)(void), (*get_sort_handle)(const char *locale, void **handle);
static SortHandle *sort_handles;
static bool is_loaded;

static int32_t promise_to_load(void) { return true; }

// The class library never closes these, so each domain would leave its own behind.
static int32_t share_sort_handle(const char *locale, void **handle)
{
    SCOPED_LOCK(&lock);
    for (const SortHandle *known = sort_handles; known; known = known->next)
        if (text_equal(known->locale, locale))
            return *handle = known->handle, 0;
    int32_t failure = get_sort_handle(locale, handle);
    if (failure)
        return failure;
    SortHandle *entry = memory_new(sizeof *entry + strlen(locale) + 1);
    *entry = (SortHandle){ sort_handles, *handle };
    memcpy(entry->locale, locale, strlen(locale) + 1);
    sort_handles = entry;
    return 0;
}

// A program that brings its own ICU never asks for the system's.
static bool keep_promise(void)
{
    SCOPED_LOCK(&lock);
    return !load_icu || is_loaded || (is_loaded = load_icu());
}

void *globalization_interpose(const char *name, void *function)
{
    bool has_icu = true;
    if (text_equal(name, "GlobalizationNative_LoadICU"))
        return PUBLISH(load_icu, function), promise_to_load;
    if (text_starts_with(name, "GlobalizationNative_"))
        WHILE_BLOCKED(has_icu = keep_promise());
    if (!has_icu)
        return throw_new(ERROR_PLATFORM_NOT_SUPPORTED,
                         "ICU is not installed. Install libicu, or set DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1.");
    if (text_equal(name, "GlobalizationNative_GetSortHandle"))
        return PUBLISH(get_sort_handle, function), share_sort_handle;
    return function;
}
