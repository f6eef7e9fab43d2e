"""Builds Windows programs with MinGW and Free Pascal, and runs them on Wine."""

import atexit
import functools
import os
import pathlib
import subprocess
import tempfile

import tools

SOURCES = tools.ROOT / "tests" / "windows"
OUTPUT = tools.OUTPUT / "windows"
WIDTHS = (64, 32)
# Not in the checkout, because it has a link to the root, which tools that search the checkout would follow.
WINE = {"WINEPREFIX": f"{tempfile.gettempdir()}/cloister-wine-{os.getuid()}", "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree=;mshtml="}


def prefix(width: int) -> str:
    return f"{'x86_64' if width == 64 else 'i686'}-w64-mingw32"


def folder(width: int) -> pathlib.Path:
    (OUTPUT / str(width)).mkdir(parents=True, exist_ok=True)
    return OUTPUT / str(width)


def installed(package: str, ending: str) -> pathlib.Path:
    return pathlib.Path(next(path for path in subprocess.check_output(["dpkg", "-L", package], text=True).splitlines() if path.endswith(ending)))


@functools.cache
def build_c(width: int, source: pathlib.Path, *options: str) -> pathlib.Path:
    target = folder(width) / f"{source.stem}.{'dll' if '-shared' in options else 'exe'}"
    tools.check(f"{prefix(width)}-{'g++' if source.suffix == '.cpp' else 'gcc'}", "-O2", "-s", "-static", "-o", target, source, *options)
    return target


def build_library(width: int) -> pathlib.Path:
    tools.check(f"{prefix(width)}-windres", SOURCES / "library.rc", folder(width) / "resources.o")
    # The second option gives it a place that is taken, so that it has to move.
    return build_c(width, SOURCES / "library.c", "-shared", f"-Wl,--image-base={'0x140000000' if width == 64 else '0x400000'}", SOURCES / "library.def", folder(width) / "resources.o")


def cross_compiler(sources: pathlib.Path) -> pathlib.Path:
    """Debian has no Free Pascal for x86 beside the one for x64, so it is built from its source."""
    home, compiler = OUTPUT / "ppcross386", sources / "compiler"
    if not (home / "pp").exists():
        home.mkdir(parents=True, exist_ok=True)
        tools.check("fpc", f"-FE{home}", compiler / "utils" / "msg2inc.pp")
        tools.check(home / "msg2inc", installed("fp-compiler-3.2.2", "errore.msg"), home / "msg", "msg")
        paths = [f"-F{kind}{compiler / part}" for kind in "iu" for part in ("", "i386", "x86", "systems")]
        tools.check("fpc", "-O1", "-Sg", "-di386", f"-Fi{home}", *paths, f"-FE{home}", compiler / "pp.pas")
    return home / "pp"


@functools.cache
def pascal(width: int) -> list:
    """The command that compiles for Windows. Its run-time library is built first."""
    library, system = installed("fpc-source-3.2.2", "3.2.2/rtl"), f"win{width}"
    units, processor = OUTPUT / f"{system}-units", "x86_64" if width == 64 else "i386"
    command = ["ppcx64" if width == 64 else cross_compiler(library.parent), "-n", f"-T{system}", "-O2"]
    if not (units / "buildrtl.ppu").exists():
        units.mkdir(parents=True, exist_ok=True)
        options = [*(f"-Fi{library / part}" for part in ("inc", processor, "win", system, "win/wininc", "objpas", "objpas/sysutils", "objpas/classes")),
                   *(f"-Fu{library / part}" for part in (system, "win", "inc", processor, "objpas")), "-Ur", "-Sg", f"-FU{units}"]
        tools.check(*command, *options, "-Us", library / system / "system.pp")
        for unit in ("objpas/objpas", "inc/fpintres", "inc/lineinfo", f"{system}/buildrtl"):
            tools.check(*command, *options, library / f"{unit}.pp")
    return [*command, "-XX", "-Xs", f"-Fu{units}", f"-FE{folder(width)}"]


@functools.cache
def build_pascal(width: int, source: pathlib.Path) -> pathlib.Path:
    tools.check(*pascal(width), source)
    return folder(width) / f"{source.stem}.exe"


@functools.cache
def start_wine():
    """Its server stays, so that no run has to wait for it, or holds the output of the first."""
    pathlib.Path(WINE["WINEPREFIX"]).mkdir(mode=0o700, exist_ok=True)
    atexit.register(tools.run, "wineserver", "-k", env=WINE)
    for command in (["wineserver", "-p"], ["wine", "wineboot"]):
        subprocess.run(command, env=tools.environment(WINE), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=300, check=False)
