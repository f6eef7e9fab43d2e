"""Application domains, which dotnet lacks, so each scenario checks itself."""

import re
import unittest

import tools

SOURCES = tools.ROOT / "tests" / "domains"
FOLDER = tools.OUTPUT / "domains"
STRESS = {"CLOISTER_GC_STRESS": "211", "CLOISTER_GC_VERIFY": "1"}
# These allocate without bound, which stress would make endless.
UNSTRESSED = {"Containment", "CodeThatWillNotStop", "UnloadsAtRandomMoments"}


class Domains(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        contract = tools.build(FOLDER / "host" / "Contract.dll", [SOURCES / "Contract.cs"], "-target:library")
        cls.plugins = [FOLDER / "first", FOLDER / "second"]
        for folder in cls.plugins:
            tools.build(folder / "Plugin.dll", [SOURCES / "Plugin.cs"], "-target:library", f"-r:{contract}", f"-define:{folder.name.upper()}")
            (folder / contract.name).write_bytes(contract.read_bytes())
        cls.program = tools.build(FOLDER / "host" / "scenarios.dll", [SOURCES / "Scenarios.cs"], f"-r:{contract}", f"-r:{tools.CLOISTER.with_name('Cloister.dll')}")

    def check(self, name):
        for mode in ({}, STRESS)[: 1 if name in UNSTRESSED else 2]:
            result = tools.cloister(self.program, name, *self.plugins, env=mode)
            self.assertEqual((0, "passed\n"), (result.status, result.stdout), result.stderr)
            self.assertEqual("", result.stderr)

    def test_callback_from_outside_is_refused(self):
        result = tools.cloister(self.program, "CallBackFromOutside", *self.plugins)
        self.assertEqual((-6, "1\n"), (result.status, result.stdout))
        self.assertIn("not in that domain", result.stderr)


for scenario in re.findall(r"public static void (\w+)\(\)\n", (SOURCES / "Scenarios.cs").read_text()):
    setattr(Domains, f"test_{scenario}", lambda self, name=scenario: self.check(name))


class Example(unittest.TestCase):
    def test_plugin_host(self):
        host = tools.run(tools.ROOT / "examples" / "plugin-host" / "build", tools.CLOISTER.with_name("Cloister.dll")).stdout.strip()
        result = tools.cloister(host)
        self.assertEqual((0, ""), (result.status, result.stderr))
        self.assertRegex(result.stdout, "(?s)version 1.*version 2.*stack overflowed.*memory limit.*processor time.*Exit.*still running")
