"""Bad files and bad IL get a clear error, and never a crash."""

import random
import shutil
import signal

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
        self.write("app.runtimeconfig.json", tools.RUNTIME_CONFIG.replace("10.0.0", "11.0.0"))
        self.assert_refused(program, "11.0.0")
        self.write("app.runtimeconfig.json", "\ufeff// saved on Windows\r\n" + tools.RUNTIME_CONFIG)
        self.assertEqual(tools.oracle(self.hello), tools.cloister("run", program))

    def test_missing_class_library(self):
        result = tools.cloister(self.hello, env={"DOTNET_ROOT": str(self.folder)})
        self.assertEqual(1, result.status)
        self.assertIn(f"'{self.folder}', which has no Microsoft.NETCore.App 10.0", result.stderr)

    def test_missing_or_changed_dependency(self):
        def library(members):
            (self.folder / "dependency.dll").unlink(missing_ok=True)
            return tools.build(self.folder / "dependency.dll", [self.write("dependency.cs", members)], "-target:library")

        source = self.write("app.cs", """
            try { Use(); } catch (System.Exception e) { System.Console.WriteLine(e.GetType() + e.Message); }
            static void Use() => System.Console.WriteLine(C.Get(C.Value));""")
        dependency = library("public class C { public static int Value; public static int Get(int a) => a; }")
        program = tools.build(self.folder / "app.dll", [source], f"-r:{dependency}")
        for members in ("public class C { public static int Value; }", "public class C;", "public class D;", None):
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
