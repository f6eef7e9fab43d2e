// Errors travel by return value. Each kind names the managed exception that it becomes if it reaches managed code.
#pragma once
#include "base/base.h"

#define ERROR_KINDS(X) /* id, namespace, exception */                                   \
    X(AMBIGUOUS_IMPLEMENTATION, "System.Runtime", "AmbiguousImplementationException")   \
    X(APPLICATION, "System", "ApplicationException")                                    \
    X(ARGUMENT, "System", "ArgumentException")                                          \
    X(ARGUMENT_NULL, "System", "ArgumentNullException")                                 \
    X(ARGUMENT_OUT_OF_RANGE, "System", "ArgumentOutOfRangeException")                   \
    X(ARRAY_TYPE_MISMATCH, "System", "ArrayTypeMismatchException")                      \
    X(BAD_IMAGE, "System", "BadImageFormatException")                                   \
    X(CUSTOM_ATTRIBUTE_FORMAT, "System.Reflection", "CustomAttributeFormatException")   \
    X(DIVIDE_BY_ZERO, "System", "DivideByZeroException")                                \
    X(DOMAIN_UNLOADED, "System", "AppDomainUnloadedException")                          \
    X(CANNOT_UNLOAD, "System", "CannotUnloadAppDomainException")                        \
    X(SERIALIZATION, "System.Runtime.Serialization", "SerializationException")          \
    X(DLL_NOT_FOUND, "System", "DllNotFoundException")                                  \
    X(DUPLICATE_WAIT_OBJECT, "System", "DuplicateWaitObjectException")                  \
    X(ENTRY_POINT_NOT_FOUND, "System", "EntryPointNotFoundException")                   \
    X(FIELD_ACCESS, "System", "FieldAccessException")                                   \
    X(FILE_LOAD, "System.IO", "FileLoadException")                                      \
    X(FILE_NOT_FOUND, "System.IO", "FileNotFoundException")                             \
    X(FORMAT, "System", "FormatException")                                              \
    X(INDEX_OUT_OF_RANGE, "System", "IndexOutOfRangeException")                         \
    X(INVALID_CAST, "System", "InvalidCastException")                                   \
    X(INVALID_OPERATION, "System", "InvalidOperationException")                         \
    X(INVALID_PROGRAM, "System", "InvalidProgramException")                             \
    X(IO, "System.IO", "IOException")                                                   \
    X(MARSHAL_DIRECTIVE, "System.Runtime.InteropServices", "MarshalDirectiveException") \
    X(MEMBER_ACCESS, "System", "MemberAccessException")                                 \
    X(MISSING_FIELD, "System", "MissingFieldException")                                 \
    X(MISSING_METHOD, "System", "MissingMethodException")                               \
    X(NOT_IMPLEMENTED, "System", "NotImplementedException")                             \
    X(NOT_SUPPORTED, "System", "NotSupportedException")                                 \
    X(NULL_REFERENCE, "System", "NullReferenceException")                               \
    X(OUT_OF_MEMORY, "System", "OutOfMemoryException")                                  \
    X(OVERFLOW, "System", "OverflowException")                                          \
    X(PATH_TOO_LONG, "System.IO", "PathTooLongException")                               \
    X(PLATFORM_NOT_SUPPORTED, "System", "PlatformNotSupportedException")                \
    X(SECURITY, "System.Security", "SecurityException")                                 \
    X(SEMAPHORE_FULL, "System.Threading", "SemaphoreFullException")                     \
    X(SYNCHRONIZATION_LOCK, "System.Threading", "SynchronizationLockException")         \
    X(THREAD_INTERRUPTED, "System.Threading", "ThreadInterruptedException")             \
    X(THREAD_STATE, "System.Threading", "ThreadStateException")                         \
    X(TYPE_LOAD, "System", "TypeLoadException")                                         \
    X(UNAUTHORIZED_ACCESS, "System", "UnauthorizedAccessException")                     \
    X(VERIFICATION, "System.Security", "VerificationException")

#define AS_ENUM(id, ...) ERROR_##id,
typedef enum {
    ERROR_NONE,
    ERROR_THROWN, // managed code threw; the exception is in `thrown`, or else described by `subject` and `message`
    ERROR_KINDS(AS_ENUM) ERROR_KIND_COUNT
} ErrorKind;
#undef AS_ENUM

// An Error lives on the stack, where the collector finds `thrown`.
typedef struct {
    ErrorKind kind;
    struct Object *thrown;
    char message[1024]; // empty for the exception's default message
    char subject[256];  // the file or type at fault, for the exceptions that carry one
} Error;

// Returns false, so that a caller can report and fail in one statement.
PRINTF(3) bool error_set(Error *err, ErrorKind kind, const char *format, ...);
bool error_set_kind(Error *err, ErrorKind kind);
void error_set_subject(Error *err, const char *subject);
const char *error_exception_namespace(ErrorKind kind);
const char *error_exception_name(ErrorKind kind);

// error_set for functions that return a pointer.
#define FAIL(err, ...) (error_set(err, __VA_ARGS__), NULL)
