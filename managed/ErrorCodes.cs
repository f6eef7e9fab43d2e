using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;

namespace Cloister;

/// <summary>Finds the exception for an HRESULT by asking each kind for its own.</summary>
[Extends("System.Runtime.InteropServices.Marshal")]
internal static class ErrorCodes
{
    private static readonly Type[] Kinds =
    [
        .. typeof(object).Assembly.GetExportedTypes()
            .Where(type => type.IsAssignableTo(typeof(Exception)) && !type.IsAbstract && !type.IsAssignableTo(typeof(ExternalException)) && type.GetConstructor([]) != null)
            .OrderBy(Depth),
    ];

    public static Exception GetExceptionForHRInternal(int errorCode, nint errorInfo)
    {
        const int sharingViolation = unchecked((int)0x80070020), lockViolation = unchecked((int)0x80070021), moduleNotFound = unchecked((int)0x8007007E), invalidName = unchecked((int)0x8007007B), badPointer = unchecked((int)0x80004003);
        Exception exception = errorCode is sharingViolation or lockViolation ? new FileLoadException() : errorCode is moduleNotFound or invalidName ? new FileNotFoundException()
            : errorCode == badPointer ? (Exception)Activator.CreateInstance(typeof(NullReferenceException))!
            : Kinds.Select(kind => (Exception)Activator.CreateInstance(kind)!).FirstOrDefault(candidate => candidate.HResult == errorCode)
            ?? (Exception)Activator.CreateInstance(typeof(COMException), $"0x{errorCode:X8}")!;
        exception.HResult = errorCode;
        return exception;
    }

    private static int Depth(Type type) => type.BaseType == null ? 0 : 1 + Depth(type.BaseType);
}
