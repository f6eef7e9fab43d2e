"""Hot code moves up the tiers, and gives the same results there."""

import re
import shutil

import test_programs
import tools

TRACE = {"CLOISTER_TRACE": "tier"}


def built(name):
    return test_programs.built(next(test_programs.PROGRAMS.glob(f"{name}.*")))


class Tiers(tools.TestInFolder):
    maxDiff = 4000

    def run_traced(self, name, env, runtime=tools.CLOISTER) -> str:
        expected, actual = tools.oracle(built(name)), tools.run(runtime, built(name), env={**TRACE, **env})
        self.assertEqual(expected[:2], actual[:2])
        self.assertNotIn("LLVM has failed", actual.stderr)
        return actual.stderr

    def test_methods_and_loops_climb_every_tier(self):
        for stress in ({}, test_programs.STRESS):
            trace = self.run_traced("tiers", {"CLOISTER_TIER": "eager", **stress})
            for tier in ("watched", "guided", "top"):
                for method in ("Filtered", "Shifted", "RunsInPhases, from a loop", "LeavesLoopInsideHandlers, from a loop"):
                    self.assertRegex(trace, rf"(?m){tier} +\d+ bytes Tiers\.{method}$")

    def test_async_methods_climb_every_tier(self):
        trace = self.run_traced("awaiting", {"CLOISTER_TIER": "eager", **test_programs.STRESS})
        for step in ("watched .* Awaiting.LongLoop, from a loop", "top .* Awaiting.LongLoop", "top .* Awaiting.Later"):
            self.assertRegex(trace, step)

    def test_programs_forced_to_the_top_tier(self):
        for name in ("arithmetic", "awaiting", "collector", "dispatch", "exceptions", "instructions", "opcodes", "structs", "threads", "tiers", "unrolled", "vectors"):
            with self.subTest(name):
                tiers = re.findall(r"ms (\w+)", self.run_traced(name, tools.TOP_TIER))
                # An image's code is watched before it is guided. Whatever else is guided is a P/Invoke.
                self.assertGreater(tiers.count("top"), tiers.count("guided") - tiers.count("watched"))

    def test_without_avx2(self):
        env = {"DOTNET_EnableAVX2": "0"}
        for name in ("text", "vectors"):
            self.assertEqual(tools.run(tools.dotnet(), built(name), env=env), tools.cloister(built(name), env=env))

    def test_runtime_is_whole_without_llvm(self):
        for name in ("cloister", "Cloister.dll"):
            shutil.copy(tools.CLOISTER.parent / name, self.folder)
        trace = self.run_traced("tiers", {"CLOISTER_TIER": "eager"}, self.folder / "cloister")
        self.assertEqual({"watched", "guided"}, set(re.findall(r"ms (\w+)", trace)))

    def test_a_limit_on_the_size_of_files_only_keeps_llvm_away(self):
        result = tools.run("bash", "-c", 'ulimit -f 1024; exec "$@"', "bash", tools.CLOISTER, built("tiers"), env={"CLOISTER_TIER": "eager"})
        self.assertEqual(tools.oracle(built("tiers")), result)

    def test_unknown_setting_is_named(self):
        self.assertIn("CLOISTER_TIER is 'best'", tools.cloister(built("tiers"), env={"CLOISTER_TIER": "best"}).stderr)
