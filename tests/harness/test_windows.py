"""Native Windows programs, beside Wine, and Windows DLLs under managed code."""

import gzip
import hashlib
import hmac
import json
import random
import re
import shutil
import signal
import struct
import subprocess

import tools
import windows
from windows import SOURCES, WIDTHS, build_c, build_pascal


class InFolder(tools.TestInFolder):
    maxDiff = None

    def run_here(self, *command, given=b"", env=None) -> subprocess.CompletedProcess:
        return subprocess.run(list(map(str, command)), input=given, capture_output=True, cwd=self.folder, env=tools.environment(env), timeout=60 * tools.PATIENCE, check=False)

    def ours(self, *arguments, **options) -> subprocess.CompletedProcess:
        return self.run_here(tools.CLOISTER, *arguments, **options)

    def assert_like_wine(self, build, *arguments, widths=WIDTHS, given=b"") -> tuple[int, list[str]]:
        """Wine runs only x64 here, and a program gives the same in both widths."""
        def outcome(result):
            return result.returncode, re.sub(rb"\$[0-9A-F]{8,}", b"an address", result.stdout).decode().split("\r\n")

        windows.start_wine()
        expected = outcome(self.run_here("wine", build(64), *arguments, given=given, env=windows.WINE))
        for width in widths:
            result = self.ours(build(width), *arguments, given=given)
            self.assertEqual(expected, outcome(result), f"{width}-bit: {result.stderr}")
        return expected


class Pascal(InFolder):
    def life(self, way: str) -> tuple[int, str]:
        status, lines = self.assert_like_wine(lambda width: build_pascal(width, SOURCES / "pascal" / "life.pas"), way)
        return status, "; ".join(filter(None, lines))

    def test_units_and_exit_procedures(self):
        start, end = "init first; init second; init third; main", "fini third; fini second; fini first"
        self.assertEqual((0, f"{start}; finally; added; exit proc 2; exit proc 1, code 0; {end}"), self.life("return"))
        self.assertEqual((3, f"{start}; added; exit proc 2; exit proc 1, code 3; {end}"), self.life("halt"))
        self.assertEqual((217, "init first; init second; fini first"), self.life("second"))
        self.assertEqual(201, self.life("error")[0])
        self.assertEqual([(4, start), (5, start)], [self.life("exit"), self.life("terminate")])

    def test_exceptions_files_threads_and_a_library(self):
        def build(width):
            build_pascal(width, SOURCES / "pascal" / "plugin.pas")
            return build_pascal(width, SOURCES / "pascal" / "work.pas")

        status, lines = self.assert_like_wine(build)
        self.assertEqual((0, "finally; EAccessViolation", "42 0"), (status, lines[1], lines[-2]))


class C(InFolder):
    def test_the_smallest_program(self):
        for width in WIDTHS:
            program = build_c(width, SOURCES / "mini.c", "-nostdlib", "-e", "start" if width == 64 else "_start", "-luser32", "-lkernel32")
            result = self.ours(program)
            self.assertEqual((7, b"Mini: Go on?\n"), (result.returncode, result.stderr))

    def test_the_c_runtime(self):
        self.assertEqual(9, self.assert_like_wine(lambda width: build_c(width, SOURCES / "runtime.c"), "a b", "", 'q"\\')[0])

    def test_kernel32_and_the_loader(self):
        status, lines = self.assert_like_wine(lambda width: windows.build_library(width) and build_c(width, SOURCES / "kernel.c"), "<", "a b\\", 'q\\"')
        self.assertEqual((0, "DllMain 0 1"), (status, lines[-2]))

    def test_corners_of_loading_and_unwinding(self):
        def build(width):
            windows.build_library(width)
            delayed = windows.folder(width) / "delayed.a"
            tools.check(f"{windows.prefix(width)}-dlltool", "-D", "library.dll", "-d", self.write("delayed.def", "EXPORTS\nmeasureA\n"), "-y", delayed)
            program = build_c(width, SOURCES / "loading.c", delayed)
            data = bytearray(program.read_bytes())
            struct.pack_into("<I", data, data.index(b".short") + 8, 4)  # its virtual size
            struct.pack_into("<I", data, data.index(b".blank") + 20, 0)  # its place in the file
            program.write_bytes(data)
            return program

        self.assertEqual("to beyond the virtual size|", self.assert_like_wine(build)[1][0])

    def test_scope_tables(self):
        """Wine 8 loses the exception's code here, and does not survive the overflow."""
        expected = "".join(f"filter {code}\r\nfinally 1\r\ncaught {code}\r\n" for code in ("c0000094", "c0000005", "80000003", "c00000fd"))
        self.assertEqual(expected, self.ours(build_c(64, SOURCES / "scopes.c")).stdout.decode())

    def test_cpp_exceptions(self):
        self.assertEqual("bottom", self.assert_like_wine(lambda width: build_c(width, SOURCES / "throw.cpp"))[1][-2])

    def test_each_row_pops_what_windows_does(self):
        libraries = [f"/usr/{windows.prefix(32)}/lib/lib{name}.a" for name in ("kernel32", "user32", "oleaut32", "advapi32", "ntdll", "bcrypt")]
        popped = dict(re.findall(r" T _(\w+)@(\d+)", tools.run(f"{windows.prefix(32)}-nm", *libraries).stdout))
        rows = [row for path in (tools.ROOT / "src" / "win32").glob("*.c") for row in re.findall(r'\b(?:API|WIDE)\("([\w*]+)", "\w(\w*)"', path.read_text())]
        known = {name.replace("*", "A"): str(sum(8 if kind in "qd" else 4 for kind in kinds)) for name, kinds in rows if name.replace("*", "A") in popped}
        self.assertGreater(len(known), 250)
        self.assertEqual({}, {name: size for name, size in known.items() if size != popped[name]})


