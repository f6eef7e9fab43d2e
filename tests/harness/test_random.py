"""Random programs behave as under dotnet. RANDOM_SEEDS=first:end tries other seeds."""

import os
import unittest

import tools
from random_program import Generator

FIRST, END = map(int, os.environ.get("RANDOM_SEEDS", "0:20").split(":"))


class RandomPrograms(unittest.TestCase):
    def check(self, seed):
        source = tools.OUTPUT / "random" / f"seed{seed}.cs"
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(Generator(seed).program())
        program = tools.build(source.with_suffix(".dll"), [source], "-warn:0")
        expected = tools.oracle(program)
        self.assertEqual((0, ""), (expected.status, expected.stderr))
        for mode in ({}, tools.TOP_TIER):
            with self.subTest(mode):
                self.compare(expected, tools.cloister(program, env=mode), source)

    def compare(self, expected, actual, source):
        self.assertEqual((0, ""), (actual.status, actual.stderr[-2000:]))
        first_difference = next((pair for pair in zip(expected.stdout.splitlines(), actual.stdout.splitlines()) if pair[0] != pair[1]), None)
        self.assertIsNone(first_difference, source)
        self.assertEqual(expected.stdout, actual.stdout)


for number in range(FIRST, END):
    setattr(RandomPrograms, f"test_seed_{number}", lambda self, seed=number: self.check(seed))
