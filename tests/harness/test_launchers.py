"""Apphosts, bundles, the drop-in hostfxr and .NET Framework executables."""

import hashlib
import json
import os
import pathlib
import random
import shutil
import struct
import subprocess

import hosting
import tools

PLACEHOLDER = hashlib.sha256(b"foobar").hexdigest().encode()
AS_ROOT = {"DOTNET_ROOT": str(tools.CLOISTER.parent)}


def pe_summary(path):
    """The subsystem, and every resource by its path in the tree."""
    data = path.read_bytes()
    number = lambda format, at: struct.unpack_from("<" + format, data, at)
    coff, = number("I", 60)
    first = coff + 24 + number("H", coff + 20)[0]
    sections = [number("4I", first + 40 * i + 8) for i in range(number("H", coff + 6)[0])]
    offset = lambda address: next(raw + address - start for size, start, _, raw in sections if start <= address < start + size)
    root = offset(number("I", coff + 24 + 128)[0])

    def walk(directory, names):
        for i in range(sum(number("2H", directory + 12))):
            name, target = number("2I", directory + 16 + 8 * i)
            if target >> 31:
                yield from walk(root + (target & 0x7FFFFFFF), (*names, name))
            else:
                address, size = number("2I", root + target)
                yield (*names, name), data[offset(address):offset(address) + size]

    return number("H", coff + 24 + 68)[0], dict(walk(root, ()))


class FirstProcess(tools.TestInFolder):
    """The first process of a container is told to reap every child."""

    SOURCE = """
        using System;
        using System.Diagnostics;
        using System.Linq;
        using Cloister;

        Starter[] starters = [new(), (Starter)Domains.Create("other").CreateInstanceAndUnwrap(typeof(Starter).Assembly.FullName!, nameof(Starter))!];
        Console.WriteLine($"{Environment.ProcessId} {Enumerable.Range(0, 20).Sum(code => starters[code % 2].Run(code))}");

        internal sealed class Starter : MarshalByRefObject
        {
            public int Run(int code)
            {
                using var child = Process.Start("/bin/sh", ["-c", $"exit {code}"]);
                return child.WaitForExit(10000) ? child.ExitCode : throw new TimeoutException();
            }
        }
    """

    def test_each_domain_gets_its_own_children(self):
        in_container = ["unshare", "--user", "--pid", "--fork", "--kill-child"]
        if tools.run(*in_container, "true").status:
            self.skipTest("no user namespaces")
        program = tools.build(self.folder / "Reaping.dll", [self.write("Reaping.cs", self.SOURCE)], f"-r:{tools.CLOISTER.with_name('Cloister.dll')}")
        self.assertEqual((0, "1 190\n", ""), tools.run(*in_container, tools.CLOISTER, program))


class StockLaunchers(tools.TestInFolder):
    def test_cloister_runs_what_is_inside(self):
        cache = {"XDG_CACHE_HOME": str(self.folder)}
        for form in hosting.FORMS:
            for _ in range(2):  # the second finds what the first has extracted
                self.assertEqual(hosting.output("a b|c"), tools.cloister(hosting.form(form) / ("app.exe" if form == "windows" else "app"), "a b", "c", env=cache), form)

    def test_a_bundle_resolves_as_on_dotnet(self):
        bundle = hosting.form("bundle") / "app"
        self.assertEqual(tools.run(bundle, "properties"), tools.run(tools.CLOISTER, bundle, "properties"))

    def test_they_run_on_our_hostfxr(self):
        env = {**AS_ROOT, "CLOISTER_DOTNET_ROOT": str(tools.library_only_root())}
        for form in ("built", "bundle"):
            self.assertEqual(hosting.output("x"), tools.run(hosting.form(form) / "app", "x", env=env), form)

    def test_the_command_line_starts_with_the_name_that_was_typed(self):
        for form in ("built", "bundle"):
            link = self.folder / form
            link.symlink_to(hosting.form(form) / "app")
            for command, env in (([link], {}), ([link], {**AS_ROOT, "CLOISTER_DOTNET_ROOT": str(tools.dotnet_root())}), ([tools.CLOISTER, link], {})):
                self.assertIn(f"|{link}\n", tools.run(*command, "properties", env=env).stdout, (command, env))

    def test_content_decides(self):
        shutil.copytree(hosting.form("built"), self.folder / "app")
        self.assertEqual(hosting.output(), tools.cloister((self.folder / "app" / "app").rename(self.folder / "app" / "other.txt")))
        (self.folder / "app" / "app.dll").unlink()
        self.assertIn("starts 'app.dll', which is missing", tools.cloister(self.folder / "app" / "other.txt").stderr)
        self.assertIn("not an apphost", tools.cloister("/bin/sh").stderr)

    def test_damaged_bundles(self):
        content = (hosting.form("bundle") / "app").read_bytes()
        self.assertIn("truncated or damaged", tools.cloister(self.write("short", content[:-20])).stderr)
        generator = random.Random(1)
        for _ in range(40):
            damaged = bytearray(content)
            damaged[-generator.randrange(1, 260)] = generator.randrange(256)
            result = tools.cloister("info", self.write("damaged", bytes(damaged)), env={"XDG_CACHE_HOME": str(self.folder)})
            self.assertIn(result.status, (0, 1), result.stderr)


