// Embedding Cloister in a C or C++ program. docs/embedding.md has an example.
// Text is UTF-8. Any thread may call these, and a callback from managed code may call all but cloister_stop.
#ifndef CLOISTER_H
#define CLOISTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// A function that can fail returns one of these, or NULL. A managed exception is one too.
typedef struct {
    const char *type; // such as "System.IO.FileNotFoundException"
    const char *message;
    const char *details; // with the inner exceptions and the stack
} CloisterError;

void cloister_error_free(CloisterError *error);

// The runtime

// A zeroed one is the default.
typedef struct {
    const char *app;               // a DLL whose runtimeconfig.json and deps.json apply. It is loaded, and not run.
    const char *base_directory;    // without `app`, where assemblies are. The default is the working directory.
    const char *runtime_config;    // another runtimeconfig.json
    const char *const *properties; // for AppContext: name, value, name, value, NULL
} CloisterOptions;

// `options` may be NULL. Fails if the runtime is running.
CloisterError *cloister_start(const CloisterOptions *options);
// Takes the way out, described below, then unloads every domain and gives the signals back. The runtime can be started
// again, with fresh statics. Fails if a thread will not leave native code; a later try may work.
CloisterError *cloister_stop(void);

// Domains. Wherever one is asked for, NULL is the default domain.

typedef struct CloisterDomain CloisterDomain;

typedef struct {
    const char *base_directory; // NULL for the default domain's
    uint64_t memory_limit;      // in bytes; 0 for none
    uint64_t cpu_milliseconds;  // 0 for no limit
} CloisterDomainOptions;

CloisterError *cloister_create_domain(const char *name, const CloisterDomainOptions *options, CloisterDomain **domain);
// On success, `domain` is no longer valid. Call this even for a domain that has ended by itself.
CloisterError *cloister_unload_domain(CloisterDomain *domain);
CloisterError *cloister_load(CloisterDomain *domain, const char *path);

// Calls

typedef struct CloisterObject CloisterObject;
typedef enum {
    CLOISTER_NULL,
    CLOISTER_BOOL,
    CLOISTER_INTEGER,
    CLOISTER_REAL,
    CLOISTER_STRING,
    CLOISTER_OBJECT
} CloisterKind;

// An integer also stands for a char, an enum, a pointer or a floating-point number, if it fits.
typedef struct {
    CloisterKind kind;
    union {
        bool boolean;
        int64_t integer;
        double real;
        const char *string;
        CloisterObject *object;
    };
} CloisterValue;

// A type is named as for Type.GetType, such as "Plugins.Greeter, Plugins". Without its assembly, it is looked for in
// those that are loaded. A method is public, and a property's are get_Name and set_Name. `result` may be NULL.
CloisterError *cloister_new(CloisterDomain *domain, const char *type, const CloisterValue *arguments, size_t count,
                            CloisterValue *result);
CloisterError *cloister_call(CloisterObject *object, const char *method, const CloisterValue *arguments, size_t count,
                             CloisterValue *result);
CloisterError *cloister_call_static(CloisterDomain *domain, const char *type, const char *method,
                                    const CloisterValue *arguments, size_t count, CloisterValue *result);
// Frees a result's string, or lets go of its object. Safe after that object's domain has gone.
void cloister_release(CloisterValue *result);

// The fast way to call a static method, whose arguments are converted as for a P/Invoke callback. An exception that
// leaves it is unhandled. Once the domain has ended, a call runs nothing and returns zero.
CloisterError *cloister_function_pointer(CloisterDomain *domain, const char *type, const char *method, void **function);
// Makes [DllImport(library)] find the function under that name, in every domain and across restarts.
void cloister_register_function(const char *library, const char *name, void *function);

// The module table, which lists every loaded assembly and whatever is registered here.

typedef struct CloisterModule CloisterModule;

// A part of a module. Either function may be NULL.
typedef struct {
    bool (*initialize)(void *context); // false if it has failed
    void (*finalize)(void *context);
    void *context;
} CloisterUnit;

typedef struct {
    char name[256];
    const void *base;
    size_t size;
    bool is_managed;
} CloisterModuleInfo;

// The units are copied.
CloisterModule *cloister_register_module(const char *name, const void *base, size_t size, const CloisterUnit *units,
                                         size_t count);
// Initializes the units in order, and stops at the first that fails. Returns how many have succeeded.
size_t cloister_initialize_module(CloisterModule *module);
// Finalizes those units in reverse, and calls the module-unload procedures. The way out does this for every module.
void cloister_unregister_module(CloisterModule *module);
// Fills in as many as fit, newest first, and returns how many there are.
size_t cloister_list_modules(CloisterModuleInfo *modules, size_t capacity);
// The address may be in a module's image, or in code that was compiled from it.
bool cloister_find_module(const void *address, CloisterModuleInfo *module);

// The way out. Returning from Main, Environment.Exit, cloister_exit and cloister_stop all:
//   1. run the exit procedures, newest first. One may add another, and ProcessExit is one.
//   2. report the run-time error, if one is still pending.
//   3. finalize every module, in the reverse of the order in which they were initialized.
//   4. call the module-unload procedures for each module.
//   5. call the process-exit procedure.
// Then all of these procedures are forgotten.

void cloister_add_exit_procedure(void (*procedure)(void *context), void *context);
void cloister_add_module_unload_procedure(void (*procedure)(const CloisterModuleInfo *module, void *context),
                                          void *context);
void cloister_set_process_exit_procedure(void (*procedure)(void *context), void *context);
// The code becomes the exit code. Zero withdraws the error.
void cloister_set_run_time_error(int code, const void *address);
__attribute__((noreturn)) void cloister_exit(int code);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
