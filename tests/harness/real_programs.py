"""Other people's programs, and the projects of tests/compat that use other people's libraries."""

import contextlib
import functools
import pathlib
import subprocess

import tools

SOURCES = tools.ROOT / "tests" / "compat"


def powershell() -> list:
    return [tools.package("PowerShell", "7.6.10") / "tools/net10.0/any/unix/pwsh.dll", "-NoLogo", "-NoProfile"]


def ilspy() -> list:
    return [tools.package("ilspycmd", "11.1.0.9782") / "tools/net10.0/any/ilspycmd.dll", "--disable-updatecheck"]


def from_sdk(path: str) -> pathlib.Path:
    return tools.newest(f"sdk/11.*/{path}")


QUIET = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1", "DOTNET_ROLL_FORWARD": "Major"}


@functools.cache
def project(name: str) -> pathlib.Path:
    tools.check(tools.dotnet(), "build", SOURCES / name, "-c", "Release", "--disable-build-servers", timeout=900)
    return tools.OUTPUT / "compat" / "bin" / name / "release_linux-x64" / f"{name}.dll"


@contextlib.contextmanager
def started(*command, env=None):
    """A process that has printed its first line, and that line."""
    with subprocess.Popen([str(part) for part in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=tools.environment(env)) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def resident_megabytes(process) -> float:
    return int(pathlib.Path(f"/proc/{process.pid}/statm").read_text().split()[1]) / 256
