"""Large programs and libraries. "make compat" runs these."""

import json
import os
import pty
import re
import socket
import ssl
import subprocess
import termios
import time
import urllib.error
import urllib.request

import real_programs as real
import tools
from test_real_programs import SameAsDotnet

HELLO = tools.ROOT / "examples" / "hello" / "hello.cs"


class Tools(SameAsDotnet):
    def test_powershell_prompt(self):
        terminal, far_end = pty.openpty()
        self.addCleanup(os.close, terminal)
        termios.tcsetwinsize(terminal, (24, 200))
        env = tools.environment({**real.QUIET, "TERM": "xterm", "HOME": str(self.folder)})
        with subprocess.Popen(["timeout", "--foreground", "120", tools.CLOISTER, *real.powershell()], stdin=far_end, stdout=far_end, stderr=far_end, env=env) as shell:
            os.close(far_end)
            for awaited, typed in ((b"PS ", b"'<' + 6 * 7 + '>'\r"), (b"<42>", b""), (b"PS ", b"exit 5\r")):
                while awaited not in self.read_as_terminal(terminal):
                    pass
                os.write(terminal, typed)
            with self.assertRaises(OSError):
                while True:
                    self.read_as_terminal(terminal)
        self.assertEqual(5, shell.returncode)

    @staticmethod
    def read_as_terminal(terminal) -> bytes:
        shown = os.read(terminal, 65536)
        os.write(terminal, b"\x1b[1;1R" * shown.count(b"\x1b[6n"))  # where the cursor is
        return shown

    def test_fsharp_compiler(self):
        source, output, core = self.write("Tour.fs", "module Tour\n" + (real.SOURCES / "tour.fsx").read_text()), self.folder / "Tour.dll", real.from_sdk("FSharp/FSharp.Core.dll")
        built = []
        for runtime in (tools.dotnet(), tools.CLOISTER):
            tools.check(runtime, real.from_sdk("FSharp/fsc.dll"), "--deterministic", "--noframework", "--targetprofile:netcore", f"-r:{core}", *tools.references(), f"-o:{output}", source)
            built.append(output.read_bytes())
            output.unlink()
        self.assertEqual(*built)

    def test_msbuild(self):
        self.write("hello.cs", HELLO.read_text())
        project = self.write("app.csproj", '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType><TargetFramework>net11.0</TargetFramework></PropertyGroup></Project>')
        tools.check(tools.CLOISTER, real.from_sdk("MSBuild.dll"), project, "-restore", "-p:UseSharedCompilation=false", "-p:NuGetAudit=false", "-nodeReuse:false")
        self.assertIn("Hello", self.assert_same(self.folder / "bin/Debug/net11.0/app.dll"))

    def test_decompiler(self):
        self.assertIn("class Enumerable", self.assert_same(*real.ilspy(), tools.newest("shared/Microsoft.NETCore.App/11.0.*/System.Linq.dll")))


class Libraries(tools.TestInFolder):
    def test_under_each_runner_in_each_kind_of_domain(self):
        def summary(result):
            self.assertEqual(0, result.status, result)
            return re.search(r"Total: [1-9]\d*, Errors: 0, Failed: 0", result.stdout)[0]

        program = real.project("libraries")
        for runner in ("xunit", "nunit"):
            with self.subTest(runner):
                expected, in_child = summary(tools.oracle(program, runner)), tools.cloister(program, "child", runner)
                self.assertEqual(expected, summary(tools.cloister(program, runner)))
                self.assertEqual(expected, summary(in_child))
                self.assertTrue(in_child.stdout.endswith("unloaded\n"))


class Servers(tools.TestInFolder):
    def fetch(self, url, body=None):
        trust = ssl.create_default_context(cafile=self.folder / "certificate.pem")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
        try:
            reply = opener.open(urllib.request.Request(url.replace("127.0.0.1", "localhost"), body and json.dumps(body).encode(), {"Content-Type": "application/json"}))
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, json.load(reply)

    def test_web_app(self):
        with real.started(tools.CLOISTER, real.project("web"), self.folder) as (server, addresses):
            plain, secure = addresses.split()
            tea = {"id": 1, "name": "tea", "price": 2.5}
            self.assertEqual((200, {"greeting": "Hello, é!Hello, é!"}), self.fetch(f"{plain}/hello/%C3%A9?times=2"))
            self.assertEqual((201, tea), self.fetch(f"{secure}/products", tea))
            self.assertEqual(400, self.fetch(f"{plain}/products", {"name": "far too long a name"})[0])
            self.assertEqual((200, [tea]), self.fetch(f"{secure}/products?than=3"))
            loads = [subprocess.Popen(["wrk", "-t1", "-c8", "-d60", "--timeout", "10", url], stdout=subprocess.PIPE, text=True) for url in (f"{plain}/products?than=3", f"{secure}/hello/you")]
            sizes = [time.sleep(1) or real.resident_megabytes(server) for _ in range(60)]
            for load in loads:
                self.assertNotRegex(load.communicate()[0], "Non-2xx|Socket errors")
                self.assertEqual(0, load.returncode)
            self.assertLess(max(sizes[40:]), 1.1 * max(sizes[:30]), sizes)
            server.terminate()
            self.assertEqual(0, server.wait(60))

    def test_cluster_of_two_silos(self):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            first, second = one.getsockname()[1], other.getsockname()[1]
        with real.started(tools.CLOISTER, real.project("cluster"), first, first) as (silo, _):
            self.assertEqual((0, "started\n996 on 2 silos\n", ""), tools.run(tools.CLOISTER, real.project("cluster"), second, first))
            silo.communicate("\n", 60)
            self.assertEqual(0, silo.returncode)
