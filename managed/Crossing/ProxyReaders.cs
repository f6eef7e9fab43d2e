using System;
using System.IO;
using System.Threading;
using System.Threading.Tasks;

namespace Cloister;

// An array that is passed to another domain is a copy, so reading into it there would fill nothing here.

[Extends("System.IO.Stream", Scope.Proxies)]
internal static class ProxyStream
{
    public static int Read(Stream stream, byte[] buffer, int offset, int count) => stream.Read(Part(buffer, offset, count).Span);

    public static void Write(Stream stream, byte[] buffer, int offset, int count) => stream.Write(Part(buffer, offset, count).Span);

    public static ValueTask<int> ReadAsync(Stream stream, Memory<byte> buffer, CancellationToken token) =>
        Fill(buffer, Runtime.AgentBeside(stream).ReadAsync(stream, buffer.Length, token));

    public static Task<int> ReadAsync(Stream stream, byte[] buffer, int offset, int count, CancellationToken token) =>
        ReadAsync(stream, Part(buffer, offset, count), token).AsTask();

    public static Task WriteAsync(Stream stream, byte[] buffer, int offset, int count, CancellationToken token) =>
        stream.WriteAsync(Part(buffer, offset, count), token).AsTask();

    public static IAsyncResult BeginRead(Stream stream, byte[] buffer, int offset, int count, AsyncCallback? callback, object? state) =>
        TaskToAsyncResult.Begin(ReadAsync(stream, buffer, offset, count, default), callback, state);

    public static IAsyncResult BeginWrite(Stream stream, byte[] buffer, int offset, int count, AsyncCallback? callback, object? state) =>
        TaskToAsyncResult.Begin(WriteAsync(stream, buffer, offset, count, default), callback, state);

    public static int EndRead(Stream _, IAsyncResult result) => TaskToAsyncResult.End<int>(result);

    public static void EndWrite(Stream _, IAsyncResult result) => TaskToAsyncResult.End(result);

    internal static Memory<T> Part<T>(T[] buffer, int offset, int count) =>
        (buffer ?? throw new ArgumentNullException(nameof(buffer))).AsMemory(offset, count);

    internal static async ValueTask<int> Fill<T>(Memory<T> buffer, Task<T[]> read)
    {
        T[] items = await read.ConfigureAwait(false);
        items.CopyTo(buffer);
        return items.Length;
    }
}

[Extends("System.IO.TextReader", Scope.Proxies)]
internal static class ProxyTextReader
{
    public static int Read(TextReader reader, char[] buffer, int index, int count) => reader.Read(ProxyStream.Part(buffer, index, count).Span);

    public static int ReadBlock(TextReader reader, char[] buffer, int index, int count) => reader.ReadBlock(ProxyStream.Part(buffer, index, count).Span);

    public static ValueTask<int> ReadAsync(TextReader reader, Memory<char> buffer, CancellationToken token) =>
        ProxyStream.Fill(buffer, Runtime.AgentBeside(reader).ReadAsync(reader, buffer.Length, fills: false, token));

    public static ValueTask<int> ReadBlockAsync(TextReader reader, Memory<char> buffer, CancellationToken token) =>
        ProxyStream.Fill(buffer, Runtime.AgentBeside(reader).ReadAsync(reader, buffer.Length, fills: true, token));

    public static Task<int> ReadAsync(TextReader reader, char[] buffer, int index, int count) =>
        ReadAsync(reader, ProxyStream.Part(buffer, index, count), default).AsTask();

    public static Task<int> ReadBlockAsync(TextReader reader, char[] buffer, int index, int count) =>
        ReadBlockAsync(reader, ProxyStream.Part(buffer, index, count), default).AsTask();
}