class OurApphost(tools.TestInFolder):
    def setUp(self):
        super().setUp()
        self.app = hosting.form("built") / "app.dll"
        self.output = self.folder / "out" / "app"
        self.output.parent.mkdir()

    def assert_refused(self, cause, *arguments):
        result = tools.cloister("apphost", "-o", self.output, *arguments)
        self.assertEqual((1, []), (result.status, list(self.output.parent.iterdir())))
        self.assertIn(cause, result.stderr)

    def test_through_a_link_with_no_environment(self):
        self.assertEqual((0, "", ""), tools.cloister("apphost", self.app, "-o", self.output))
        (self.folder / "link").symlink_to(self.output)
        needs_root = tools.dotnet_root().parent.parent.name != "usr"  # as when set-up has installed it for one user
        done = subprocess.run([self.folder / "link", "x"], env={"DOTNET_ROOT": tools.dotnet_root()} if needs_root else {}, cwd="/", capture_output=True, text=True)
        self.assertEqual(hosting.output("x"), (done.returncode, done.stdout, done.stderr))
        self.assertEqual(hosting.output(), tools.cloister(self.output))

    def test_the_template_is_unbound(self):
        template = tools.CLOISTER.with_name("apphost")
        self.assertEqual(1, template.read_bytes().count(PLACEHOLDER + bytes(1025 - 64)))
        for result in (tools.run(template), tools.cloister(template)):
            self.assertEqual(1, result.status)
            self.assertIn("not bound to a managed DLL", result.stderr)

    def test_the_longest_path(self):
        deep = self.folder.joinpath(*["\u00e9" * 100] * 5)
        deep.mkdir(parents=True)
        hello = tools.build(tools.OUTPUT / "hello" / "hello.dll", [tools.ROOT / "examples" / "hello" / "hello.cs"])
        fitting = 1024 - len(os.path.relpath(deep, self.output.parent).encode()) - len("/.dll")
        self.assert_refused("1025 bytes", shutil.copy(hello, deep / ("a" * (fitting + 1) + ".dll")))
        self.assertEqual(0, tools.cloister("apphost", shutil.copy(hello, deep / ("a" * fitting + ".dll")), "-o", self.output).status)
        self.assertEqual((tools.oracle(hello),) * 2, (tools.run(self.output), tools.cloister(self.output)))

    def test_refusals(self):
        self.assert_refused("lacks the placeholder", self.app, "--template", "/bin/sh")
        self.assert_refused("--gui needs a Windows template", self.app, "--gui")
        self.assert_refused("no file", self.folder / "absent.dll")
        copy = shutil.copy(self.app, self.folder)
        self.assertIn("one of the inputs", tools.cloister("apphost", copy, "-o", copy).stderr)

    def test_a_windows_template_as_the_sdk_writes_it(self):
        hosting.form("windows")
        packages = next(iter(json.loads((hosting.project() / "obj" / "project.assets.json").read_text())["packageFolders"]))
        template = max(pathlib.Path(packages).glob("microsoft.netcore.app.host.win-x64/11.*/runtimes/win-x64/native/apphost.exe"))
        app = shutil.copy(self.app, self.output.parent)
        writer = tools.build(self.folder / "writer.dll", [tools.ROOT / "tests" / "hosting" / "WriteApphost.cs"])
        tools.check(tools.dotnet(), writer, tools.newest("sdk/11.*"), template, self.folder / "expected.exe", "app.dll", app)
        self.assertEqual((0, "", ""), tools.cloister("apphost", app, "-o", self.output, "--template", template, "--gui", "--resources-from", app))
        subsystem, resources = pe_summary(self.output)
        self.assertEqual((pe_summary(self.folder / "expected.exe"), 2, {16, 24}), ((subsystem, resources), subsystem, {path[0] for path in resources}))
        field = template.read_bytes().index(PLACEHOLDER)
        self.assertEqual(*(path.read_bytes()[field:field + 1025] for path in (self.output, self.folder / "expected.exe")))


class FrameworkShim(tools.TestInFolder):
    def setUp(self):
        super().setUp()
        self.program = tools.build_for_framework(self.folder / "Tool.exe", tools.ROOT / "tests" / "framework" / "Tool.cs", "-platform:x86")
        self.expected = (41, "Tool.exe runs Tool\n", "")

    def support(self, *versions):
        entries = "".join(f'<supportedRuntime version="{version}"/>' for version in versions)
        self.write("Tool.exe.config", f"<configuration><startup>{entries}</startup></configuration>")

    def test_a_32_bit_image_runs(self):
        self.assertEqual(self.expected, tools.cloister(self.program, "a"))
        info = json.loads(tools.cloister("info", "--json", self.program).stdout)
        self.assertEqual((".NET Framework program", "v4.0.30319", "PE32, run as PE32+"), (info["kind"], info["runtime"], info["pe"]["format"]))

    def test_supported_runtimes(self):
        self.support("v9.0", "v2.0.50727")
        self.assertEqual(self.expected, tools.cloister(self.program, "a"))
        self.support("v9.0")
        self.assertRegex(tools.cloister(self.program).stderr, "^cloister: .*needs runtime 'v9.0'.*supportedRuntime")
        self.write("Tool.exe.config", "<configuration>")
        self.assertIn("Tool.exe.config' is not valid XML", tools.cloister(self.program).stderr)

    def test_mixed_mode_is_refused(self):
        content = bytearray(self.program.read_bytes())
        content[content.index(struct.pack("<IHH", 72, 2, 5)) + 16] &= ~1  # the flag for IL only
        self.assertIn("mixed-mode", tools.cloister(self.write("Mixed.exe", bytes(content))).stderr)

    def test_binfmt(self):
        self.assertEqual(f":cloister:M::MZ::{tools.CLOISTER}:\n", tools.cloister("binfmt").stdout)
