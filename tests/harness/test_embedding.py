"""C programs that embed the runtime, through cloister.h or hostfxr."""

import contextlib

import hosting
import tools
from test_manual import broken_links

SOURCES = tools.ROOT / "tests" / "embedding"
EXAMPLE = tools.ROOT / "examples" / "embedding"
FOLDER = tools.OUTPUT / "embedding"
PASSED = (0, "passed\n", "")
BEFORE_EXIT = "unload Guest|initialize a|initialize c|initialize bad|unload brief"
WAY_OUT = "added|ProcessExit|oldest|finalize c|finalize b|finalize a|unload second|unload first|unload Guest|last"


class Embedding(tools.TestInFolder):
    @classmethod
    def setUpClass(cls):
        cls.guests = [tools.build(FOLDER / name / "Guest.dll", [SOURCES / "Guest.cs"], "-target:library", f"-define:{name}") for name in ("FIRST", "SECOND")]

    def compile(self, name):
        home = tools.CLOISTER.parent
        tools.check("cc", "-Wall", "-Wextra", "-Werror", "-o", FOLDER / name, SOURCES / f"{name}.c", f"-I{tools.ROOT}/include", f"-L{home}", f"-Wl,-rpath,{home},--as-needed", "-lcloister")
        return FOLDER / name

    def execute(self, *command):
        return tools.run(*command, env={"DOTNET_ROOT": str(tools.library_only_root())})

    def test_life_cycle(self):
        self.assertEqual(PASSED, self.execute(self.compile("life_cycle"), self.guests[0].parent))

    def test_values(self):
        (FOLDER / "changing").mkdir(exist_ok=True)
        self.assertEqual(PASSED, self.execute(self.compile("values"), *self.guests, FOLDER / "changing" / "Guest.dll"))

    def test_a_polite_guest(self):
        self.assertEqual(PASSED, self.execute(self.compile("signals"), self.guests[0].parent))

    def test_the_way_out(self):
        program, whole = self.compile("way_out"), f"{BEFORE_EXIT}|{WAY_OUT}"
        for how, expected in [("stop", (0, whole, "")), ("managed", (4, whole, "")), ("direct", (5, BEFORE_EXIT, "")), ("error", (200, whole, "Run-time error 200 at 0x10\n"))]:
            result = self.execute(program, self.guests[0].parent, how)
            self.assertEqual(expected, (result.status, "|".join(result.stdout.splitlines()), result.stderr), how)

    def test_hostfxr_agrees_with_dotnets(self):
        host = self.compile("native_host")
        for arguments in ([], [hosting.form("built") / "app.dll", "x"]):
            with contextlib.chdir(self.guests[0].parent):
                expected = tools.run(host, tools.newest("host/fxr/*/libhostfxr.so"), *arguments)
                self.assertIn("close", expected.stdout)
                self.assertEqual(expected, self.execute(host, next(tools.CLOISTER.parent.glob("host/fxr/*/libhostfxr.so")), *arguments))

    def test_the_example_against_an_installation(self):
        prefix = self.folder / "prefix"
        tools.check("cmake", "--install", tools.CLOISTER.parents[1], "--prefix", prefix)
        self.assertEqual([], list(broken_links(prefix / "share" / "doc" / "cloister")))
        greeter = tools.build(self.folder / "Greeter.dll", [EXAMPLE / "Greeter.cs"], "-target:library")
        flags = tools.run("pkg-config", "--cflags", "--libs", "cloister", env={"PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}).stdout.split()
        tools.check("cc", "-o", self.folder / "main", EXAMPLE / "main.c", *flags)
        tools.check("cmake", "-S", EXAMPLE, "-B", self.folder / "cmake", f"-DCMAKE_PREFIX_PATH={prefix}")
        tools.check("cmake", "--build", self.folder / "cmake")
        for program in (self.folder / "main", self.folder / "cmake" / "main"):
            self.assertEqual((0, "Hello, C! 5\nSystem.ArgumentException: Nobody is there.\n", ""), self.execute(program, greeter))
        self.assertEqual(hosting.output(), self.execute(prefix / "bin" / "cloister", hosting.form("built") / "app.dll"))
