"""Application domains, which dotnet lacks, so each scenario checks itself."""

import re
import shutil
import unittest

import tools

SOURCES = tools.ROOT / "tests" / "domains"
SCENARIOS = sorted(SOURCES.glob("Scenarios*.cs"))
FOLDER = tools.OUTPUT / "domains"
STRESS = {"CLOISTER_GC_STRESS": "211", "CLOISTER_GC_VERIFY": "1"}
# These allocate without bound, which stress would make endless.
UNSTRESSED = {"Containment", "CodeThatWillNotStop", "UnloadsAtRandomMoments"}
# It counts sockets, and the inspector opens its own at a moment of its choosing.
QUIET = {"SocketsAreClosed": {"CLOISTER_INSPECT": "off"}}


class Domains(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        contract = tools.build(FOLDER / "host" / "Contract.dll", [SOURCES / "Contract.cs"], "-target:library")
        cls.plugins = [FOLDER / "first", FOLDER / "second"]
        own = f"-r:{tools.CLOISTER.with_name('Cloister.dll')}"
        outline = tools.build(FOLDER / "outline" / "Partner.dll", [SOURCES / "Partner.cs"], "-target:library", "-define:OUTLINE")
        for folder in cls.plugins:
            options = ["-target:library", own, f"-r:{contract}", f"-define:{folder.name.upper()}"]
            plugin = tools.build(folder / "Plugin.dll", [SOURCES / "Plugin.cs"], *options, f"-r:{outline}")
            tools.build(folder / "Partner.dll", [SOURCES / "Partner.cs"], *options, f"-r:{plugin}")
            shutil.copy(contract, folder)
        shutil.copy(cls.plugins[0] / "Plugin.dll", FOLDER / "host")
        cls.program = tools.build(FOLDER / "host" / "scenarios.dll", SCENARIOS, f"-r:{contract}", own)

    def check(self, name):
        for mode in ({}, STRESS)[: 1 if name in UNSTRESSED else 2]:
            result = tools.cloister(self.program, name, *self.plugins, env={**mode, **QUIET.get(name, {})})
            self.assertEqual((0, "passed\n"), (result.status, result.stdout), result.stderr)
            self.assertEqual("", result.stderr)


for scenario in re.findall(r"public static (?:unsafe )?void (\w+)\(\)\n", "".join(source.read_text() for source in SCENARIOS)):
    setattr(Domains, f"test_{scenario}", lambda self, name=scenario: self.check(name))
