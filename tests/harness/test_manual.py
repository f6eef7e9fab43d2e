"""What the manual shows works, and what it names exists."""

import functools
import json
import os
import pathlib
import re
import shutil
import subprocess

import hosting
import tools
import windows

PAGES = [tools.ROOT / "README.md", *sorted((tools.ROOT / "docs").glob("*.md"))]
HOME = tools.CLOISTER.parent
API = HOME / "Cloister.dll"
FOLDER = tools.OUTPUT / "manual"
PLUGIN = 'public class Plugin : System.MarshalByRefObject, IPlugin { public string Run() => "Hello from " + System.AppDomain.CurrentDomain.FriendlyName; }'
ADDRESS = r"0x[0-9a-f]{7,}"
# By page and part of the block.
NOT_RUN = {("launchers.md", "binfmt_misc"): "It changes the machine. test_launchers.py checks the rule.",
           ("performance.md", ""): "They are what the benchmark prints."}
RUN = []


def text_of(page: str) -> str:
    return next(path for path in PAGES if path.name == page).read_text()


def blocks(page: str, part: str = "") -> list[str]:
    return [block for block in re.findall(r"(?ms)^ *```\w*\n(.*?)^ *```", text_of(page)) if part in block]


def runs(page: str, part: str):
    """Gives a test the one block of the page that has that text in it."""
    def decorate(test):
        block, = blocks(page, part)
        RUN.append(block)
        return functools.wraps(test)(lambda self, *others: test(self, *others, block))
    return decorate


def build(target: pathlib.Path, text: str, *options: str) -> pathlib.Path:
    source = target.with_suffix(".cs")
    if not source.exists() or source.read_text() != text:
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(text)
    return tools.build(target, [source], "-warnaserror", *options)


def build_readme_host(folder, api):
    """The plugin goes in folder/plugin."""
    host = build(folder / "host.dll", blocks("README.md", "IPlugin")[0], f"-r:{api}")
    build(folder / "plugin" / "Plugin.dll", PLUGIN, "-target:library", f"-r:{host}")
    return host


def build_sum() -> pathlib.Path:
    source = tools.ROOT / "examples" / "inspector" / "Sum.cs"
    return tools.build(FOLDER / "sum" / "Sum.dll", [source], "-debug:portable", f"-pathmap:{source.parent}=.")


