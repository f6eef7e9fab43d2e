"""One project, built and published in each way that the SDK has."""

import functools
import pathlib
import shutil

import tools

FOLDER = tools.OUTPUT / "hosting"
FORMS = {
    "built": ["build"],
    "self-contained": ["publish", "-r", "linux-x64", "--self-contained"],
    "windows": ["publish", "-r", "win-x64", "--self-contained", "false"],
    "bundle": ["publish", "-r", "linux-x64", "--self-contained", "false", "-p:PublishSingleFile=true"],
    "compressed": ["publish", "-r", "linux-x64", "--self-contained", "-p:PublishSingleFile=true", "-p:EnableCompressionInSingleFile=true", "-p:IncludeNativeLibrariesForSelfExtract=true"],
    "extracted": ["publish", "-r", "linux-x64", "--self-contained", "false", "-p:PublishSingleFile=true", "-p:IncludeAllContentForSelfExtract=true"],
}


@functools.cache
def project() -> pathlib.Path:
    shutil.rmtree(FOLDER, ignore_errors=True)
    shutil.copytree(tools.ROOT / "tests" / "hosting", FOLDER / "source")
    (FOLDER / "native.c").write_text("int answer(void) { return 7; }\n")
    tools.check("cc", "-shared", "-fPIC", "-o", FOLDER / "source" / "app" / "libnative.so", FOLDER / "native.c")
    return FOLDER / "source" / "app"


@functools.cache
def form(name: str) -> pathlib.Path:
    tools.check(tools.dotnet(), *FORMS[name], project(), "-o", FOLDER / name, "--disable-build-servers", timeout=400)
    return FOLDER / name


def output(arguments: str = "") -> tools.Result:
    return tools.Result(3, f"{arguments} hello hallo 7 42\n", "")
