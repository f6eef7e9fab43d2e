// The names by which the runtime knows the class library. Outside corelib/, private names appear only here and in
// the compiler's table of intrinsics. A name that the installed library lacks is fatal when it is first used.
#pragma once
#include "types/member.h"

// clang-format off
#define KNOWN_TYPES(X) /* id, namespace, name, element type */ \
    X(VOID, "System", "Void", VOID) X(BOOLEAN, "System", "Boolean", BOOLEAN) X(CHAR, "System", "Char", CHAR) \
    X(SBYTE, "System", "SByte", I1) X(BYTE, "System", "Byte", U1) X(INT16, "System", "Int16", I2) \
    X(UINT16, "System", "UInt16", U2) X(INT32, "System", "Int32", I4) X(UINT32, "System", "UInt32", U4) \
    X(INT64, "System", "Int64", I8) X(UINT64, "System", "UInt64", U8) X(SINGLE, "System", "Single", R4) \
    X(DOUBLE, "System", "Double", R8) X(INTPTR, "System", "IntPtr", I) X(UINTPTR, "System", "UIntPtr", U) \
    X(OBJECT, "System", "Object", OBJECT) \
    X(STRING, "System", "String", STRING) \
    X(TYPED_REFERENCE, "System", "TypedReference", TYPEDBYREF) \
    X(VALUE_TYPE, "System", "ValueType", END) \
    X(ENUM, "System", "Enum", END) \
    X(ARRAY, "System", "Array", END) \
    X(NULLABLE, "System", "Nullable`1", END) \
    X(INT128, "System", "Int128", END) \
    X(UINT128, "System", "UInt128", END) \
    X(DECIMAL128, "System.Numerics", "Decimal128", END) \
    X(VECTOR, "System.Numerics", "Vector`1", END) \
    X(VECTOR128, "System.Runtime.Intrinsics", "Vector128`1", END) \
    X(VECTOR256, "System.Runtime.Intrinsics", "Vector256`1", END) \
    X(VECTOR512, "System.Runtime.Intrinsics", "Vector512`1", END) \
    X(ILIST, "System.Collections.Generic", "IList`1", END) \
    X(ICOLLECTION, "System.Collections.Generic", "ICollection`1", END) \
    X(IENUMERABLE, "System.Collections.Generic", "IEnumerable`1", END) \
    X(IREADONLY_LIST, "System.Collections.Generic", "IReadOnlyList`1", END) \
    X(IREADONLY_COLLECTION, "System.Collections.Generic", "IReadOnlyCollection`1", END) \
    X(SZ_ARRAY_HELPER, "System", "SZArrayHelper", END) \
    X(DELEGATE, "System", "Delegate", END) \
    X(MULTICAST_DELEGATE, "System", "MulticastDelegate", END) \
    X(EXCEPTION, "System", "Exception", END) \
    X(TYPE_INITIALIZATION_EXCEPTION, "System", "TypeInitializationException", END) \
    X(WRAPPED_EXCEPTION, "System.Runtime.CompilerServices", "RuntimeWrappedException", END) \
    X(CRITICAL_FINALIZER_OBJECT, "System.Runtime.ConstrainedExecution", "CriticalFinalizerObject", END) \
    X(RUNTIME_TYPE, "System", "RuntimeType", END) \
    X(TYPE_HANDLE, "System", "RuntimeTypeHandle", END) \
    X(METHOD_HANDLE, "System", "RuntimeMethodHandle", END) \
    X(FIELD_HANDLE, "System", "RuntimeFieldHandle", END) \
    X(METHOD_STUB, "System", "RuntimeMethodInfoStub", END) \
    X(FIELD_STUB, "System", "RuntimeFieldInfoStub", END) \
    X(RAW_DATA, "System.Runtime.CompilerServices", "RawData", END) \
    X(RAW_ARRAY_DATA, "System.Runtime.CompilerServices", "RawArrayData", END) \
    X(THREAD, "System.Threading", "Thread", END) \
    X(MONITOR, "System.Threading", "Monitor", END) \
    X(BIT_CONVERTER, "System", "BitConverter", END) \
    X(GC, "System", "GC", END) \
    X(BY_REFERENCE_OBJECT, "System", "MarshalByRefObject", END) \
    X(ABORT_EXCEPTION, "System.Threading", "ThreadAbortException", END) \
    X(STREAM, "System.IO", "Stream", END) \
    X(SPAN, "System", "Span`1", END) \
    X(READ_ONLY_SPAN, "System", "ReadOnlySpan`1", END) \
    X(TASK, "System.Threading.Tasks", "Task", END) \
    X(CANCELLATION_TOKEN, "System.Threading", "CancellationToken", END) \
    X(SERIALIZATION_INFO, "System.Runtime.Serialization", "SerializationInfo", END) \
    X(STARTUP_HOOKS, "System", "StartupHookProvider", END) \
    X(APP_CONTEXT, "System", "AppContext", END) \
    X(APP_DOMAIN, "System", "AppDomain", END) \
    X(ENVIRONMENT, "System", "Environment", END)