class Debians(InFolder):
    @staticmethod
    def gcrypt(name):
        return lambda width: f"/usr/{windows.prefix(width)}/bin/{name}.exe"

    def test_hmac256(self):
        data = random.Random(1).randbytes(100000)
        lines = self.assert_like_wine(self.gcrypt("hmac256"), "key", self.write("data", data).name)[1]
        self.assertEqual(f"{hmac.new(b'key', data, hashlib.sha256).hexdigest()}  data", lines[0])

    def test_mpicalc(self):
        prime = 2**127 - 1
        lines = self.assert_like_wine(self.gcrypt("mpicalc"), given=f"3 0FFFF 0{prime:X} ^ p\n0{prime:X} P p\n".encode())[1]
        self.assertEqual(pow(3, 0xFFFF, prime), int(lines[0], 16))

    def test_gzip(self):
        program, data = windows.installed("gzip-win32", "gzip.exe"), bytes(random.Random(2).choices(b"ab\r\n\x1a", k=300000))
        self.assertEqual(data, self.ours(program, "-dc", given=gzip.compress(data)).stdout)
        self.assertEqual((0, ["data.gz"]), (self.ours(program, self.write("data", data).name).returncode, [path.name for path in self.folder.iterdir()]))
        self.assertEqual(data, gzip.decompress((self.folder / "data.gz").read_bytes()))


class Failures(InFolder):
    def test_a_missing_import_fails_only_when_called(self):
        for width in WIDTHS:
            program = build_c(width, SOURCES / "faults.c")
            self.assertEqual(["USER32.dll!CreateWindowExA"], json.loads(self.ours("info", program, "--json").stdout)["missingImports"])
            self.assertEqual(0, self.ours(program).returncode)
            result = self.ours(program, "window")
            self.assertEqual((127, b"cloister: faults.exe has used CreateWindowExA from USER32.dll, which Cloister does not implement.\n"), (result.returncode, result.stderr))

    def test_an_unhandled_fault(self):
        for width in WIDTHS:
            result = self.ours(build_c(width, SOURCES / "faults.c"), "crash")
            self.assertEqual(5, result.returncode)
            self.assertRegex(result.stderr, b"Unhandled exception 0xC0000005 at .*, in faults.exe")

    def test_control_c(self):
        for width in WIDTHS:
            with subprocess.Popen([tools.CLOISTER, build_c(width, SOURCES / "faults.c"), "handle"], stdout=subprocess.PIPE) as process:
                process.stdout.readline()
                process.send_signal(signal.SIGINT)
                self.assertEqual(40, process.wait(20))

    def test_damaged_and_unsupported_files(self):
        whole = build_c(64, SOURCES / "faults.c").read_bytes()
        coff, = struct.unpack_from("<I", whole, 60)
        optional = coff + 24
        for offset, value, cause in [(coff + 4, b"\x64\xAA", "processor 0xAA64"), (optional + 68, b"\x01\x00", "subsystem 1"), (optional + 56, b"\x00\x20\x00\x00", "sections"),
                                     (optional + 16, b"\xFF\xFF\xFF\x7F", "headers are damaged"), (optional + 120, b"\x01\x10\x00\x00", "import table"),
                                     (whole.index(b"USER32.dll"), b"OTHERS", "needs 'OTHERS.dll'"), (coff + 22, b"\x22\x20", "library, not a program")]:
            result = self.ours(self.write("bad.exe", whole[:offset] + value + whole[offset + len(value):]))
            self.assertEqual((1, 1), (result.returncode, result.stderr.count(b"\n")), cause)
            self.assertIn(cause, result.stderr.decode())
        self.assertIn(b"truncated", self.ours(self.write("bad.exe", whole[:2000])).stderr)

    def test_no_damage_crashes_the_reader(self):
        whole, chance = windows.build_library(64).read_bytes(), random.Random(3)
        for _ in range(150):
            damaged = bytearray(whole)
            for _ in range(8):
                damaged[chance.choice([chance.randrange(1024), chance.randrange(len(whole) - 6000, len(whole))])] = chance.randrange(256)
            self.assertIn(self.ours("info", self.write("bad.dll", bytes(damaged))).returncode, (0, 1))


class Managed(InFolder):
    def test_calls_both_ways(self):
        program = tools.build(windows.OUTPUT / "managed" / "Caller.dll", [SOURCES / "Caller.cs"])
        shutil.copy(windows.build_library(64), program.parent)
        shutil.copy(windows.installed("libz-mingw-w64", "x86_64-w64-mingw32/lib/zlib1.dll"), program.parent)
        shutil.copytree(tools.package("SQLitePCLRaw.lib.e_sqlite3", "3.53.3") / "runtimes" / "win-x64", program.parent / "runtimes" / "win-x64", dirs_exist_ok=True)
        result = tools.cloister(program, self.folder, env={"QUIET": "1"})
        self.assertEqual(["Large { A = 18, B = 33, C = 18 }"] * 2 + [
            "Small { X = 2, Y = 1 } Middle { Real = 1.5, Whole = 4 } 2.25 2 -1", "101 101 1101", "Small { X = 6, Y = 5 }", "null is still null", "True True 2", "written",
            "Unable to find an entry point named 'NoSuchFunction' in shared library 'kernel32'.", "0 True True", "wal 0", "500500 2001-03-03 0"], result.stdout.splitlines(), result.stderr)
        self.assertIn("DllMain of", tools.cloister(program, self.folder, env={"QUIET": "1", "REFUSE": "1"}).stderr)