class Examples(tools.TestInFolder):
    def setUp(self):
        super().setUp()
        self.env = {"PATH": f"{HOME}:{tools.dotnet_root()}:{os.environ['PATH']}", "DOTNET_NOLOGO": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1"}
        (self.folder / "build").mkdir()
        (self.folder / "build" / "bin").symlink_to(HOME)

    def shell(self, script: str, **env: str) -> str:
        """Optional words are given, and every command has to succeed."""
        script = re.sub(r"\[(--\w+)\]", r"\1", script)
        result = tools.run("bash", "-ec", f'cd "$0"\n{script}', self.folder, env=self.env | env)
        self.assertEqual(0, result.status, result)
        return result.stdout

    def test_every_block_is_run_or_has_a_reason(self):
        excused = [blocks(page, part) for page, part in NOT_RUN]
        self.assertTrue(all(excused))
        self.assertEqual([], [block for page in PAGES for block in blocks(page.name) if block not in RUN + sum(excused, [])])

    @runs("README.md", "make run")
    def test_the_first_commands(self, block):
        """The second is what runs this test. Nothing is built again, since other tests are using it."""
        first, second = block.splitlines()
        self.assertEqual("make test", second)
        output = self.shell(f"cd {tools.ROOT}\n{first}", MAKEFLAGS=f"MAKE=true BUILD={HOME.parent}")
        self.assertRegex(output, "(?s)version 1.*version 2.*stack overflowed.*memory limit.*processor time.*Exit.*still running")
        shutil.copy(build_sum(), self.folder / "app.dll")
        self.assertEqual("3\n", self.shell(re.search("`(build/bin/cloister .*?)`", text_of("README.md"))[1]))

    @runs("README.md", "IPlugin")
    def test_the_plugin_host(self, block):
        self.assertLessEqual(len(block.splitlines()), 10)
        self.assertEqual((0, "Hello from plugin\n", ""), tools.cloister(build_readme_host(FOLDER, API), FOLDER / "plugin"))

    @runs("domains.md", "Domains.Create")
    @runs("domains.md", "Grants")
    @runs("windows.md", "DllImport")
    def test_fragments_of_csharp(self, creation, options, declaration):
        program = build(FOLDER / "fragments.dll", f"""#pragma warning disable SYSLIB0024
            using System; using System.IO; using System.Runtime.InteropServices; using Cloister;
            var (folder, scratch) = (args[0], args[1]);
            {creation}
            try {{ plugin.Run(); }} catch (AppDomainUnloadedException) {{ Console.WriteLine("unloaded"); }}
            AppDomain restricted = Domains.Create("restricted", {options});
            restricted.SetData("scratch", scratch);
            restricted.DoCallBack(static () =>
            {{
                File.WriteAllText(AppContext.GetData("scratch") + "/inside", "");
                try {{ File.WriteAllText(AppContext.GetData("scratch") + "/../outside", ""); }} catch (UnauthorizedAccessException) {{ Console.WriteLine("refused"); }}
            }});
            {declaration}
            int size = 100;
            Console.WriteLine($"{{compress(new byte[size], ref size, new byte[1000], 1000)}} {{size < 100}}");""", f"-r:{API}", f"-r:{build_readme_host(FOLDER, API)}")
        shutil.copy(windows.installed("libz-mingw-w64", "x86_64-w64-mingw32/lib/zlib1.dll"), FOLDER)
        self.assertEqual((0, "unloaded\nrefused\n0 True\n", ""), tools.cloister(program, FOLDER / "plugin", self.folder / "build"))
        self.assertTrue((self.folder / "build" / "inside").exists())

    @runs("embedding.md", "cloister_start")
    def test_embedding(self, block):
        shutil.copy(tools.build(FOLDER / "Greeter.dll", [tools.ROOT / "examples" / "embedding" / "Greeter.cs"], "-target:library"), self.folder)
        source = self.write("main.c", f"#include <cloister.h>\n#include <stdio.h>\nint main(void) {{\n{block}}}\n")
        tools.check("cc", "-Wall", "-Werror", "-o", self.folder / "main", source, f"-I{tools.ROOT}/include", f"-L{HOME}", f"-Wl,-rpath,{HOME}", "-lcloister")
        self.assertEqual("Hello, C!\n", self.shell("./main"))

    @runs("framework.md", "tool.exe")
    @runs("framework.md", '"version": 1')
    def test_a_framework_program_and_its_registry(self, commands, registry):
        source = r"""class Tool { static void Main(string[] args) { System.Console.WriteLine(args[0] + Microsoft.Win32.Registry.GetValue(@"HKEY_CURRENT_USER\Software\Tool", "Runs", 0)); } }"""
        tools.build_for_framework(self.folder / "tool.exe", self.write("Tool.cs", source))
        first, answer = self.shell(commands, CLOISTER_REGISTRY=str(self.write("registry.json", registry))).split("\n", 1)
        self.assertEqual(("args...2", {"missing": []}), (first, json.loads(answer)))

    @runs("windows.md", "tool.exe")
    def test_a_windows_program(self, block):
        source = self.write("tool.c", "#include <stdio.h>\nint main(int count, char **arguments) { return puts(arguments[count - 1]) < 0; }\n")
        tools.check(f"{windows.prefix(64)}-gcc", "-o", self.folder / "tool.exe", source)
        self.assertRegex(self.shell(block), r"(?s)\Aargs\.\.\.\n.*native Windows program.*missingImports: none")

    @runs("launchers.md", "DOTNET_ROOT=")
    def test_a_stock_apphost(self, block):
        (self.folder / "path").mkdir()
        (self.folder / "path" / "to").symlink_to(hosting.form("built"))
        result = tools.run("bash", "-c", f'cd "$0"\n{block}', self.folder, env=self.env | {"CLOISTER_TRACE": "host"})
        self.assertEqual(hosting.output()[:2], result[:2])
        self.assertIn("resolved in", result.stderr)

    @runs("launchers.md", "dotnet run")
    def test_dotnet_run(self, block):
        (self.folder / "path" / "to" / "cloister").mkdir(parents=True)
        shutil.copytree(HOME / "packages", self.folder / "path" / "to" / "cloister" / "packages")
        (self.folder / "build" / "bin").unlink()
        self.write("nuget.config", "<configuration><packageSources><clear/></packageSources></configuration>")
        self.write("Main.cs", "System.Console.WriteLine(System.IO.Path.GetFileName(System.Environment.ProcessPath));")
        self.write("app.csproj", '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType><TargetFramework>net11.0</TargetFramework></PropertyGroup></Project>')
        output = self.shell(block, NUGET_PACKAGES=str(self.folder / "packages"), UseSharedCompilation="false", MSBUILDDISABLENODEREUSE="1")
        self.assertEqual("cloister", output.splitlines()[-1])

    def test_the_commands_for_images(self):
        commands, cache = re.findall(r"(?m)^\| `(cloister ngen .*?)`", text_of("images.md")), tools.Cache(self.folder / "cache")
        install, update, uninstall, display = (command.replace("APP", str(build_sum())) for command in commands)
        self.assertRegex(self.shell("\n".join([install, update, display]), **cache.env), r"(?m)^installed +current .*Sum\.dll$")
        self.assertNotIn("Sum.dll", self.shell("\n".join([uninstall, display]), **cache.env))

    @runs("usage.md", "cloister [run")
    @runs("launchers.md", "cloister apphost")
    @runs("inspector.md", "cloister top")
    def test_synopses_are_those_of_the_command(self, *synopses):
        for command in ([], ["info"], ["inspect"], ["ngen"]):
            self.assertLessEqual(set("".join(synopses).splitlines()), set(re.findall(r"(?m)cloister .*", self.shell(f"cloister {' '.join(command)} --help"))))

    @runs("inspector.md", "$ cloister inspect")
    @runs("inspector.md", "> bpmd")
    @runs("inspector.md", "> ? poi")
    def test_the_inspectors_transcript(self, *parts):
        """Each address on the page stands for one in this run, throughout."""
        addresses = {}
        _, *exchanges = re.split(r"(?m)^[$>] ", "".join(parts))
        start, *commands = (exchange.split("\n")[0] for exchange in exchanges)
        env = tools.environment({**self.env, "CLOISTER_TIER": ""})  # the page shows first-tier code
        inspector = self.enterContext(subprocess.Popen(start, shell=True, cwd=build_sum().parent, env=env, text=True,
                                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))

        def outline(text):
            return [re.sub(f"{ADDRESS}|(?<=Decimal: )\\d+", "ADDRESS", line).split() for line in text.splitlines()]

        for command, exchange in zip(["", *commands], exchanges):
            # The last command marks the end of the reply.
            print(re.sub(ADDRESS, lambda found: addresses[found[0]], command), "; ? 0", file=inspector.stdin, flush=True)
            shown, reply = exchange.split("\n", 1)[1], ""
            while not reply.endswith(end := "Value: 0x0\nDecimal: 0\n"):
                reply += inspector.stdout.readline() or self.fail(reply)
            self.assertEqual(outline(shown), outline(reply.removesuffix(end)))
            for on_page, here in zip(re.findall(ADDRESS, shown), re.findall(ADDRESS, reply)):
                self.assertEqual(addresses.setdefault(on_page, here), here, command)

    def test_the_inspectors_commands_are_all_described(self):
        table = text_of("inspector.md").split("## Commands")[1].split("\n## ")[0]
        described = {name for cell in re.findall(r"(?m)^\| (`.*?) \| [A-Z]", table) for name in re.findall(r"`([\w?]+)[^`]*`", cell)}
        known = json.loads(tools.cloister("inspect", "--json", "-c", "help", build_sum()).stdout.splitlines()[1])["Commands"]
        self.assertEqual({row["Command"] for row in known}, described)


def anchors(page) -> set[str]:
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in re.findall(r"(?m)^#+ (.*)", page.read_text())}


