"""Each program prints the same and ends the same way as under dotnet, normally, under collector stress and from its own
native image."""

import tools

PROGRAMS = tools.ROOT / "tests" / "programs"
SHARED = PROGRAMS / "Check.cs"
ARGUMENTS = ["plain", "two wörds", ""]
OPTIONS = {"awaiting": ["-features:runtime-async=on"], "debugging": ["-features:runtime-async=on", "-optimize-"]}
STRESS = {"CLOISTER_GC_STRESS": "53", "CLOISTER_GC_VERIFY": "1", "CLOISTER_IMAGES": "off"}


def sources_of(program):
    return [program] if program.suffix == ".il" else [program, SHARED]


def built(source):
    return tools.build(tools.OUTPUT / source.stem / f"{source.stem}.dll", sources_of(source), *OPTIONS.get(source.stem, []))


def all_programs():
    return sorted(path for path in PROGRAMS.iterdir() if path != SHARED)


class Programs(tools.TestInFolder):
    maxDiff = 4000

    def check(self, source):
        program = built(source)
        expected = tools.oracle(program, *ARGUMENTS)
        self.assertTrue(expected.stdout, "the program must print something")
        cache = tools.Cache(self.folder)
        cached = {**cache.env, "DOTNET_ROOT": str(tools.dotnet_root())}
        for mode in ({}, STRESS, cached, cached):
            actual = tools.cloister(program, *ARGUMENTS, env=mode)
            cache.await_builders()
            self.assertEqual(expected.stderr, actual.stderr, mode)
            for expected_line, actual_line in zip(expected.stdout.splitlines(), actual.stdout.splitlines()):
                self.assertEqual(expected_line, actual_line, mode)
            self.assertEqual(expected, actual, mode)


for path in all_programs():
    setattr(Programs, f"test_{path.stem}", lambda self, source=path: self.check(source))
