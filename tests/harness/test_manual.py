"""What the manual shows works, and what it names exists."""

import re

import tools

PAGES = [tools.ROOT / "README.md", *sorted((tools.ROOT / "docs").glob("*.md"))]
PLUGIN = 'public class Plugin : System.MarshalByRefObject, IPlugin { public string Run() => "Hello from " + System.AppDomain.CurrentDomain.FriendlyName; }'


def build_readme_host(folder, api):
    """The plugin goes in folder/plugin."""
    folder.mkdir(exist_ok=True)
    (folder / "host.cs").write_text(re.search(r"```csharp\n(.*?)```", PAGES[0].read_text(), re.S)[1])
    (folder / "plugin.cs").write_text(PLUGIN)
    host = tools.build(folder / "host.dll", [folder / "host.cs"], f"-r:{api}")
    tools.build(folder / "plugin" / "Plugin.dll", [folder / "plugin.cs"], "-target:library", f"-r:{host}")
    return host


def anchors(page) -> set[str]:
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in re.findall(r"(?m)^#+ (.*)", page.read_text())}


class Manual(tools.TestInFolder):
    def setUp(self):
        super().setUp()
        self.text = "".join(page.read_text() for page in PAGES)
        self.help = tools.cloister("--help").stdout

    def test_readme_host(self):
        host = build_readme_host(self.folder, tools.CLOISTER.with_name("Cloister.dll"))
        self.assertEqual((0, "Hello from plugin\n", ""), tools.cloister(host, self.folder / "plugin"))

    def test_links(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists() and (not anchor or anchor in anchors(target)), (page, path, anchor))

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
