"""Bad files and bad IL get a clear error, and never a crash. Those that are only odd run."""

import random
import shutil
import signal
import struct

import tools

HELLO = tools.ROOT / "examples" / "hello" / "hello.cs"

# Each body, and what the exception must say about it.
INVALID_IL = {
    "pop ret": "the stack is empty",
    "ldc.i4.1 ret": "ret leaves values on the stack",
    "ldarg.3 pop ret": "there is no argument 3",
    "nop": "runs past the end",
    "ldc.r8 1.0 ldc.i4.1 add pop ret": "wrong type",
    "call int32 Opaque() brtrue done ldc.i4.0 done: ret": "different depths",
    "endfinally": "outside the kind of handler",
    ".emitbyte 0xEE ret": "unknown",
}

MEMBERS = """
    foreach (var type in new[] { typeof(A), typeof(B) })
        foreach (var member in type.GetMembers())
            System.Console.WriteLine($"{member.DeclaringType} {member} {type.Module.ResolveMember(type.GetFields()[0].MetadataToken).DeclaringType}");
    System.Console.WriteLine(A.One(1) + B.Two(2) + typeof(A).GetMethods()[0].GetParameters()[0].Name);
    class A { public static int X; public static string One(int a) => "one" + ++X; }
    class B { public static int Y; public static string Two(int b) => "two" + --Y; }"""


def with_streams(image: bytes, change) -> bytes:
    """A copy of a 32-bit image whose metadata has the streams that `change` makes from a dictionary of the old ones."""
    def number(offset):
        return struct.unpack_from("<I", image, offset)[0]

    optional = number(0x3C) + 24
    sections = [optional + 224 + 40 * i for i in range(image[optional - 18])]

    def place(address):
        return next(address - number(s + 12) + number(s + 20) for s in reversed(sections) if address >= number(s + 12))

    directory = place(number(optional + 208)) + 8
    root = place(number(directory))
    count = root + 18 + number(root + 12)
    old, cursor = {}, count + 2
    for _ in range(image[count]):
        name = image[cursor + 8:image.index(0, cursor + 8)]
        old[name] = image[root + number(cursor):][:number(cursor + 4)]
        cursor += 12 + len(name) // 4 * 4
    streams = [(name + bytes(4 - len(name) % 4), data + bytes(-len(data) % 4)) for name, data in change(old)]
    metadata = image[root:count] + struct.pack("<H", len(streams))
    offset = len(metadata) + sum(8 + len(name) for name, _ in streams)
    for name, data in streams:
        metadata += struct.pack("<II", offset, len(data)) + name
        offset += len(data)
    metadata += b"".join(data for _, data in streams)

    # It goes at the end of the last section.
    result = bytearray(image + metadata + bytes(-len(metadata) % 512))
    address, start = number(sections[-1] + 12), number(sections[-1] + 20)
    size = len(result) - start
    struct.pack_into("<II", result, directory, address + len(image) - start, len(metadata))
    struct.pack_into("<III", result, sections[-1] + 8, size, address, size)
    struct.pack_into("<I", result, optional + 56, address + size + -size % number(optional + 32))
    return bytes(result)


def with_pointer_tables(tables: bytes) -> bytes:
    """Adds FieldPtr, MethodPtr and ParamPtr to a small assembly, and with them makes A and B trade members."""
    row_sizes = {0: 10, 1: 6, 2: 14, 4: 6, 6: 14, 8: 6}
    swaps = {4: (-1, -2), 6: (-2, -4), 8: (0, 0)}
    present = struct.unpack_from("<Q", tables, 8)[0]
    cursor = 24 + 4 * present.bit_count()
    counts, rows = b"", b""
    for (table, size), count in zip(row_sizes.items(), struct.unpack_from("<6I", tables, 24)):
        if table in swaps:
            order, (a, b) = list(range(1, count + 1)), swaps[table]
            order[a], order[b] = order[b], order[a]
            counts += struct.pack("<I", count)
            rows += struct.pack(f"<{count}H", *order)
        counts += struct.pack("<I", count)
        rows += tables[cursor:cursor + count * size]
        cursor += count * size
    later_counts = tables[48:24 + 4 * present.bit_count()]
    return tables[:8] + struct.pack("<Q", present | 0b10101000) + tables[16:24] + counts + later_counts + rows + tables[cursor:]


