"""Programs for .NET Framework: their binding, their habits, and real ones beside Mono."""

import json
import pathlib
import re
import shutil
import signal
import subprocess
import zipfile

import tools

SOURCES = tools.ROOT / "tests" / "framework"
MONO_TOOLS = pathlib.Path("/usr/lib/mono/4.5")


def configuration(runtime="", word="none") -> str:
    return f'<configuration><appSettings><add key="word" value="{word}"/><add key="colour" value="green"/></appSettings><system.net/><runtime>{runtime}</runtime></configuration>'


def binding(rules: str) -> str:
    return f'<assemblyBinding xmlns="urn:schemas-microsoft-com:asm.v1">{rules}</assemblyBinding>'


class Binding(tools.TestInFolder):
    def library(self, path: str, name: str, *options: str) -> pathlib.Path:
        built = tools.build_for_framework(self.folder / "built" / f"{name}.dll", SOURCES / "Binding.cs", "-target:library", "-define:LIBRARY", *options)
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        return built.rename(self.folder / path)

    def setUp(self):
        super().setUp()
        self.program = tools.build_for_framework(self.folder / "app" / "App.exe", SOURCES / "Binding.cs", "-r:System.Configuration", "-r:System.Net.Http")

    def test_every_way_to_find_an_assembly(self):
        tools.check("sn", "-k", self.folder / "key.snk")
        signed = self.library("app/Redirected.dll", "Redirected", f"-keyfile:{self.folder / 'key.snk'}")
        token = re.search(r"Token: (\w+)", tools.run("sn", "-T", signed).stdout)[1]
        self.library("app/Lib/Deep/private.DLL", "Private")
        self.library("app/else where/Based.dll", "Based", "-define:NEWER")
        self.library("app/Based.dll", "Based")
        self.library("app/System.Net.Http.dll", "System.Net.Http")
        self.library("app/own/ChildsOwn.dll", "ChildsOwn", "-define:NEWER")
        for version, options in (("1.0.0.0", []), ("2.0.0.0", ["-define:NEWER"])):
            self.library(f"cache/Cached/{version}__{token}/Cached.dll", "Cached", *options)
        self.write("app/child.config", configuration(binding('<probing privatePath="own"/>'), "child"))
        rules = binding(f"""<probing privatePath="none; lib\\deep"/>
            <dependentAssembly><assemblyIdentity name="Redirected"/><bindingRedirect oldVersion="0.0.0.0-3.0.0.0" newVersion="1.0.0.0"/></dependentAssembly>
            <dependentAssembly><assemblyIdentity name="Based"/><codeBase version="2.0.0.0" href="file://{self.folder}/app/else%20where/Based.dll"/></dependentAssembly>""")
        names = ["private", f"Redirected, Version=2.0.0.0, PublicKeyToken={token}", "Based", "Cached"]
        for encoding, declared in (("utf-8", "utf-8"), ("utf-8-sig", "utf-8"), ("utf-16", "utf-16"), ("cp1252", "windows-1252")):
            self.write("app/app.EXE.config", f'<?xml version="1.0" encoding="{declared}"?>\r\n<!-- é -->{configuration(rules, "café€")}'.encode(encoding))
            result = tools.cloister(self.program, *names, env={"CLOISTER_GAC": str(self.folder / "cache")})
            self.assertEqual(tools.Result(0, "café€ 11 Binding\n1\n1\n2\n2\nchild 11 Binding\n2\n", ""), result, encoding)
        self.assertIn("Redirected.dll' has an older version", tools.cloister(self.program, names[1].replace("2.0", "4.0")).stderr)

    def test_a_failure_lists_the_paths(self):
        self.write("app/App.exe.config", configuration(binding('<probing privatePath="bin"/>')))
        stderr = tools.cloister(self.program, "Absent").stderr
        self.assertTrue(all(f"  {self.folder}/app/{path}\n" in stderr for path in ("Absent", "Absent/Absent", "bin/Absent")), stderr)

    def test_check(self):
        self.assertEqual((0, {"missing": []}), (lambda result: (result.status, json.loads(result.stdout)))(tools.cloister("check", self.program, "--json")))
        source = self.write("Needy.cs", """class Needy {
            [System.Runtime.InteropServices.DllImport("user32")] static extern void CreateMenu();
            static void Main() { System.Console.WriteLine("ran"); new System.Windows.Forms.Form(); new System.Web.UI.Page(); System.Threading.Thread.CurrentThread.Suspend();
                                 new System.Collections.Generic.List<int>().Add(System.Runtime.InteropServices.Marshal.GetManagedThunkForUnmanagedMethodPtr(default, default, 0).ToInt32()); } }""".replace("default", "System.IntPtr.Zero"))
        needy = tools.build_for_framework(self.folder / "Needy.exe", source, "-r:System.Windows.Forms", "-r:System.Web", "-target:winexe")
        result = tools.cloister("check", needy, "--json")
        self.assertEqual(3, result.status)
        self.assertCountEqual([("assembly", "System.Windows.Forms"), ("type", "System.Web.UI.Page"), ("member", "System.Threading.Thread.Suspend"), ("native", "user32!CreateMenu"),
                               ("member", "IntPtr System.Runtime.InteropServices.Marshal.GetManagedThunkForUnmanagedMethodPtr(IntPtr, IntPtr, Int32)")],
                              [(row["kind"], row["name"]) for row in json.loads(result.stdout)["missing"]])
        self.assertEqual(tools.Result(1, "", f"cloister: '{needy}' cannot be run. Cloister runs console and server programs, and has no Windows Forms.\n"), tools.cloister(needy))