def broken_links(folder):
    for page in (folder / path.relative_to(tools.ROOT) for path in PAGES):
        for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in anchors(target):
                yield page, path, anchor


class Manual(tools.TestInFolder):
    def setUp(self):
        super().setUp()
        self.text = "".join(page.read_text() for page in PAGES)
        self.help = tools.cloister("--help").stdout

    def test_links(self):
        self.assertEqual([], list(broken_links(tools.ROOT)))

    def test_make_targets_exist(self):
        self.assertLessEqual(set(re.findall(r"(?m)(?:^|`)make ([a-z-]+)", self.text)), set(re.findall(r"(?m)^([a-z-]+):", (tools.ROOT / "Makefile").read_text())))

    def test_settings_are_those_that_the_runtime_reads(self):
        sources = "".join(path.read_text() for folder, kind in (("src", "*.c"), ("managed", "*.cs")) for path in (tools.ROOT / folder).rglob(kind))
        self.assertEqual(set(re.findall(r'"(CLOISTER_[A-Z_]+)["=]', sources)), set(re.findall(r"(?<!-D)\bCLOISTER_[A-Z_]+", self.text)) - set(re.findall(r"CLOISTER_[A-Z_]+", (tools.ROOT / "include" / "cloister.h").read_text())) | {"CLOISTER_DOTNET_ROOT"})

    def test_every_command_and_option_is_described_and_completed(self):
        words = set(re.findall(r"(?:cloister |\| |\[)([a-z]+)\b(?! \.NET)", self.help)) - {"options", "arguments"} | set(re.findall(r"--[a-z-]+", self.help))
        man_page, completion = ((tools.ROOT / "packaging" / name).read_text().replace("\\-", "-") for name in ("cloister.1", "cloister.bash"))
        self.assertEqual([], [word for word in words if word not in man_page or word not in completion])
        script = 'source "$1"; COMP_WORDS=(cloister ngen un); COMP_CWORD=2; _cloister; echo "${COMPREPLY[@]}"'
        self.assertEqual((0, "uninstall\n", ""), tools.run("bash", "-c", script, "bash", tools.ROOT / "packaging" / "cloister.bash"))

    def test_every_area_that_can_be_traced_is_listed(self):
        sources = "".join(path.read_text() for path in (tools.ROOT / "src").rglob("*.c"))
        self.assertEqual(set(re.findall(r'\bTRACE\("(\w+)"', sources)), set(re.search(r"CLOISTER_TRACE=(jit,[\w,]+)", self.text)[1].split(",")))
