"""Classic marshalling gives what it gives on dotnet."""

import unittest

import tools
from test_programs import STRESS

SOURCES = tools.ROOT / "tests" / "interop"


class Marshalling(unittest.TestCase):
    maxDiff = None

    def test_agrees_with_dotnet(self):
        program = tools.build(tools.OUTPUT / "interop" / "Marshalling.dll", sorted(SOURCES.glob("*.cs")))
        tools.check("cc", "-shared", "-fPIC", "-O2", "-o", program.with_name("libpeer.so"), SOURCES / "peer.c")
        expected = tools.oracle(program)
        self.assertEqual((0, ""), (expected.status, expected.stderr))
        for mode in ({}, STRESS):
            actual = tools.cloister(program, env={**mode, "MALLOC_PERTURB_": "165"})
            self.assertEqual((expected.stdout.splitlines(), 0), (actual.stdout.splitlines(), actual.status), actual.stderr)
