// Calls Windows DLLs, which lie beside it.
using System;
using System.IO;
using System.IO.Compression;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading.Tasks;
using Microsoft.Win32.SafeHandles;

internal record struct Small(float X, float Y);
internal record struct Middle(double Real, int Whole);
internal record struct Large(long A, long B, long C);

internal static unsafe class Caller
{
    private delegate Large Mixer(int a, double b, Small c, Middle d, float e, Large f, int g, double h);
    private delegate int Row(nint context, int count, nint* values, nint* names);

    [DllImport("library")] private static extern Large mix(int a, double b, Small c, Middle d, float e, Large f, int g, double h);
    [DllImport("LIBRARY.DLL")] private static extern Large call_mixer(Mixer mixer);
    [DllImport("library")] private static extern Mixer get_mixer();
    [DllImport("library")] private static extern Small swap(Small value);
    [DllImport("library")] private static extern Middle halve(Middle value);
    [DllImport("library")] private static extern double apply(delegate* unmanaged<double, double> function, double value);
    [DllImport("library", EntryPoint = "measure", CharSet = CharSet.Ansi, BestFitMapping = false)] private static extern int MeasureNarrow([MarshalAs(UnmanagedType.LPUTF8Str)] string text);
    [DllImport("library", EntryPoint = "measure", CharSet = CharSet.Unicode)] private static extern int MeasureWide(string text);
    [DllImport("library", EntryPoint = "#7")] private static extern int CountInThread();
    [DllImport("library")] private static extern int call_on_new_thread(delegate* unmanaged<nint, int> function, nint argument);

    [DllImport("Kernel32.dll")] private static extern int GetCurrentProcessId();
    [DllImport("kernel32")] private static extern void NoSuchFunction();
    [DllImport("KERNEL32", CharSet = CharSet.Unicode, SetLastError = true)]
    private static extern SafeFileHandle CreateFile(string path, uint access, int sharing, nint security, int disposition, int flags, nint template);

    [DllImport("zlib1")] private static extern int compress(byte[] output, ref int outputSize, byte[] input, int size);
    [DllImport("e_sqlite3")] private static extern int sqlite3_open(byte[] path, out nint database);
    [DllImport("e_sqlite3")] private static extern int sqlite3_exec(nint database, byte[] commands, Row row, nint context, nint error);
    [DllImport("e_sqlite3")] private static extern int sqlite3_close(nint database);

    [UnmanagedCallersOnly] private static double Square(double value) => value * value;
    [UnmanagedCallersOnly] private static int Collect(nint value) { GC.Collect(); return (int)value + CountInThread(); }

    private static void UseConventions()
    {
        Console.WriteLine(mix(1, 2, new(3, 4), new(5, 6), 7, new(8, 9, 10), 11, 12));
        Console.WriteLine(call_mixer((a, b, c, d, e, f, g, h) => get_mixer()(a, b, c, d, e, f, g, h)));
        Console.WriteLine($"{swap(new(1, 2))} {halve(new(3, 8))} {apply(&Square, 1.5)} {MeasureNarrow("é")} {MeasureWide("é")}");
        Console.WriteLine($"{CountInThread()} {Task.Factory.StartNew(CountInThread, default, TaskCreationOptions.LongRunning, TaskScheduler.Default).Result} {call_on_new_thread(&Collect, 1000)}");
        nint library = NativeLibrary.Load(Path.Combine(AppContext.BaseDirectory, "library.dll"));
        Console.WriteLine(((delegate* unmanaged<Small, Small>)NativeLibrary.GetExport(library, "swap"))(new(5, 6)));
        NativeLibrary.Free(library);
        try
        {
            Console.WriteLine(((object)null!).ToString());
        }
        catch (NullReferenceException)
        {
            Console.WriteLine("null is still null");
        }
    }

    private static void UseKernel(string folder)
    {
        const uint write = 0x40000000;
        using (SafeFileHandle absent = CreateFile(folder + @"\absent", write, 0, 0, (int)FileMode.Open, 0, 0))
            Console.WriteLine($"{GetCurrentProcessId() == Environment.ProcessId} {absent.IsInvalid} {Marshal.GetLastWin32Error()}");
        using (var stream = new FileStream(CreateFile(folder + @"\new", write, 0, 0, (int)FileMode.Create, 0, 0), FileAccess.Write))
            stream.Write("written"u8);
        Console.WriteLine(File.ReadAllText(folder + "/new"));
        try
        {
            NoSuchFunction();
        }
        catch (EntryPointNotFoundException e)
        {
            Console.WriteLine(e.Message);
        }
    }

    private static void UseOthers(string folder)
    {
        byte[] input = Encoding.UTF8.GetBytes(string.Join(' ', Enumerable.Range(0, 50000))), output = new byte[input.Length];
        int size = output.Length, status = compress(output, ref size, input, input.Length);
        using var restored = new MemoryStream();
        using (var zlib = new ZLibStream(new MemoryStream(output, 0, size), CompressionMode.Decompress))
            zlib.CopyTo(restored);
        Console.WriteLine($"{status} {size < input.Length / 2} {restored.ToArray().SequenceEqual(input)}");

        foreach (string commands in new[] { "pragma journal_mode = wal; create table t as with recursive n(i) as (select 1 union all select i + 1 from n limit 1000) select i from n", "select sum(i), date('2001-02-03', '+1 month') from t" })
        {
            status = sqlite3_open(Encoding.UTF8.GetBytes(folder + "/data.db\0"), out nint database);
            status |= sqlite3_exec(database, Encoding.UTF8.GetBytes(commands + '\0'), (_, count, values, _) =>
            {
                for (int i = 0; i < count; i++)
                    Console.Write($"{Marshal.PtrToStringUTF8(values[i])} ");
                return 0;
            }, 0, 0);
            Console.WriteLine(status | sqlite3_close(database));
        }
    }

    private static void Main(string[] args)
    {
        UseConventions();
        UseKernel(args[0]);
        UseOthers(args[0]);
    }
}
