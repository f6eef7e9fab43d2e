using System.Diagnostics;
using System.IO;
using System.IO.Compression;
using System.Runtime.InteropServices;
using System.Security.Cryptography;
using System.Text;

DirectoryInfo folder = Directory.CreateTempSubdirectory();
string path = Path.Combine(folder.FullName, "naïve.txt");
await File.WriteAllLinesAsync(path, ["one", "twö"]);
await using (FileStream stream = File.Open(path, FileMode.Append))
    await stream.WriteAsync("three"u8.ToArray());
Show(Text(File.ReadLines(path)) + new FileInfo(path).Length + Text(folder.EnumerateFiles().Select(f => f.Name)));
Try(() => File.ReadAllText(path + ".missing"));
Try(() => Directory.Delete(folder.FullName));
folder.Delete(recursive: true);

var packed = new MemoryStream();
using (var zip = new GZipStream(packed, CompressionLevel.Optimal, leaveOpen: true))
    zip.Write(new byte[10000]);
packed.Position = 0;
Show(new BinaryReader(new GZipStream(packed, CompressionMode.Decompress)).ReadBytes(20000).Length);
Show(Convert.ToHexString(SHA256.HashData("abc"u8)));

Environment.SetEnvironmentVariable("TEST_VALUE", "é=1");
using Process child = Process.Start(new ProcessStartInfo("sh", ["-c", "echo $TEST_VALUE; exit 5"]) { RedirectStandardOutput = true })!;
Show(child.StandardOutput.ReadToEnd().Trim());
await child.WaitForExitAsync();
Show((child.ExitCode, Environment.GetEnvironmentVariable("TEST_MISSING"), Text(args), Path.GetFileName(Environment.GetCommandLineArgs()[0])));

// The runtime survives SIGRTMIN, and a child does not inherit that.
using Process signaller = Process.Start("sh", ["-c", "kill -34 $PPID $$"]);
await signaller.WaitForExitAsync();
Show(signaller.ExitCode);

int[] numbers = [5, 3, 9, 1];
var text = new StringBuilder(40);
Native.Copy(text, "cöpied");
Show((Native.Length("naïve"), text.ToString(), Native.Divide(17, 5).Remainder, Native.Split(48, out int exponent), exponent, Native.IsDigit('7'), Native.Close(-1), Marshal.GetLastPInvokeError()));
Native.Sort(numbers, 4, sizeof(int), (ref int a, ref int b) => { GC.Collect(0); return a - b; });
Show(numbers);
unsafe
{
    Native.Sort(numbers, 4, sizeof(int), &Native.Descending);
    var absolute = (delegate* unmanaged<Native.Complex, double>)NativeLibrary.GetExport(NativeLibrary.Load("libm.so.6"), "cabs");
    Show(Text(numbers) + absolute(new Native.Complex(3, 4)));
    Show(Native.StartThread(out nint thread, 0, &Native.OnNativeThread, 20) + Native.JoinThread(thread, out nint result) + result);
}
Show(Marshal.GetDelegateForFunctionPointer<Native.Unary>(NativeLibrary.GetExport(NativeLibrary.Load("libc.so.6"), "abs"))(-4));
Try(Native.MissingLibrary);
Try(Native.MissingFunction);

internal static unsafe class Native
{
    public delegate int Comparison(ref int a, ref int b);
    public delegate int Unary(int value);
    public readonly record struct Quotient(long Value, long Remainder);
    public readonly record struct Complex(double Real, double Imaginary);

    [DllImport("libc", EntryPoint = "strlen")] public static extern nint Length([MarshalAs(UnmanagedType.LPUTF8Str)] string text);
    [DllImport("libc", EntryPoint = "strcpy")] public static extern nint Copy(StringBuilder to, string from);
    [DllImport("libc", EntryPoint = "ldiv")] public static extern Quotient Divide(long a, long b);
    [DllImport("libm.so.6", EntryPoint = "frexp")] public static extern double Split(double value, out int exponent);
    [DllImport("libc", EntryPoint = "isdigit")] public static extern bool IsDigit(int character);
    [DllImport("libc", EntryPoint = "close", SetLastError = true)] public static extern int Close(int descriptor);
    [DllImport("libc", EntryPoint = "qsort")] public static extern void Sort(int[] items, nint count, nint size, Comparison compare);
    [DllImport("libc", EntryPoint = "qsort")] public static extern void Sort(int[] items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);
    [DllImport("libc", EntryPoint = "pthread_create")] public static extern int StartThread(out nint thread, nint attributes, delegate* unmanaged<nint, nint> start, nint argument);
    [DllImport("libc", EntryPoint = "pthread_join")] public static extern int JoinThread(nint thread, out nint result);
    [DllImport("no-such-library")] public static extern void MissingLibrary();
    [DllImport("libc")] public static extern void MissingFunction();

    [UnmanagedCallersOnly] public static int Descending(int* a, int* b) => *b - *a;
    [UnmanagedCallersOnly] public static nint OnNativeThread(nint value) => new string('x', (int)value).Length + 1;
}
