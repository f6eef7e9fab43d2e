"""Hard conditions: churn, failing allocations and odd surroundings. SOAK_SECONDS lengthens the first."""

import os
import shutil
import signal
import subprocess

import tools

HELLO = tools.ROOT / "examples" / "hello" / "hello.cs"


class Soak(tools.TestInFolder):
    def test_domains_come_and_go(self):
        seconds = int(os.environ.get("SOAK_SECONDS", "5"))
        program = tools.build(tools.OUTPUT / "soak" / "Soak.dll", [tools.ROOT / "tests" / "soak" / "Soak.cs"])
        result = tools.run(tools.CLOISTER, program, seconds, self.folder, timeout=seconds + 120)
        self.assertEqual(0, result.status, result.stderr[-3000:])


class Footprint(tools.TestInFolder):
    def peak_megabytes(self, kind):
        program = tools.build(tools.OUTPUT / "soak" / "Footprint.dll", [tools.ROOT / "tests" / "soak" / "Footprint.cs"])
        return int(tools.cloister(program, kind, env={"CLOISTER_GC_STRESS": "0"}).stdout)

    def test_garbage_that_awaits_finalizers_does_not_pile_up(self):
        self.assertLess(self.peak_megabytes("finalizers"), 100)

    def test_medium_objects_fill_holes(self):
        self.assertLess(self.peak_megabytes("medium"), 45)


class Hello(tools.TestInFolder):
    def setUp(self):
        super().setUp()
        self.hello = tools.build(tools.OUTPUT / "hello" / "hello.dll", [HELLO])
        self.expected = tools.oracle(self.hello)


class FailingAllocations(Hello):
    def fail_each(self, env_for):
        """Until the run makes no allocation of that number."""
        for number in range(1, 100_000):
            result = tools.cloister(self.hello, env={**env_for(number), "CLOISTER_INSPECT": "off"})
            if "failing now" not in result.stderr:
                self.assertEqual(self.expected, result)
                return number
            is_clear = result.status in (1, -signal.SIGABRT) and any(cause in result.stderr for cause in ("OutOfMemory", "ut of memory", "annot allocate memory"))
            self.assertTrue(is_clear or result[:2] == self.expected[:2], (number, result))
        return self.fail("the run never ends")

    def test_managed(self):
        self.assertGreater(self.fail_each(lambda number: {"CLOISTER_GC_FAIL": str(number), "CLOISTER_TRACE": "gc"}), 20)

    def test_native(self):
        shim = self.folder / "fail.so"
        tools.check("cc", "-shared", "-fPIC", "-o", shim, tools.ROOT / "tests" / "soak" / "fail_malloc.c")
        self.assertGreater(self.fail_each(lambda number: {"LD_PRELOAD": str(shim), "FAILING_CALL": str(number)}), 100)


class Surroundings(Hello):
    def test_awkward_paths(self):
        folder = self.folder / "a földer; 'with' $all %s"
        shutil.copytree(self.hello.parent, folder)
        cache = tools.Cache(folder / "cäche")
        for _ in range(2):
            self.assertEqual(self.expected, tools.run(tools.CLOISTER, folder / "hello.dll", env=cache.env))
            cache.await_builders()

    def test_no_locale_and_no_home(self):
        done = subprocess.run([tools.CLOISTER, self.hello], env={"DOTNET_ROOT": str(tools.dotnet_root()), "CLOISTER_CACHE": "off"}, capture_output=True, text=True)
        self.assertEqual(self.expected, (done.returncode, done.stdout, done.stderr))

    def test_local_mutexes_are_not_global_where_the_session_has_no_id(self):
        """That is so in a container, for a process that has joined it from outside."""
        shim = self.folder / "session.so"
        tools.check("cc", "-shared", "-fPIC", "-o", shim, self.write("session.c", "int getsid(int process) { return 0; }"))
        source = self.write("scopes.cs", """using System.Threading.Mutex local = new(false, args[0]), global = new(false, @"Global\\" + args[0], out bool isNew);
            System.Console.Write(isNew);""")
        program = tools.build(self.folder / "scopes.dll", [source])
        self.assertEqual((0, "True", ""), tools.cloister(program, self.folder.name, env={"LD_PRELOAD": str(shim)}))

    def test_closed_streams_are_not_taken_by_the_runtime(self):
        source = self.write("lines.cs", """using var file = System.IO.File.CreateText(args[0]);
            try { System.Console.WriteLine("lost"); System.Console.Error.WriteLine("lost"); } catch (System.Exception) { }
            file.Write("kept");""")
        program = tools.build(self.folder / "lines.dll", [source])
        self.assertEqual(0, tools.run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", tools.CLOISTER, program, self.folder / "out").status)
        self.assertEqual("kept", (self.folder / "out").read_text())
