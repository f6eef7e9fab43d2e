"""Builds the seeds, and runs the libFuzzer targets. Usage: fuzz.py BUILD SECONDS [target]..."""

import concurrent.futures
import os
import pathlib
import struct
import subprocess
import sys
import zlib

import test_programs
import test_tiers
import tools
import windows

FOLDER = tools.OUTPUT / "fuzz"


def program(name):
    return test_tiers.built(name).read_bytes()


def bundle():
    signature, content = bytes.fromhex("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae"), b"content " * 20
    packed = zlib.compress(content, wbits=-15)
    files = [struct.pack("<QQQBB5s", 40, len(content), len(packed), 1, 5, b"a.dll"), struct.pack("<QQQBB4s", 40, 8, 0, 2, 4, b"b.so")]
    return struct.pack("<Q", 40 + len(packed)) + signature + packed + struct.pack("<IIIB2s40x", 6, 0, len(files), 2, b"id") + b"".join(files)


def seeds() -> dict[str, list[bytes]]:
    return {
        "assembly": [program(name) for name in ("opcodes", "dispatch", "exit", "structs")],
        "il": [bytes([method]) + bytes(100) for method in range(120)],
        "pe": [windows.build_library(width).read_bytes() for width in windows.WIDTHS] + [program("exit")],
        "bundle": [bundle()],
        "image": [b"Cloister".ljust(4096, b"\0")],
        "inspector": [b"name2ee *!System.String.Concat", b"token2ee System.Private.CoreLib 6000123", b"dumpmt -md *!System.Int32", b"(0n12+a)*3/2", b"help u"],
        "configuration": [tools.RUNTIME_CONFIG.encode(),
                          b'{"runtimeTarget": {"name": "t"}, "targets": {"t": {"a/1.0": {"runtime": {"bodies.dll": {"assemblyVersion": "1.0"}}, "runtimeTargets": {"x/n.so": '
                          b'{"rid": "unix", "assetType": "native"}}, "resources": {"de/a.dll": {"locale": "de"}}}}}, "libraries": {"a/1.0": {"type": "package", "path": "a"}}}',
                          b'<configuration><startup><supportedRuntime version="v4.0"/></startup><runtime><AppContextSwitchOverrides value="a=true"/><assemblyBinding '
                          b'xmlns="urn:schemas-microsoft-com:asm.v1"><probing privatePath="a;b"/><dependentAssembly><assemblyIdentity name="a"/><bindingRedirect '
                          b'oldVersion="1.0.0.0-2.0.0.0" newVersion="2.0.0.0"/><codeBase version="2.0.0.0" href="a.dll"/></dependentAssembly></assemblyBinding></runtime></configuration>'],
    }


def fuzz(build, seconds, name, inputs) -> bool:
    corpus = FOLDER / name
    corpus.mkdir(exist_ok=True)
    for number, content in enumerate(inputs):
        (corpus / f"seed{number}").write_bytes(content)
    done = subprocess.run([build / "bin" / f"{name}_fuzz", corpus, f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=3000", f"-artifact_prefix={FOLDER}/{name}-"],
                          env=tools.environment({"FUZZ_FOLDER": str(FOLDER), "CLOISTER_INSPECT": "off", "ASAN_OPTIONS": "detect_leaks=0"}), capture_output=True, text=True, errors="replace")
    lines = [line for line in done.stderr.splitlines() if not line.startswith(("#", "INFO", '"'))]
    print(f"{name}: " + "\n".join(lines if done.returncode else lines[-1:]), flush=True)
    return done.returncode == 0


def main():
    build, seconds, *chosen = sys.argv[1:]
    tools.build(FOLDER / "bodies.dll", test_programs.sources_of(test_programs.PROGRAMS / "tiers.cs"))
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [pool.submit(fuzz, pathlib.Path(build), seconds, name, inputs) for name, inputs in seeds().items() if name in chosen or not chosen]
    sys.exit(not all(run.result() for run in runs))


if __name__ == "__main__":
    main()
