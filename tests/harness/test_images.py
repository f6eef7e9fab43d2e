"""Native images are used when they are right, and never when they are not."""

import concurrent.futures
import os
import pty
import random
import re
import shutil
import subprocess
import time

import hosting
import tools

SOURCES = tools.ROOT / "tests" / "images"
NUMBER, PATCHED = str(0x41414141), str(0x42424242)


class Images(tools.TestInFolder):
    def setUp(self):
        super().setUp()
        part = tools.build(tools.OUTPUT / "images" / "Part.dll", [SOURCES / "Part.cs"], "-target:library")
        tools.build(part.with_name("Subject.dll"), [SOURCES / "Subject.cs"], f"-r:{part}")
        shutil.copytree(part.parent, self.folder / "app")
        self.app, self.part = self.folder / "app" / "Subject.dll", self.folder / "app" / "Part.dll"
        self.cache = tools.Cache(self.folder / "cache")
        self.addCleanup(self.cache.await_builders)

    def cloister(self, *arguments, **env):
        return tools.run(tools.CLOISTER, *arguments, env={**self.cache.env, **env})

    def subject(self, *arguments, **env):
        """What it printed, and how many methods it compiled. Afterwards, its image has been built."""
        result = self.cloister(self.app, *arguments, **env)
        self.assertEqual((0, ""), (result.status, result.stderr))
        self.cache.await_builders()
        output, count = result.stdout.splitlines()
        return output, int(count)

    def assert_rebuilt(self, expected):
        output, count = self.subject("part")
        self.assertEqual((expected, True, (expected, 0)), (output, count > 0, self.subject("part")))

    def patch_in_place(self):
        before = self.part.stat()
        with self.part.open("r+b") as file:
            file.seek(file.read().index(b"AAAA"))
            file.write(b"BBBB")
        os.utime(self.part, ns=(before.st_atime_ns, before.st_mtime_ns))

    def test_a_first_run_starts_from_the_framework(self):
        self.assertLess(self.subject("part", CLOISTER_CACHE="off")[1], 10)
        self.assertGreater(self.subject("part", CLOISTER_IMAGES="off")[1], 100)
        self.assertFalse(self.cache.folder.exists())

    def test_later_runs_compile_nothing(self):
        for case, expected in [("part", NUMBER), ("domain", "1 1"), ("loads", "event False"), ("pointer", f"True {NUMBER}")]:
            self.assertEqual((expected, (expected, 0)), (self.subject(case)[0], self.subject(case)))
        written = self.cache.images()[0].stat().st_ino
        self.assertEqual(((NUMBER, 0), [written]), (self.subject("part"), [image.stat().st_ino for image in self.cache.images()]))

    def test_optimised_code_is_kept_until_it_proves_wrong(self):
        def steps(case):
            """What became of the hot method, in a run that hurries through the tiers."""
            result = self.cloister(self.app, "hot", case, CLOISTER_TIER="eager", CLOISTER_TRACE="tier")
            self.assertEqual(tools.oracle(self.app, "hot", case).stdout.split()[0], result.stdout.split()[0])
            self.cache.await_builders()
            return ["".join(step) for step in re.findall(r"(?m)(\w+) +\d+ bytes Subject.Weigh$|Subject.Weigh has (changed)", result.stderr)]

        self.assertEqual(["watched", "guided", "top"], steps("words"))
        self.assertEqual(["top"], steps("words"))
        self.assertEqual(["changed", "watched", "guided", "top"], steps("numbers"))
        self.assertEqual(["top"], steps("numbers"))

    def test_an_inlined_assembly_patched_in_place(self):
        self.assert_rebuilt(NUMBER)
        self.patch_in_place()
        self.assert_rebuilt(PATCHED)

    def test_an_assembly_that_a_resolver_supplies(self):
        self.assert_rebuilt(NUMBER)
        self.part = self.part.rename(self.folder / "Part.dll")
        self.assertEqual([NUMBER] * 2, [self.subject("resolve", self.part)[0] for _ in range(2)])
        written = self.cache.images()[0].stat().st_ino
        self.patch_in_place()
        self.assertEqual((PATCHED, written), (self.subject("resolve", self.part)[0], self.cache.images()[0].stat().st_ino))

    def test_bad_images_are_rebuilt(self):
        def flip(image):
            with image.open("r+b") as file:
                at = generator.randrange(image.stat().st_size)
                os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, at)[0] ^ 1]), at)

        generator = random.Random(1)
        self.assert_rebuilt(NUMBER)
        for spoil in [flip, flip, lambda image: os.truncate(image, 5000), lambda image: image.write_text(""), lambda image: image.chmod(0o666)]:
            spoil(self.cache.images()[0])
            self.assert_rebuilt(NUMBER)

    def test_a_folder_that_cannot_be_trusted_or_written(self):
        self.assert_rebuilt(NUMBER)
        self.cache.images()[0].parent.chmod(0o777)
        self.assertGreater(self.subject("part")[1], 0)
        for home in ("", "/proc/none", str(self.app)):
            self.assertEqual(NUMBER, self.subject("part", XDG_CACHE_HOME="", HOME=home)[0])

    def test_many_at_once_with_builders_killed(self):
        generator = random.Random(1)
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            runs = [pool.submit(self.cloister, self.app, case) for case in ["part", "domain", "loads"] * 6]
            for _ in range(8):
                with subprocess.Popen([tools.CLOISTER, "ngen", "install", self.app], env=tools.environment(self.cache.env), stdout=subprocess.DEVNULL) as builder:
                    time.sleep(generator.uniform(0, 0.3))
                    builder.kill()
        self.assertEqual([NUMBER, "1 1", "event False"] * 6, [run.result().stdout.split("\n")[0] for run in runs])
        self.cache.await_builders()
        self.assertNotIn("damaged", self.cloister("ngen", "display").stdout)
        self.assertEqual(NUMBER, self.subject("part")[0])

    def test_a_full_disk(self):
        self.assert_rebuilt(NUMBER)
        result = tools.run("sh", "-c", 'ulimit -f 1024; exec "$@"', "sh", tools.CLOISTER, "ngen", "install", self.app, env=self.cache.env)
        self.assertRegex(result.stderr, "^cloister: Cannot write .*File too large")
        self.assertEqual(((NUMBER, 0), []), (self.subject("part"), list(self.cache.folder.rglob("*.tmp"))))

    def test_tight_limits(self):
        result = tools.run("bash", "-c", 'ulimit -v 262144 -n 32 -f 1024; exec "$@"', "bash", tools.CLOISTER, self.app, "domain", env=self.cache.env)
        self.assertEqual((0, "1 1", ""), (result.status, result.stdout.split("\n")[0], result.stderr))

    def test_the_builder_holds_up_neither_the_exit_nor_the_pipes(self):
        # On another copy of the framework, the builder has a framework image to make first, and so is still at work.
        result = self.cloister(self.app, "part", DOTNET_ROOT=str(tools.library_only_root()))
        self.assertEqual((NUMBER, []), (result.stdout.split("\n")[0], self.cache.images()))
        self.cache.await_builders()
        self.assertEqual((2, (NUMBER, 0)), (len(self.cache.images()), self.subject("part", DOTNET_ROOT=str(tools.library_only_root()))))

    def test_no_data_is_stored(self):
        secret = "Hunter2Hunter2Hunter2"
        self.subject("secret", self.write("secret", secret), secret, PASSWORD=secret)
        content = self.cache.images()[0].read_bytes()
        self.assertEqual((False, False), (secret.encode() in content, secret.encode("utf-16-le") in content))

    def test_the_least_recently_used_are_evicted(self):
        self.assertEqual(0, self.cloister("ngen", "install", self.app).status)
        limit = str(self.cache.images()[0].stat().st_size * 2 >> 20)
        for name in "abcd":
            self.app = shutil.copytree(self.app.parent, self.folder / name) / "Subject.dll"
            self.subject("part", CLOISTER_CACHE_MB=limit)
        kept = [line.split("/")[-2] for line in self.cloister("ngen", "display").stdout.splitlines() if line.endswith("Subject.dll")]
        self.assertIn(sorted(kept), (["app", "d"], ["app", "c", "d"]))

    def test_install_update_uninstall(self):
        state = lambda: [line.split()[:2] for line in self.cloister("ngen", "display").stdout.splitlines() if str(self.app) in line]
        self.assertEqual((0, f"Compiled {self.app}\n", ""), self.cloister("ngen", "install", self.app))
        self.assertEqual(([["installed", "current"]], (NUMBER, 0)), (state(), self.subject("part")))
        self.patch_in_place()
        self.assertEqual([["installed", "stale"]], state())
        self.assertEqual(0, self.cloister("ngen", "update").status)
        self.assertEqual(([["installed", "current"]], (PATCHED, 0)), (state(), self.subject("part")))
        self.assertEqual(((0, "", ""), []), (self.cloister("ngen", "uninstall", self.app), state()))
        self.assertIn("has no native image", self.cloister("ngen", "uninstall", self.app).stderr)
        self.assertIn("No such file", self.cloister("ngen", "install", self.folder / "none.dll").stderr)

    def test_progress_on_a_terminal(self):
        primary, secondary = pty.openpty()
        subprocess.run([tools.CLOISTER, "ngen", "install", self.app], env=tools.environment(self.cache.env), stdout=subprocess.DEVNULL, stderr=secondary, check=True)
        os.close(secondary)
        with open(primary, "rb", buffering=0) as terminal:
            self.assertRegex(terminal.read(4096), rb"\[[# ]{40}\] \d+ of \d+")

    def test_launchers_and_bundles(self):
        env = {**self.cache.env, "CLOISTER_TRACE": "image", "DOTNET_ROOT": str(tools.CLOISTER.parent), "CLOISTER_DOTNET_ROOT": str(tools.dotnet_root())}
        for command in ([hosting.form("built") / "app"], [tools.CLOISTER, hosting.form("compressed") / "app"], [tools.CLOISTER, hosting.form("self-contained") / "app"]):
            # At the top tier, a run inlines some of what the builder calls, so the image needs one more.
            for _ in range(3 if os.environ.get("CLOISTER_TIER") == "top" else 2):
                result = tools.run(*command, env=env)
                self.cache.await_builders()
            self.assertEqual(hosting.output().stdout, result.stdout)
            self.assertRegex(result.stderr, "^image: using .*\nimage: this run compiled [0-3] methods")
