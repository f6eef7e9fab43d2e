"""Frameworks, assemblies and native libraries resolve as they do for dotnet."""

import json
import shutil

import hosting
import tools

BASE = "Microsoft.NETCore.App"


class Resolution(tools.TestInFolder):
    maxDiff = None

    def setUp(self):
        super().setUp()
        shutil.copytree(hosting.form("built"), self.folder / "app")
        self.app = self.folder / "app" / "app.dll"
        self.deps = self.app.with_suffix(".deps.json")
        self.config = self.app.with_suffix(".runtimeconfig.json")
        self.installed = tools.newest(f"shared/{BASE}/11.0.*").name

    def ours(self, *arguments, **env):
        return tools.run(tools.CLOISTER, *arguments, env=env)

    def assert_agrees(self, *options, **env):
        expected = tools.run(tools.dotnet(), "exec", *options, self.app, "properties", env=env)
        self.assertEqual((3, ""), (expected.status, expected.stderr))
        actual = self.ours("exec", *options, self.app, "properties", **env)
        self.assertEqual((expected.status, expected.stdout.splitlines(), ""), (actual.status, actual.stdout.splitlines(), actual.stderr))

    def assert_refused(self, cause, *options):
        result = self.ours("exec", *options, self.app)
        self.assertEqual((1, ""), (result.status, result.stdout))
        self.assertRegex(result.stderr, f"^cloister: .*{cause}.*\n$")

    def configure(self, **options):
        self.config.write_text(json.dumps({"runtimeOptions": {"configProperties": {"Test.Setting": 42}, **options}}))

    def add_package(self, name, target):
        manifest = json.loads(self.deps.read_text())
        manifest["targets"][manifest["runtimeTarget"]["name"]][name] = target
        manifest["libraries"][name] = {"type": "package", "sha512": "", "path": name.lower()}
        self.deps.write_text(json.dumps(manifest))

    def place(self, source, destination):
        (self.folder / destination).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.app.with_name(source), self.folder / destination)

    def test_as_built(self):
        self.assert_agrees()

    def test_the_trace_agrees_with_dotnets(self):
        theirs = tools.run(tools.dotnet(), self.app, env={"COREHOST_TRACE": "1"}).stderr.splitlines()
        ours = self.ours(self.app, CLOISTER_TRACE="gc,host").stderr.splitlines()
        ignored = ("TRUSTED_PLATFORM_ASSEMBLIES", "HOST_RUNTIME_CONTRACT")  # the first is compared above, in order
        self.assertEqual({line[9:] for line in theirs if line.startswith("Property ") and not line[9:].startswith(ignored)},
                         {line[15:] for line in ours if line.startswith("host: property ") and not line[15:].startswith(ignored)})

    def test_without_a_manifest(self):
        self.deps.unlink()
        self.assert_agrees()

    def test_a_folder_is_not_taken_for_an_assembly(self):
        self.deps.unlink()
        (self.app.parent / "Folder.dll").mkdir()
        result = self.ours("info", self.app)
        self.assertIn(self.app.name, result.stdout)
        self.assertNotIn("Folder", result.stdout)

    def test_without_any_configuration(self):
        self.deps.unlink()
        self.config.unlink()
        self.assertEqual((3, " hello hallo 7 \n", ""), self.ours(self.app))

    def test_files_as_people_save_them(self):
        for path in (self.deps, self.config):
            path.write_text("\ufeff/* one */\n// two\n" + path.read_text(), newline="\r\n")
        self.assert_agrees()

    def test_files_named_on_the_command_line(self):
        self.assert_agrees("--runtimeconfig", self.config.rename(self.folder / "a.json"), "--depsfile", self.deps.rename(self.app.with_name("b.json")))
        self.assert_refused("none.json' does not exist", "--runtimeconfig", "none.json")
        self.assert_refused("none.json' does not exist", "--depsfile", "none.json")

    def test_several_frameworks(self):
        self.configure(frameworks=[{"name": BASE, "version": "11.0.0"}, {"name": "Microsoft.AspNetCore.App", "version": "11.0.0"}])
        self.assert_agrees()

    def test_platform_assets(self):
        targets = {f"runtimes/{rid}/{folder}/{file}": {"rid": rid, "assetType": kind}
                   for rid in ("win-x64", "unix", "linux") for folder, file, kind in [("lib", "Extra.dll", "runtime"), ("native", "libnative.so", "native")]}
        for path in targets:
            self.place("libnative.so" if path.endswith(".so") else "library.dll", f"app/{path}")
        self.app.with_name("libnative.so").unlink()
        self.add_package("Extra/1.0.0", {"runtime": {"lib/Extra.dll": {}, "lib/_._": {}}, "runtimeTargets": targets})
        self.assert_agrees()

    def test_probing_paths(self):
        self.add_package("Extra/1.0.0", {"runtime": {"lib/net8.0/Extra.dll": {}}, "resources": {"lib/net8.0/fr/Extra.resources.dll": {"locale": "fr"}}})
        (self.folder / "empty").mkdir()
        self.assert_refused("Extra.dll' of Extra/1.0.0, which is neither", "--additionalprobingpath", self.folder / "empty")
        self.place("library.dll", "packages/extra/1.0.0/lib/net8.0/Extra.dll")
        self.place("library.dll", "packages/extra/1.0.0/lib/net8.0/fr/Extra.resources.dll")
        self.assert_agrees("--additionalprobingpath", self.folder / "packages")
        self.app.with_suffix(".runtimeconfig.dev.json").write_text(json.dumps({"runtimeOptions": {"additionalProbingPaths": ["/none", str(self.folder / "packages")]}}))
        self.assert_agrees()

    def test_the_development_file_overrides_properties(self):
        self.configure(framework={"name": BASE, "version": "11.0.0"}, additionalProbingPaths=[str(self.folder)])
        self.app.with_suffix(".runtimeconfig.dev.json").write_text(json.dumps({"runtimeOptions": {"configProperties": {"Test.Setting": 7}, "additionalProbingPaths": [str(self.app.parent)]}}))
        self.assert_agrees()

    def test_additional_manifests_and_package_stores(self):
        def manifest(name, version):
            return json.dumps({"runtimeTarget": {"name": "t"}, "targets": {"t": {f"{name}/2.0.0": {"runtime": {f"lib/{name}.dll": {"assemblyVersion": version}}}}},
                               "libraries": {f"{name}/2.0.0": {"type": "package", "sha512": "", "path": f"{name.lower()}/2.0.0"}}})

        for version, name in [("9.0.0", "Earlier"), ("11.0.0", "Extra"), ("11.0.999", "Later")]:
            (self.folder / "more" / "shared" / BASE / version).mkdir(parents=True)
            self.write(f"more/shared/{BASE}/{version}/more.deps.json", manifest(name, "1.0.0.0"))
            self.place("library.dll", f"store/x64/net9.0/{name.lower()}/2.0.0/lib/{name}.dll")
        self.configure(tfm="net9.0", framework={"name": BASE, "version": "11.0.0"})
        self.assert_agrees(DOTNET_ADDITIONAL_DEPS=str(self.folder / "more"), DOTNET_SHARED_STORE=f"/none:{self.folder / 'store'}")
        self.add_package("Old/1.0.0", {"runtimeTargets": {"unix/Extra.dll": {"rid": "unix", "assetType": "runtime", "assemblyVersion": "0.5.0.0"}}})
        self.place("library.dll", "app/unix/Extra.dll")
        self.assert_agrees("--additional-deps", self.folder / "more", "--additionalprobingpath", self.folder / "store" / "|arch|" / "|tfm|")

    def test_app_paths(self):
        source = self.write("extra.cs", "class Extra;")
        extra = tools.build(self.folder / "more" / "Extra.dll", [source], "-target:library")
        shutil.copy(extra, self.app.parent)
        for properties in ({"APP_PATHS": f"/none:{extra.parent}"}, {"Microsoft.NETCore.DotNetHostPolicy.SetAppPaths": True}):
            self.configure(framework={"name": BASE, "version": "11.0.0"}, configProperties=properties)
            self.assertEqual(tools.oracle(self.app, "load", "Extra"), self.ours(self.app, "load", "Extra"))

    def test_limits(self):
        expected, actual = (tools.run("prlimit", "--nofile=500:", host, self.app, "limits", env={"DOTNET_GCHeapHardLimitPercent": "A"}) for host in (tools.dotnet(), tools.CLOISTER))
        self.assertEqual(expected, actual)

    def test_the_root_for_this_processor_comes_first(self):
        self.assertEqual(hosting.output(), self.ours(self.app, DOTNET_ROOT="/none", DOTNET_ROOT_X64=str(tools.dotnet_root())))

    def test_the_newer_of_two_assemblies_wins(self):
        for name, version, file_version in [("System.Web", "3.0.0.0", "99.0"), ("System.Xml", "4.0.0.0", "99.0"), ("System.Data", "5.0.0.0", "1.0")]:
            self.place("library.dll", f"app/{name}.dll")
            self.add_package(f"{name}/1.0.0", {"runtime": {f"lib/{name}.dll": {"assemblyVersion": version, "fileVersion": file_version}}})
        self.assert_agrees()

    def install_own_framework(self):
        """A framework of the test's own can have any versions."""
        root = self.folder / "root"
        shutil.copytree(tools.dotnet_root() / "host", root / "host")
        shutil.copy(tools.dotnet(), root)
        for version in ("1.0.1", "1.0.3", "1.2.0", "1.2.5", "1.3.0", "2.1.0", "2.1.1-preview.2", "2.1.1", "2.1.2-preview.1", "3.0.0", "3.1.0-preview.1"):
            folder = root / "shared" / "Own" / version
            folder.mkdir(parents=True)
            (folder / "Own.deps.json").write_text('{"runtimeTarget": {"name": "t"}, "targets": {"t": {}}, "libraries": {}}')
            (folder / "Own.runtimeconfig.json").write_text(tools.RUNTIME_CONFIG)
        (root / "shared" / BASE).symlink_to(tools.dotnet_root() / "shared" / BASE)
        return root

    def assert_same_choice(self, root, case, **env):
        chosen = [[part for part in result.stdout.split(";") if "/Own/" in part] for result in
                  (tools.run(root / "dotnet", self.app, "properties", env=env), self.ours(self.app, "properties", DOTNET_ROOT=str(root), **env))]
        self.assertEqual(*chosen, (case, env))

    def test_roll_forward(self):
        root = self.install_own_framework()
        cases = [(version, {"rollForward": policy} if policy else {}, {}) for policy in (None, "disable", "LatestPatch", "Minor", "LatestMinor", "Major", "LatestMajor")
                 for version in ("1.0.1", "1.1.0", "1.4.0", "3.1.0-alpha", "4.0.0")]
        cases += [("2.1.1-preview.1", {}, {}), ("2.1.0", {}, {"DOTNET_ROLL_FORWARD_TO_PRERELEASE": "1"}), ("1.4.0", {}, {"DOTNET_ROLL_FORWARD_ON_NO_CANDIDATE_FX": "2"}),
                  ("1.1.0", {"applyPatches": False}, {}), ("1.0.2", {"applyPatches": False, "rollForwardOnNoCandidateFx": 0}, {})]
        for version, options, env in cases:
            self.configure(framework={"name": "Own", "version": version}, **options)
            self.assert_same_choice(root, (version, options), **env)

    def test_two_references_to_one_framework(self):
        root = self.install_own_framework()
        middle = root / "shared" / "Middle" / "1.0.0"
        shutil.copytree(root / "shared" / "Own" / "1.0.1", middle)
        (middle / "Own.deps.json").rename(middle / "Middle.deps.json")
        for case in [("1.0.1", "LatestMajor", "1.0.1", "Minor"), ("1.0.1", "Minor", "1.0.1", "Disable"), ("1.0.1", "LatestPatch", "1.2.0", "Minor"),
                     ("1.2.0", "Major", "1.0.1", "LatestMinor"), ("1.0.1", "Major", "2.1.0", "LatestPatch"), ("2.1.0", "Minor", "1.0.1", "Minor")]:
            programs, middles = ({"name": "Own", "version": version, "rollForward": policy} for version, policy in (case[:2], case[2:]))
            (middle / "Middle.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {"framework": middles}}))
            self.configure(frameworks=[programs, {"name": "Middle", "version": "1.0.0"}, {"name": BASE, "version": "11.0.0"}])
            self.assert_same_choice(root, case)
        # Wanting the latest is passed down.
        self.configure(framework={"name": "Middle", "version": "1.0.0", "rollForward": "LatestMinor"})
        self.assert_same_choice(root, "passed down")

    def test_older_targets_run_and_newer_are_refused(self):
        for version in ("2.1.0", "3.1.0", "6.0.0", "9.0.5", "10.0.12"):
            self.configure(framework={"name": BASE, "version": version}, rollForward="Disable")
            self.assertEqual(hosting.output(), self.ours(self.app))
        for options, cause in [({"framework": {"name": BASE, "version": "12.0.0"}}, "12.0.0.*Build it for net11.0"),
                               ({"framework": {"name": BASE, "version": "11.0.999"}}, f"11.0.999.*found: .*{self.installed}.*Install it"),
                               ({"framework": {"name": BASE, "version": "11.0.0-a"}, "rollForward": "Disable"}, "change rollForward"),
                               ({"framework": {"name": BASE, "version": "11.0.0"}, "rollForward": "Sideways"}, "'Sideways'. Use"),
                               ({"frameworks": [{"name": "Microsoft.WindowsDesktop.App", "version": "8.0.0"}]}, "WinForms or WPF"),
                               ({"framework": 5}, "without a valid name")]:
            self.configure(**options)
            self.assert_refused(cause)

    def test_dependency_resolver(self):
        for component in (self.app, self.app.with_name("library.dll"), self.folder / "absent.dll"):
            expected, actual = (run(self.app, "resolve", component) for run in (tools.oracle, self.ours))
            self.assertEqual((expected.status, expected.stdout), (actual.status, actual.stdout), actual.stderr)
        self.assertIn("absent.dll", actual.stderr)

    def test_startup_hook(self):
        source = self.write("hook.cs", 'static class StartupHook { static void Initialize() => System.Console.WriteLine("hook"); }')
        self.assert_agrees(DOTNET_STARTUP_HOOKS=str(tools.build(self.folder / "hook.dll", [source], "-target:library")))

    def test_self_contained(self):
        folder = hosting.form("self-contained")
        self.assertEqual(tools.run(folder / "app", "properties"), self.ours(folder / "app", "properties", DOTNET_ROOT=str(self.folder)))

    def test_self_contained_for_an_older_version(self):
        shutil.copytree(hosting.form("self-contained"), self.folder / "old")
        config = self.folder / "old" / "app.runtimeconfig.json"
        config.write_text(config.read_text().replace('"11.0.', '"8.0.'))
        for name in ("System.Private.CoreLib.dll", "System.Runtime.dll", "libSystem.Native.so"):
            (self.folder / "old" / name).write_text("not for this version")
        self.assertEqual(hosting.output(), self.ours(self.folder / "old" / "app"))

    def test_info(self):
        info = json.loads(self.ours("info", self.app.with_suffix(""), "--json").stdout)
        self.assertEqual((".NET program", "Linux apphost", str(self.app), self.installed, ["ILOnly"]),
                         (info["kind"], info["launcher"], info["assembly"], info["frameworks"][BASE]["chosen"], info["clr"]["flags"]))
        self.assertEqual(str(self.app.with_name("library.dll")), info["assemblies"]["library/1.0.0"]["library"])
        self.assertIn("\n  library/1.0.0:\n    library: /", self.ours("info", self.app).stdout)