#define KNOWN_METHODS(X) /* id, type, name, parameter count */ \
    X(OBJECT_FINALIZE, OBJECT, "Finalize", 0) \
    X(OBJECT_TO_STRING, OBJECT, "ToString", 0) \
    X(OBJECT_EQUALS, OBJECT, "Equals", 1) \
    X(OBJECT_GET_HASH_CODE, OBJECT, "GetHashCode", 0) \
    X(TYPE_INITIALIZATION_EXCEPTION_NEW, TYPE_INITIALIZATION_EXCEPTION, ".ctor", 2) \
    X(WRAPPED_EXCEPTION_NEW, WRAPPED_EXCEPTION, ".ctor", 1) \
    X(THREAD_START, THREAD, "StartCallback", 1) \
    X(MONITOR_ENTER, MONITOR, "Enter", 1) \
    X(MONITOR_EXIT, MONITOR, "Exit", 1) \
    X(GC_RUN_FINALIZERS, GC, "RunFinalizers", 0) \
    X(APP_CONTEXT_SETUP, APP_CONTEXT, "Setup", 4) \
    X(ON_PROCESS_EXIT, APP_CONTEXT, "OnProcessExit", 0) \
    X(ON_UNHANDLED_EXCEPTION, APP_CONTEXT, "OnUnhandledException", 1) \
    X(ON_FIRST_CHANCE, APP_CONTEXT, "OnFirstChanceException", 2) \
    X(APP_DOMAIN_CURRENT, APP_DOMAIN, "get_CurrentDomain", 0) \
    X(EXCEPTION_GET_MESSAGE, EXCEPTION, "get_Message", 0) \
    X(RUN_STARTUP_HOOKS, STARTUP_HOOKS, "ManagedStartup", 2) \
    X(PRESERVE_STACK_TRACE, EXCEPTION, "InternalPreserveStackTrace", 0) \
    X(SERIALIZATION_INFO_NEW, SERIALIZATION_INFO, ".ctor", 2) \
    X(SERIALIZATION_INFO_ADD, SERIALIZATION_INFO, "AddValueInternal", 3) \
    X(INITIALIZE_COMMAND_LINE, ENVIRONMENT, "InitializeCommandLineArgs", 3)