class BadInput(tools.TestInFolder):
    def setUp(self):
        super().setUp()
        self.hello = tools.build(tools.OUTPUT / "hello" / "hello.dll", [HELLO])

    def assert_refused(self, path, cause):
        result = tools.cloister(path)
        self.assertEqual((1, "", 1), (result.status, result.stdout, result.stderr.count("\n")), result.stderr)
        self.assertIn(path.stem, result.stderr)
        self.assertIn(cause, result.stderr)

    def test_missing_file(self):
        self.assert_refused(self.folder / "absent.dll", "No such file")

    def test_folder(self):
        self.assert_refused(self.folder, "Is a directory")

    def test_empty_file(self):
        self.assert_refused(self.write("empty.dll", ""), "empty")

    def test_other_kind_of_file(self):
        self.assert_refused(self.write("script.dll", "#!/bin/sh\n"), "not a .NET assembly")

    def test_truncated_file(self):
        content = self.hello.read_bytes()
        for length in (10, 100, 200, 600, len(content) // 2):
            self.assert_refused(self.write("short.dll", content[:length]), "truncated")

    def test_library(self):
        self.assert_refused(tools.build(self.folder / "library.dll", [self.write("library.cs", "public class C;")], "-target:library"), "no entry point")

    def test_configuration(self):
        program = self.write("app.dll", self.hello.read_bytes())
        self.write("app.runtimeconfig.json", '{"runtimeOptions": ')
        self.assert_refused(program, "not valid JSON")
        self.write("app.runtimeconfig.json", tools.RUNTIME_CONFIG.replace("11.0.0", "12.0.0"))
        self.assert_refused(program, "12.0.0")
        self.write("app.runtimeconfig.json", "\ufeff// saved on Windows\r\n" + tools.RUNTIME_CONFIG)
        self.assertEqual(tools.oracle(self.hello), tools.cloister("run", program))

    def test_missing_class_library(self):
        result = tools.cloister(self.hello, env={"DOTNET_ROOT": str(self.folder)})
        self.assertEqual(1, result.status)
        self.assertIn(f"'{self.folder}', which has no Microsoft.NETCore.App 11.0", result.stderr)

    def test_missing_or_changed_dependency(self):
        def library(members):
            (self.folder / "dependency.dll").unlink(missing_ok=True)
            return tools.build(self.folder / "dependency.dll", [self.write("dependency.cs", members)], "-target:library")

        source = self.write("app.cs", """
            try { Use(); } catch (System.Exception e) { System.Console.WriteLine(e.GetType() + e.Message); }
            static void Use() => System.Console.WriteLine(C.Get(C.Value));""")
        dependency = library("public class C { public static int Value; public static int Get(int a) => a; }")
        program = tools.build(self.folder / "app.dll", [source], f"-r:{dependency}")
        for members in ("public class C { public static int Value; }", "public class C { public const int Value = 1; }", "public class C;", "public class D;", None):
            library(members) if members else dependency.unlink()
            expected = tools.oracle(program)
            self.assertIn("Exception", expected.stdout)
            self.assertEqual(expected, tools.cloister(program))

    def test_invalid_il(self):
        for body, cause in INVALID_IL.items():
            source = self.write("bad.il", f""".assembly extern mscorlib {{ }} .assembly bad {{ }}
                .method static int32 Opaque() noinlining {{ ldc.i4.0 ret }}
                .method static void Bad() {{ {body} }}
                .method static void Main() {{ .entrypoint call void Bad() ret }}""")
            (self.folder / "bad.dll").unlink(missing_ok=True)
            result = tools.cloister(tools.build(self.folder / "bad.dll", [source]))
            self.assertRegex(result.stderr, f"^Unhandled exception. System.InvalidProgramException: .*Bad' of assembly 'bad'.*{cause}", body)

    def test_a_branch_into_a_finally_handler_does_not_break_the_compiler(self):
        source = self.write("odd.il", """.assembly extern mscorlib { } .assembly odd { }
            .method static int32 Opaque() noinlining { ldc.i4.0 ret }
            .method static int32 Main() { .entrypoint call int32 Opaque() brfalse start ldc.i4.3 br inside
                start: .try { leave done } finally { call int32 Opaque() inside: pop endfinally } done: ldc.i4.7 ret }""")
        self.assertEqual((7, "", ""), tools.cloister(tools.build(self.folder / "odd.dll", [source]), env=tools.TOP_TIER))

    def test_metadata_as_obfuscators_write_it(self):
        def uncompressed(streams, change=bytes):
            return [(b"#-", change(streams.pop(b"#~"))), *streams.items()]

        decoys = [(b"#Strings", b"\0"), (b"#Blob", b"\0"), (b"#US", b"\0")]
        changes = {
            "pointer tables": lambda streams: uncompressed(streams, with_pointer_tables),
            "decoys first": lambda streams: [*decoys, *streams.items()],
            "decoys last": lambda streams: [*uncompressed(streams), *decoys],
            "decoys and a schema": lambda streams: [*streams.items(), *decoys, (b"#Schema", b"\0")],
            "other case": lambda streams: [(name.lower(), data) for name, data in uncompressed(streams)],
        }
        program = tools.build(self.folder / "members.dll", [self.write("members.cs", MEMBERS)])
        image = program.read_bytes()
        for name, change in changes.items():
            with self.subTest(name):
                program.write_bytes(with_streams(image, change))
                expected = tools.oracle(program)
                self.assertIn("one", expected.stdout, expected.stderr)
                self.assertEqual(expected, tools.cloister(program))

    def test_dynamic_casts_fail_by_name(self):
        source = self.write("cast.cs", """
            using System;
            ((IDisposable)(object)new Anything()).Dispose();
            class Anything : System.Runtime.InteropServices.IDynamicInterfaceCastable {
                public bool IsInterfaceImplemented(RuntimeTypeHandle type, bool throws) => true;
                public RuntimeTypeHandle GetInterfaceImplementation(RuntimeTypeHandle type) => type; }""")
        self.assertRegex(tools.cloister(tools.build(self.folder / "cast.dll", [source])).stderr, "NotImplementedException.*IDynamicInterfaceCastable")

    def test_only_framework_programs_may_write_to_readonly_statics(self):
        source = self.write("settled.cs", """
            class Program {
                public static readonly string Text;
                static void Main() {
                    try { typeof(Program).GetField("Text").SetValue(null, "written"); } catch (System.FieldAccessException) { }
                    System.Console.WriteLine(typeof(Program).GetField("Text").GetValue(null) ?? "refused"); } }""")
        program = tools.build(self.folder / "settled.dll", [source])
        self.assertEqual(tools.oracle(program), tools.cloister(program))
        source.write_text(source.read_text().replace("Text;", 'Text = "first";'))
        program = tools.build_for_framework(self.folder / "old" / "settled.exe", source)
        self.assertEqual(tools.run("mono", program), tools.cloister(program))

    def test_stack_overflow(self):
        result = tools.cloister(tools.build(self.folder / "deep.dll", [self.write("deep.cs", "return Deep(1); static int Deep(int n) => Deep(n + 1) + 1;")]))
        self.assertEqual(-signal.SIGABRT, result.status)
        self.assertRegex(result.stderr, "^Stack overflow.\n.*Deep")

    def test_out_of_memory(self):
        source = self.write("greedy.cs", """
            var kept = new System.Collections.Generic.List<byte[]>();
            try { for (;;) kept.Add(new byte[1 << 20]); } catch (System.OutOfMemoryException) { kept.Clear(); }
            System.Console.WriteLine("recovered");""")
        result = tools.cloister(tools.build(self.folder / "greedy.dll", [source]), env={"DOTNET_GCHeapHardLimit": "4000000"})
        self.assertEqual((0, "recovered\n", ""), result)

    def test_corrupted_bytes(self):
        content = self.hello.read_bytes()
        generator = random.Random(1)
        used = [index for index, byte in enumerate(content) if byte]
        for attempt in range(300):
            damaged = bytearray(content)
            for index in generator.sample(used, 3):
                damaged[index] = generator.randrange(256)
            path = self.write("damaged.dll", bytes(damaged))
            result = tools.cloister(path)
            is_clean = result.status == 0 or result.stderr.startswith(("cloister: ", "Unhandled exception. ")) and "fatal" not in result.stderr
            if not is_clean:
                shutil.copy(path, tools.OUTPUT / "damaged.dll")
            self.assertTrue(is_clean, f"attempt {attempt}: {result}")