class Habits(tools.TestInFolder):
    def setUp(self):
        super().setUp()
        self.program = tools.build_for_framework(self.folder / "Habits.exe", SOURCES / "Habits.cs", "-r:System.Configuration", "-r:System.Web")

    def output(self, case: str, **env) -> str:
        result = tools.cloister(self.program, case, self.folder, env=env)
        self.assertEqual(0, result.status, result.stderr)
        return result.stdout

    def test_calls(self):
        self.assertEqual(tools.run("mono", self.program, "Calls", "").stdout, self.output("Calls"))

    def test_binary_files_both_ways(self):
        tools.check("mono", self.program, "Save", self.folder)
        self.assertEqual("1.5 2001 Friday\n", self.output("Restore"))
        self.output("Save")
        self.assertEqual("1.5 2001 Friday\n", tools.run("mono", self.program, "Restore", self.folder).stdout)

    def test_paths_and_ini_files(self):
        (self.folder / "Sub").mkdir()
        self.write("Sub/Notes.txt", "noted")
        before, after = '; kept\r\n[Window]\r\n Title = "Café"\r\n', "\r\n[Other]\r\nHeight=1\r\n"
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            ini = self.write("tool.ini", (before + after).encode(encoding))
            self.assertEqual("noted b.txt 1\nTrue 4 Café\n", self.output("Files"))
            self.assertEqual(f"{before}Height=20\r\n{after}".encode(encoding), ini.read_bytes())

    def test_the_registry_lasts(self):
        registry = self.folder / "registry.json"
        self.assertEqual(["1 Example True\n", "2 Example True\n"], [self.output("Remember", CLOISTER_REGISTRY=str(registry)) for _ in range(2)])
        self.assertEqual({"kind": "MultiString", "data": ['a"', "b"]}, json.loads(registry.read_text())["keys"]["HKEY_CURRENT_USER\\Software\\Example\\Tool"]["Recent"])
        registry.write_text("{")
        self.assertIn("is damaged", tools.cloister(self.program, "Remember", "", env={"CLOISTER_REGISTRY": str(registry)}).stderr)
        self.assertEqual("{", registry.read_text())

    def test_a_console_handler(self):
        with subprocess.Popen([tools.CLOISTER, self.program, "Interrupt", ""], stdout=subprocess.PIPE, text=True, env=tools.environment()) as process:
            self.assertEqual("True\n", process.stdout.readline())
            process.send_signal(signal.SIGINT)
            self.assertEqual(("control 0\n", 7), (process.stdout.read(), process.wait()))

    def test_switches(self):
        self.assertEqual(-signal.SIGABRT, tools.cloister(self.program, "Crash", "").status)
        self.write("Habits.exe.config", configuration('<legacyUnhandledExceptionPolicy enabled="1"/><AppContextSwitchOverrides value="Other=false; Example.Switch=true"/>'))
        self.assertEqual("terminating: False\nnone True\n", self.output("Crash"))

    def test_windows_forms_is_refused_when_reached(self):
        self.assertIn("has no Windows Forms", tools.cloister(self.program, "Windows", "").stderr)


