"""The SDK's C# compiler runs on Cloister, and writes exactly what it writes under dotnet."""

import unittest

import tools
from test_programs import PROGRAMS, SHARED


class Compiler(unittest.TestCase):
    def compile_with(self, run, *arguments, **options):
        target = tools.OUTPUT / "csc" / "out.dll"
        target.parent.mkdir(parents=True, exist_ok=True)
        outputs = [target, target.with_suffix(".pdb")]
        for output in outputs:
            output.unlink(missing_ok=True)
        result = run(tools.csc(), "-nologo", "-deterministic", "-optimize", "-unsafe", "-debug:portable", f"-out:{target}", *tools.references(), *arguments, **options)
        return result, [output.read_bytes() for output in outputs if output.exists()]

    def check(self, *arguments, status=0, env=None):
        expected = self.compile_with(tools.oracle, *arguments)
        actual = self.compile_with(tools.cloister, *arguments, env=env)
        self.assertEqual(status, expected[0].status)
        self.assertEqual(expected[0], actual[0], actual[0].stderr)
        self.assertTrue(expected[1] == actual[1], "the output files differ")

    def test_output_is_identical(self):
        for name in ("threads", "reflection", "text"):
            self.check("-nullable:enable", PROGRAMS / f"{name}.cs", SHARED)

    def test_output_is_identical_under_stress(self):
        self.check("-nullable:enable", PROGRAMS / "structs.cs", SHARED, env={"CLOISTER_GC_STRESS": "5003", "CLOISTER_GC_VERIFY": "1"})

    def test_errors_are_identical(self):
        self.check(PROGRAMS / "exit.cs", status=1)
