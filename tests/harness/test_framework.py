""".NET Framework's AppDomain API, against Mono."""

import unittest

import tools

SOURCES = tools.ROOT / "tests" / "framework"
FOLDER = tools.OUTPUT / "framework"
PLUGINS = FOLDER / "plugins"
PROBING = """<?xml version="1.0" encoding="windows-1252"?>
<!-- Caf\u00e9 \u20ac -->
<configuration><runtime><assemblyBinding xmlns="urn:schemas-microsoft-com:asm.v1">
<probing privatePath="none;bin"/></assemblyBinding></runtime></configuration>
"""


class FrameworkDomains(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.program = tools.build_for_framework(FOLDER / "host" / "Domains.exe", SOURCES / "Domains.cs")
        tools.build_for_framework(PLUGINS / "bin" / "Tool.exe", SOURCES / "Tool.cs")
        (PLUGINS / "probing.config").write_text(PROBING, encoding="cp1252", newline="\r\n")

    def test_agrees_with_mono(self):
        for case in ["Setup", "Calls", "Events", "Exit", "Unhandled"]:
            with self.subTest(case):
                expected = tools.run("mono", self.program, case, PLUGINS)
                self.assertTrue(expected.stdout, expected.stderr)
                actual = tools.cloister(self.program, case, PLUGINS)
                self.assertEqual((expected.stdout, expected.status), (actual.stdout, actual.status), actual.stderr)

    def test_a_config_file_in_a_code_page(self):
        self.assertEqual(tools.Result(0, "configured runs Tool\n40\n", ""), tools.cloister(self.program, "Configured", PLUGINS))

    def test_a_permission_set_restricts(self):
        result = tools.cloister(self.program, "Restricted", PLUGINS)
        self.assertEqual("False|2\ndone\nUnauthorizedAccessException\nSecurityException\n", result.stdout, result.stderr)

    def test_every_member_exists(self):
        self.assertEqual(0, tools.run("mono", self.program, "WriteEveryMember", FOLDER).status)
        self.assertEqual(tools.Result(0, "resolved\n", ""), tools.cloister(FOLDER / "Members.exe"))
