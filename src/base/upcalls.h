// The few calls that go from a lower layer to a higher one. The host fills the table before anything else runs.
#pragma once
#include "base/os.h"

struct AssemblyName;
struct Field;
struct Heap;
struct LoadContext;
struct Method;
struct Module;
struct Object;
struct Signature;
struct Type;

typedef struct {
    // types/ asks vm/ for the code that fills a vtable slot on first use.
    void *(*slot_thunk)(uint32_t slot);
    // types/ tells vm/ of each module, under the loader lock.
    void (*module_registered)(struct Module *module);
    // types/ asks managed code. These two are NULL until managed code can run. `step` is a ResolveStep.
    bool (*resolve_assembly)(int step, struct LoadContext *context, const struct AssemblyName *name,
                             struct Module *requester, struct Module **out, Error *err);
    void (*assembly_loaded)(struct Module *module);

    // gc/ asks vm/.
    void (*stop_threads)(struct Heap *heap);
    void (*mark_roots)(struct Heap *heap);
    // In a full collection, once there is a collectible loader heap.
    void (*mark_loaders_of)(struct Heap *heap, struct Object *object);
    void (*sweep_loaders)(struct Heap *heap);
    void (*resume_threads)(struct Heap *heap);

    // vm/ asks jit/ for a method's Code.
    void *(*compile_method)(struct Method *method, Error *err);
    // jit/ asks interop/ and corelib/ to set Method.body, for a method whose IL is missing or is to be replaced.
    bool (*generate_body)(struct Method *method, Error *err);
    // jit/ asks interop/ for a stub that converts the arguments of a call through a native pointer, which it takes
    // last. Leaves *out NULL if they pass as they are.
    bool (*converting_call)(struct Method *caller, const struct Signature *signature, struct Method **out, Error *err);
    // vm/ asks interop/ for the address at which native code can call a method in this domain.
    void *(*function_pointer)(struct Method *method, Error *err);
    // types/ and jit/ ask domain/ for the method that forwards a call on a proxy, and for one that reads or writes a
    // field of what may be a proxy.
    struct Method *(*proxy_stub)(struct Method *method, Error *err);
    struct Method *(*field_accessor)(struct Field *field, bool stores, Error *err);
    // vm/ asks domain/ to raise UnhandledException in the default domain, with a copy of the exception.
    void (*share_unhandled)(struct Object *exception);
    // domain/ and interop/ ask corelib/ what a name means in this domain. `requester` may be NULL.
    struct Type *(*parse_type_name)(struct Module *requester, Bytes name, Error *err);
} Upcalls;

extern Upcalls upcalls;