#define KNOWN_FIELDS(X) /* id, type, name */ \
    X(STRING_EMPTY, STRING, "Empty") \
    X(DELEGATE_TARGET, DELEGATE, "_target") \
    X(DELEGATE_CODE, DELEGATE, "_methodPtr") \
    X(DELEGATE_OPEN_CODE, DELEGATE, "_methodPtrAux") \
    X(DELEGATE_LIST, DELEGATE, "_helperObject") \
    X(DELEGATE_EXTRA, DELEGATE, "_extraData") \
    X(EXCEPTION_MESSAGE, EXCEPTION, "_message") \
    X(EXCEPTION_INNER, EXCEPTION, "_innerException") \
    X(THREAD_NAME, THREAD, "_name") \
    X(EXCEPTION_HRESULT, EXCEPTION, "_HResult") \
    X(EXCEPTION_TRACE, EXCEPTION, "_stackTrace") \
    X(EXCEPTION_TRACE_TEXT, EXCEPTION, "_stackTraceString") \
    X(EXCEPTION_METHOD, EXCEPTION, "_exceptionMethod") \
    X(WRAPPED_OBJECT, WRAPPED_EXCEPTION, "_wrappedException") \
    X(SERIALIZATION_NAMES, SERIALIZATION_INFO, "_names") \
    X(SERIALIZATION_VALUES, SERIALIZATION_INFO, "_values") \
    X(SERIALIZATION_COUNT, SERIALIZATION_INFO, "_count") \
    X(SERIALIZATION_TYPE, SERIALIZATION_INFO, "_rootType") \
    X(DOMAIN_UNLOAD_HANDLER, APP_DOMAIN, "DomainUnload") \
    X(PROCESS_EXIT_HANDLER, APP_DOMAIN, "ProcessExit") \
    X(FIRST_CHANCE_HANDLER, APP_CONTEXT, "FirstChanceException") \
    X(RUNTIME_TYPE_HANDLE, RUNTIME_TYPE, "m_handle") \
    X(METHOD_STUB_VALUE, METHOD_STUB, "m_value") \
    X(FIELD_STUB_VALUE, FIELD_STUB, "m_fieldHandle") \
    X(THREAD_NATIVE, THREAD, "_DONT_USE_InternalThread") \
    X(THREAD_ID, THREAD, "_managedThreadId") \
    X(THREAD_PRIORITY, THREAD, "_priority") \
    X(THREAD_IS_DEAD, THREAD, "_isDead")

// The fields in which exceptions keep an Error's subject.
#define KNOWN_EXCEPTION_SUBJECT_FIELDS {"_paramName", "_className", "_fileName", "<FileName>k__BackingField"}
// The static methods that do the work of String's constructors.
#define KNOWN_STRING_FACTORY "Ctor"

#define AS_ENUM(id, ...) KNOWN_##id,
typedef enum {
    KNOWN_TYPES(AS_ENUM) KNOWN_TYPE_COUNT,
    KNOWN_FIRST_ARRAY_INTERFACE = KNOWN_ILIST, KNOWN_LAST_ARRAY_INTERFACE = KNOWN_IREADONLY_COLLECTION,
} KnownType;
typedef enum { KNOWN_METHODS(AS_ENUM) KNOWN_METHOD_COUNT } KnownMethod;
typedef enum { KNOWN_FIELDS(AS_ENUM) KNOWN_FIELD_COUNT } KnownField;
#undef AS_ENUM
// clang-format on

typedef struct {
    Module *corelib;
    Type *types[KNOWN_TYPE_COUNT];
    Method *methods[KNOWN_METHOD_COUNT];
    Field *fields[KNOWN_FIELD_COUNT];
} KnownTable;

extern KnownTable known_table;

void known_init(Module *corelib);
Type *known_type_named(const char *space, const char *name);
// type_complete, for types whose failure to load would mean a broken class library.
Type *known_completed(Type *type);
Method *known_method_slow(KnownMethod id);
Field *known_field_slow(KnownField id);

static inline Module *known_corelib(void) { return known_table.corelib; }
static inline Type *known_type(KnownType id) { return known_table.types[id]; }
static inline Type *known_complete(KnownType id)
{
    return OBSERVE(known_type(id)->level) == LEVEL_COMPLETE ? known_type(id) : known_completed(known_type(id));
}
static inline Method *known_method(KnownMethod id) { return known_table.methods[id] ?: known_method_slow(id); }
static inline Field *known_field(KnownField id) { return known_table.fields[id] ?: known_field_slow(id); }
// The type is laid out.
static inline bool type_is_delegate(const Type *type) { return type->parent == known_type(KNOWN_MULTICAST_DELEGATE); }

// The type that a signature abbreviates as `element`, or NULL.
Type *known_element_type(ElementType element);
// For a value type of the class library: its element type if it is primitive, and otherwise ELEMENT_VALUETYPE.
ElementType known_primitive_kind(MdName name);
// The alignment that the ABI asks of the type beyond its fields', or 0.
uint32_t known_alignment(const Type *definition);
// The class of EqualityComparer<T>.Default, or of Comparer<T>.Default.
Type *known_default_comparer(Type *type, bool for_equality, Error *err);
