"""The inspector, top, and what other tools see of a running program."""

import json
import os
import pathlib
import pty
import re
import select
import shutil
import signal
import subprocess
import unittest.mock

import tools

SOURCE = tools.ROOT / "tests" / "inspector" / "Patient.cs"
TWICE = "Patient!Patient.Twice"
NOBODY = 65534


def line_of(method: str) -> int:
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if f"the line of {method}" in line)


def patient() -> pathlib.Path:
    return tools.build(tools.OUTPUT / "inspector" / "Patient.dll", [SOURCE], "-debug:portable")


class Session:
    """An inspector that is given one command at a time."""

    def __init__(self, process: subprocess.Popen):
        self.process = process

    def reply(self) -> dict:
        return json.loads(self.process.stdout.readline())

    def ask(self, command: str) -> dict:
        print(command, file=self.process.stdin, flush=True)
        return self.reply()


class WithPatient(tools.TestInFolder):
    def start(self, *arguments, env=None) -> subprocess.Popen:
        process = self.enterContext(subprocess.Popen([tools.CLOISTER, *map(str, arguments)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                                     text=True, env=tools.environment(env)))
        self.addCleanup(process.kill)
        return process

    def running(self, *arguments, env=None) -> subprocess.Popen:
        process = self.start(patient(), *arguments, env=env)
        self.assertEqual("ready\n", process.stdout.readline())
        return process

    def attach(self, target: subprocess.Popen) -> Session:
        return Session(self.start("inspect", "--json", "--pid", target.pid))

    def assert_unharmed(self, target: subprocess.Popen):
        self.assertEqual(("got well\n", 0), (target.communicate("well\n", timeout=20 * tools.PATIENCE)[0], target.returncode))


class Code(WithPatient):
    def launch(self) -> Session:
        session = Session(self.start("inspect", "--json", patient(), "calls"))
        self.assertEqual({"Stopped": "before Main", "Thread": 1, "Method": "Patient.Main"}, session.reply())
        return session

    @unittest.mock.patch.dict(os.environ, CLOISTER_TIER="")  # it reads first-tier code
    def test_a_method_from_precode_to_body(self):
        session = self.launch()
        before, = session.ask(f"!name2ee {TWICE}")["Found"]
        self.assertEqual(("Patient", "Patient.Twice(Int32)", "not compiled yet"), (before["Assembly"], before["Name"], before["CodeAddress"]))
        self.assertEqual([before], session.ask(f"token2ee Patient.dll {before['Token']}")["Found"])
        self.assertEqual("This is not compiled code. It is the precode of Patient.Twice.", session.ask(f"ip2md {before['Precode']}+3")["Note"])
        self.assertIn("the fixup thunk", [row.get("Target") for row in session.ask(f"u {before['Precode']}")["Instructions"]])

        session.ask(f"bpmd {before['MethodDesc']}")
        self.assertEqual("Patient.Twice", session.ask("g")["Method"])
        frames = session.ask("clrstack")["Stacks"][0]["Frames"]
        self.assertEqual(["Patient.Twice", "Patient.Main"], [frame["Method"] for frame in frames])
        self.assertEqual(f"{SOURCE}:{line_of('Twice')}", frames[0]["Source"])

        code = session.ask(f"dumpmd {before['MethodDesc']}")["CodeAddress"]
        self.assertEqual(code, session.ask(f"? poi({before['MethodDesc']} + 8)")["Value"])
        self.assertEqual(int(code, 16), int(session.ask(f"dq {before['MethodDesc']} L2")["Words"][1]["Value"], 16))
        self.assertEqual(before["MethodDesc"], session.ask(f"ip2md {code}+4")["MethodDesc"])
        instructions = session.ask(f"u {code}")["Instructions"]
        self.assertEqual(("IL_0000", "push rbp"), (instructions[0]["IL"], instructions[3]["Instruction"]))
        self.assertIn("Patient.Add", [row.get("Target") for row in instructions])
        self.assertEqual(["ldarg.0", "ldarg.0", "call", "ret"], [row["Opcode"] for row in session.ask(f"dumpil {TWICE}")["Instructions"]])

        self.assertEqual("at a breakpoint", session.ask("g")["Stopped"])
        self.assertEqual({"Stopped": "the program has ended", "ExitCode": 12}, session.ask("g"))

    def test_a_type_and_its_methods(self):
        table = self.launch().ask("dumpmt -md Patient!Customer")
        self.assertEqual(["Customer..ctor(String, Int32)", "Customer.get_Name()", "Customer.get_Age()"], [row["Name"] for row in table["Methods"]])

    def test_a_script(self):
        result = tools.cloister("inspect", "-c", f"bpmd {TWICE}; g; bpmd -clearall; g", patient(), "calls")
        self.assertEqual((0, 1), (result.status, result.stdout.count("at a breakpoint")))
        self.assertIn("ExitCode: 12\n", result.stdout)
        self.assertEqual(1, tools.cloister("inspect", "-c", "dq 0", patient(), "calls").status)

    def test_a_breakpoint_in_a_running_program_ends_with_the_inspector(self):
        target = self.running("wait")
        session = self.attach(target)
        session.ask("bpmd System.Console!System.Console.WriteLine")
        print("well", file=target.stdin, flush=True)
        self.assertEqual("System.Console.WriteLine", session.ask("g")["Method"])
        session.process.kill()
        self.assertEqual(("got well\n", 0), (target.stdout.read(), target.wait()))

    def test_the_prompt_completes_and_remembers(self):
        terminal, other_end = pty.openpty()
        self.addCleanup(os.close, terminal)
        inspector = self.enterContext(subprocess.Popen([tools.CLOISTER, "inspect", patient(), "calls"], stdin=other_end, stdout=other_end,
                                                       stderr=other_end, env=tools.environment({"TERM": "xterm"})))
        self.addCleanup(inspector.kill)
        os.close(other_end)

        def type_and_see(keys: str, expected: str):
            os.write(terminal, keys.encode())
            seen = ""
            while not re.search(f"{expected}.*> $", seen, re.S):
                self.assertTrue(select.select([terminal], [], [], 20)[0], seen)
                seen += os.read(terminal, 4096).decode()

        type_and_see("", "before Main")
        type_and_see(f"!nam\t{TWICE}\n", "not compiled yet")
        type_and_see("? 0n20 + 1\n", "0x15")
        type_and_see("\x1b[A\x1b[A\n", "not compiled yet")
        os.write(terminal, b"quit\n")
        self.assertEqual(0, inspector.wait(20))


class FunctionPointers(WithPatient):
    def states(self, *options, env) -> list[str]:
        lines = tools.run(tools.CLOISTER, *options, patient(), "pointers", env=env).stdout.splitlines()
        self.assertEqual(["callers use it: True", "results: 7 7"], [lines[1], lines[4]])
        return [lines[0], lines[2], lines[3]]

    def test_with_the_compiler(self):
        self.assertEqual(["before: precode, no code", "after: body, code", "Main: body, code"], self.states(env={"CLOISTER_IMAGES": "off"}))

    def test_in_a_native_image(self):
        cache = tools.Cache(self.folder)
        self.assertEqual(0, tools.run(tools.CLOISTER, "ngen", "install", patient(), env=cache.env).status)
        self.assertEqual(["before: precode, code", "after: body, code", "Main: body, code"], self.states(env=cache.env))

    def test_when_debugging(self):
        self.assertEqual(["before: precode, no code", "after: precode, code", "Main: precode, code"], self.states("--debug", env={}))


class State(WithPatient):
    def test_an_object_and_what_keeps_it(self):
        target = self.running("wait")
        session = self.attach(target)
        statistics = {row["Type"]: row for row in session.ask("dumpheap -stat")["Statistics"]}
        self.assertEqual(1, statistics["Customer"]["Count"])
        customer, = session.ask(f"dumpheap -mt {statistics['Customer']['MethodTable']}")["Objects"]
        name, age = (field["Value"] for field in session.ask(f"dumpobj {customer['Address']}")["Fields"])
        self.assertEqual(('"Ada "A"\n"', "36"), (name.split(" ", 1)[1], age))
        path = session.ask(f"gcroot {customer['Address']}")["Paths"][0]
        self.assertEqual(("static field Patient.Customers", ["", "_items", "[0]"]), (path["Root"], [step["Through"] for step in path["Steps"]]))
        self.assert_unharmed(target)

    def test_an_exception(self):
        exception = self.attach(self.running("wait")).ask("pe")
        self.assertEqual(("System.InvalidOperationException", "out of tea", "no leaves", f"{SOURCE}:{line_of('Fail')}"),
                         (exception["Type"], exception["Message"], exception["InnerException"]["Message"], exception["StackTrace"][0]["Source"]))

    def test_a_hung_program(self):
        target = self.running("deadlock")
        session = self.attach(target)
        threads = {row.get("Name"): row for row in session.ask("threads")["Threads"]}
        self.assertRegex(threads["lefty"]["State"], f"waiting for the lock on .*, which thread {threads['righty']['Id']} holds")
        frames = session.ask(f"clrstack {threads['lefty']['Id']}")["Stacks"][0]["Frames"]
        self.assertTrue(any("Take" in frame["Method"] for frame in frames), frames)
        self.assert_unharmed(target)

    def test_domains_heaps_and_modules(self):
        session = self.attach(self.running("busy"))
        default, busy = session.ask("dumpdomain")["Domains"]
        self.assertEqual(("Patient", "busy", "Worker.Churn"), (default["Name"], busy["Name"], busy["ThreadsInside"][0]["In"]))
        heaps = session.ask("eeheap")
        self.assertEqual([["(neutral)", "busy"], ["Patient", "busy"]], [[row["Domain"] for row in heaps[kind]] for kind in ("LoaderHeaps", "GCHeaps")])
        self.assertEqual([[], ["Own"]], [[row["Name"] for row in domain["Assemblies"]] for domain in (default, busy)])
        self.assertIn(str(patient()), [row.get("Path") for row in session.ask("lm")["Modules"]])

    def test_top(self):
        result = tools.cloister("top", self.running("busy").pid, "-n", "1", "--json")
        rows = {row["Name"]: row for row in json.loads(result.stdout)["Domains"]}
        self.assertEqual((0, 1), (rows["Patient"]["AllocMB/s"], rows["busy"]["Threads"]))
        self.assertTrue(all(rows["busy"][figure] > 0 for figure in ("AllocMB/s", "CPU%", "Collections", "HeapMB")), rows)


class Refusals(WithPatient):
    def test_bad_commands_and_addresses(self):
        target = self.running("busy")
        session = self.attach(target)
        method = session.ask("name2ee Patient!Patient.Main")["Found"][0]["MethodDesc"]
        addresses = ["0", "8", "ffffffffffffffff", "7fff00000001", "poi(0)", "1/0", "((", "Patient!Nothing", "Nothing!A.B"]
        commands = [f"{name} {address}" for name in "dumpmd dumpmt ip2md u dumpil dq dumpobj gcroot pe name2ee".split() for address in addresses]
        commands += [f"{name} {method}+8" for name in "dumpmd dumpmt ip2md u dumpil dumpobj gcroot pe".split()]
        for command in [*commands, "frobnicate", "dumpmd", "g now", "clrstack 99", "token2ee Patient 06ffffff", "bpmd -md 8", "bpmd 0x8", "x" * 5000]:
            self.assertEqual(["Error"], list(session.ask(command)), command)
        self.assert_unharmed(target)

    @unittest.skipUnless(os.geteuid() == 0, "only root can act as another user")
    def test_another_user(self):
        target = self.running("wait")
        self.folder.chmod(0o755)
        inspector = shutil.copy(tools.CLOISTER.with_name("cloister-inspect"), self.folder)
        result = subprocess.run([inspector, "inspect", "-c", "threads", "--pid", str(target.pid)], user=NOBODY, capture_output=True, text=True, check=False)
        self.assertEqual((1, ""), (result.returncode, result.stdout))
        self.assertIn("It belongs to another user.", result.stderr)
        self.assert_unharmed(target)

    def test_a_program_that_has_opted_out(self):
        result = tools.cloister("inspect", "-c", "threads", "--pid", self.running("wait", env={"CLOISTER_INSPECT": "off"}).pid)
        self.assertEqual(1, result.status)
        self.assertIn("CLOISTER_INSPECT=off", result.stderr)


class OtherTools(WithPatient):
    def test_the_perf_map(self):
        target = self.running("wait", env={"DOTNET_PerfMapEnabled": "1"})
        path = pathlib.Path(f"/tmp/perf-{target.pid}.map")
        self.addCleanup(path.unlink)
        method = self.attach(target).ask("dumpmd Patient!Patient.Prepare")
        self.assertIn(f"{method['CodeAddress'][2:]} {method['CodeSize']:x} Patient.Prepare\n", path.read_text())

    def test_a_backtrace_in_gdb(self):
        result = tools.run("gdb", "-batch", "-nx", "-ex", "run", "-ex", "backtrace", "--args", tools.CLOISTER, patient(), "abort")
        self.assertRegex(result.stdout, r"(?s)abort .* in Patient\.Abort .* in Patient\.Main .* in host_run ")

    def test_an_exception_trace_has_lines(self):
        result = tools.cloister(patient(), "throw")
        self.assertEqual(-signal.SIGABRT, result.status)
        self.assertIn(f"at Patient.Fail() in {SOURCE}:line {line_of('Fail')}\n", result.stderr)

    def test_tracing(self):
        for area, expected in [("jit", "Patient.Main"), ("gc", "collection"), ("load", "Patient.dll"), ("domain", "brief")]:
            lines = tools.cloister(patient(), "collect", env={"CLOISTER_TRACE": area}).stderr.splitlines()
            self.assertTrue(any(expected in line for line in lines) and all(area in line for line in lines), lines)