class RealPrograms(tools.TestInFolder):
    def both(self, *arguments, pattern=r"(?s).*", product=None) -> tuple:
        """The exit code, the part of the output that counts, and the file that is made. They must be as on Mono."""
        outcomes = []
        for runtime in ("mono", tools.CLOISTER):
            result = subprocess.run([runtime, *arguments], cwd=self.folder, capture_output=True, text=True, env=tools.environment({"HOME": str(self.folder)}), timeout=120 * tools.PATIENCE, check=False)
            outcomes.append((result.returncode, sorted(re.findall(pattern, result.stdout)), product and result.returncode == 0 and product()))
        self.assertEqual(*outcomes, result.stdout[-3000:] + result.stderr)
        return outcomes[0]

    def suite(self, *options: str, libraries=()) -> pathlib.Path:
        self.write("Suite.dll.config", configuration())
        references = [f"-r:{shutil.copy(library, self.folder)}" for library in libraries]
        return tools.build_for_framework(self.folder / "Suite.dll", SOURCES / "Suite.cs", "-target:library", "-r:System.Configuration", *references, *options)

    def take(self, name: str) -> bytes:
        content = (self.folder / name).read_bytes()
        (self.folder / name).unlink()
        return content

    def test_nunit_2(self):
        suite = self.suite("-r:/usr/lib/cli/nunit.framework-2.6.3/nunit.framework.dll")
        status, lines, _ = self.both("/usr/lib/nunit/nunit-console.exe", suite, pattern=r"Tests run: .*Inconclusive: \d|Test \w+ : .*|as it should|Test exceeded.*")
        self.assertEqual((2, 5), (status, len(lines)), lines)

    def test_nunit_3(self):
        suite = self.suite(libraries=[tools.package("NUnit", "3.14.0") / "lib" / "net45" / "nunit.framework.dll"])
        console = tools.package("NUnit.ConsoleRunner", "3.16.3") / "tools" / "nunit3-console.exe"
        status, lines, _ = self.both(console, "--inprocess", suite, pattern=r"Test Count: .*|Failed : .*|as it should|Test exceeded.*")
        self.assertEqual((2, 5), (status, len(lines)), lines)

    def test_xunit(self):
        libraries = [tools.package(name, version) / "lib" / target / file for name, version, target, file in [
            ("xunit.assert", "2.9.3", "netstandard1.1", "xunit.assert.dll"), ("xunit.extensibility.core", "2.9.3", "net452", "xunit.core.dll"),
            ("xunit.extensibility.execution", "2.9.3", "net452", "xunit.execution.desktop.dll"), ("xunit.abstractions", "2.0.3", "net35", "xunit.abstractions.dll")]]
        suite = self.suite("-define:XUNIT", "-r:/usr/lib/mono/4.8-api/Facades/System.Runtime.dll", libraries=libraries)
        console = tools.package("xunit.runner.console", "2.9.3") / "tools" / "net472" / "xunit.console.exe"
        status, lines, _ = self.both(console, suite, "-nocolor", "-appdomains", "required", pattern=r"Total: .*Skipped: \d|\S+ \[FAIL\]|as it should|Test execution timed out.*")
        self.assertEqual((1, 5), (status, len(lines)), lines)

    def test_nuget(self):
        nuget = tools.package("NuGet.CommandLine", "8.0.0") / "tools" / "NuGet.exe"
        self.write("Read.txt", "contents")
        self.write("Example.nuspec", """<package><metadata><id>Example</id><version>1.2.3</version><authors>Cloister</authors><description>An example</description></metadata>
            <files><file src="Read.txt" target="content"/></files></package>""")

        def packed():
            with zipfile.ZipFile(shutil.move(self.folder / "Example.1.2.3.nupkg", self.folder / "feed" / "Example.1.2.3.nupkg")) as package:
                return package.read("content/Read.txt"), sorted(name for name in package.namelist() if not name.endswith(".psmdcp"))

        def installed():
            content = self.take("out/Example.1.2.3/content/Read.txt")
            shutil.rmtree(self.folder / "out")
            shutil.rmtree(self.folder / ".nuget" / "packages", ignore_errors=True)
            return content

        (self.folder / "feed").mkdir()
        self.assertEqual(0, self.both(nuget, "pack", "Example.nuspec", pattern="Successfully.*", product=packed)[0])
        self.assertEqual(b"contents", self.both(nuget, "install", "Example", "-Source", self.folder / "feed", "-OutputDirectory", "out", pattern="Successfully.*", product=installed)[2])

    def test_ilrepack_which_uses_mono_posix(self):
        def runs():
            return tools.run("mono", self.folder / "Merged.exe").stdout

        tools.build_for_framework(self.folder / "Tool.exe", SOURCES / "Tool.cs")
        repack = tools.package("ILRepack", "2.0.13") / "tools" / "ILRepack.exe"
        outcome = self.both(repack, "/out:Merged.exe", "Tool.exe", f"/lib:{MONO_TOOLS}", pattern="Copying permissions.*", product=runs)
        self.assertEqual((0, ["Copying permissions from Tool.exe"], "Merged.exe runs Merged\n"), outcome)

    def test_compilers_and_their_relations(self):
        def runs():
            return tools.run("mono", self.folder / "Tool.exe").stdout

        shutil.copy(SOURCES / "Tool.cs", self.folder)
        self.assertEqual(0, self.both(MONO_TOOLS / "mcs.exe", "Tool.cs", product=runs)[0])
        self.assertEqual(1, self.both(MONO_TOOLS / "mcs.exe", self.write("Wrong.cs", "class A { int f = \"\"; }"))[0])
        self.write("Tool.il", "".join(self.both(MONO_TOOLS / "ikdasm.exe", "Tool.exe")[1]))
        self.assertEqual((0, runs()), self.both(MONO_TOOLS / "ilasm.exe", "Tool.il", product=runs)[::2])
        self.write("Words.txt", "greeting=héllo\nother=two\n")
        for source, target in (("Words.txt", "Words.resources"), ("Words.resources", "Words.resx"), ("Words.resx", "Again.txt")):
            self.assertEqual(0, self.both(MONO_TOOLS / "resgen.exe", source, target, product=(self.folder / target).read_bytes)[0])
