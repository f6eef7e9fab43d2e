"""Finds the SDK and Cloister, builds test programs and runs them."""

import contextlib
import functools
import os
import pathlib
import shutil
import subprocess
import tempfile
import time
import unittest
from typing import NamedTuple

ROOT = pathlib.Path(__file__).resolve().parents[2]
OUTPUT = ROOT / "build" / "programs"
CLOISTER = pathlib.Path(os.environ.get("CLOISTER", ROOT / "build" / "bin" / "cloister")).resolve()
RUNTIME_CONFIG = '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "11.0.0"}}}\n'
# Stretches every time limit, for the modes that are slow.
PATIENCE = int(os.environ.get("TEST_PATIENCE", "1"))
# With the framework's image, or LLVM would have all that to compile too.
TOP_TIER = {"CLOISTER_TIER": "top", "CLOISTER_IMAGES": ""}


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str


@functools.cache
def dotnet_root() -> pathlib.Path:
    return pathlib.Path(subprocess.check_output([ROOT / "scripts" / "find-dotnet"], text=True).strip())


def newest(pattern: str) -> pathlib.Path:
    return max(dotnet_root().glob(pattern))


def dotnet() -> pathlib.Path:
    return dotnet_root() / "dotnet"


def csc() -> pathlib.Path:
    return newest("sdk/11.*/Roslyn/bincore/csc.dll")


def references() -> list[str]:
    return [f"-r:{path}" for path in sorted(newest("packs/Microsoft.NETCore.App.Ref/11.*/ref/net11.0").glob("*.dll"))]


def environment(additions=None) -> dict[str, str]:
    """Tests leave the user's cache alone, and write to their own only when they mean to."""
    defaults = {"DOTNET_ROOT": str(dotnet_root()), "LANG": "C.UTF-8", "XDG_CACHE_HOME": str(OUTPUT / "cache" / CLOISTER.parents[1].name), "CLOISTER_CACHE": "read-only"}
    return {**os.environ, **defaults, **(additions or {})}


def run(*command, env=None, timeout=120) -> Result:
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, errors="replace", timeout=timeout * PATIENCE,
                          stdin=subprocess.DEVNULL, env=environment(env))
    return Result(done.returncode, done.stdout, done.stderr)


def check(*command, timeout=120):
    result = run(*command, timeout=timeout, env={"DOTNET_NOLOGO": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1"})
    if result.status != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")


def package(name: str, version: str) -> pathlib.Path:
    """The folder of a NuGet package, which is restored if need be."""
    folder = pathlib.Path(os.environ.get("NUGET_PACKAGES", pathlib.Path.home() / ".nuget" / "packages")) / name.lower() / version
    if not folder.exists():
        check(ROOT / "scripts" / "restore", name, version, timeout=600)
    return folder


def build(target: pathlib.Path, sources: list[pathlib.Path], *options: str) -> pathlib.Path:
    """Compiles C# or assembles IL, unless the target is newer than its sources."""
    if target.exists() and all(source.stat().st_mtime < target.stat().st_mtime for source in sources):
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    if sources[0].suffix == ".il":
        result = run("ilasm", "-quiet", f"-output:{target}", *options, *sources)
    else:
        result = run(dotnet(), csc(), "-nologo", "-optimize", "-unsafe", "-nullable:enable", f"-out:{target}", *references(), *options, *sources)
    if result.status != 0:
        raise RuntimeError(f"{sources[0]} does not compile:\n{result.stdout}{result.stderr}")
    target.with_suffix(".runtimeconfig.json").write_text(RUNTIME_CONFIG)
    return target


def build_for_framework(target: pathlib.Path, source: pathlib.Path, *options: str) -> pathlib.Path:
    """Compiles C# against .NET Framework 4.8."""
    target.parent.mkdir(parents=True, exist_ok=True)
    check("mcs", "-sdk:4.8", f"-out:{target}", *options, source)
    return target


@functools.cache
def library_only_root() -> pathlib.Path:
    """A .NET installation that has the class library and none of the stock runtime."""
    framework = newest("shared/Microsoft.NETCore.App/11.0.*")
    root = OUTPUT / "library-only"
    copy = root / framework.relative_to(dotnet_root())
    if not copy.exists():
        shutil.copytree(framework, copy, ignore=shutil.ignore_patterns("libcoreclr.so", "libclrjit.so", "libhostpolicy.so"))
    updated = run(CLOISTER, "ngen", "update", env={"DOTNET_ROOT": str(root), "CLOISTER_CACHE": ""})
    if updated.status != 0:
        raise RuntimeError(updated.stderr)
    return root


def cloister(*arguments, env=None) -> Result:
    return run(CLOISTER, *arguments, env={"DOTNET_ROOT": str(library_only_root()), **(env or {})})


def oracle(*arguments) -> Result:
    return run(dotnet(), *arguments)


class Cache:
    """A cache of native images that runs write to."""

    def __init__(self, folder: pathlib.Path):
        self.folder = folder
        self.env = {"XDG_CACHE_HOME": str(folder), "CLOISTER_CACHE": "", "CLOISTER_IMAGES": ""}

    def images(self) -> list[pathlib.Path]:
        return sorted(self.folder.glob("cloister/images/*.image"))

    def has_builder(self) -> bool:
        for process in pathlib.Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_starting = (process / "comm").read_text() == "cloister\n" and "(cloister) Z" not in (process / "stat").read_text() and not (process / "cmdline").read_bytes()
                if is_starting or b"\0ngen\0build" in (process / "cmdline").read_bytes() and f"={self.folder}\0".encode() in (process / "environ").read_bytes():
                    return True
        return False

    def await_builders(self):
        while self.has_builder():
            time.sleep(0.01 * PATIENCE)


class TestInFolder(unittest.TestCase):
    """Each test has an empty folder of its own."""

    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def write(self, name: str, content: str | bytes) -> pathlib.Path:
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path
