"""Times Cloister beside dotnet and Mono. Usage: run.py [start-up | domains | hosting | inspector | windows | framework | programs | scaling | commands | workload]...

A ratio is the peer's figure over Cloister's, so above 1 Cloister is ahead.
"""

import contextlib
import math
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "tests" / "harness"))
import real_programs as real
import tools
import windows
from commands import time_commands
from random_program import Generator

SECONDS_PER_WORKLOAD = os.environ.get("BENCH_SECONDS", "3")
SOURCES = sorted((tools.ROOT / "bench").glob("*.cs"))
HELLO = tools.ROOT / "examples" / "hello" / "hello.cs"
TOOL = tools.ROOT / "bench" / "start-up" / "Tool.cs"


def build_for_mono(target, sources):
    library = pathlib.Path(shutil.which("mono")).resolve().parents[1] / "lib" / "mono" / "4.5"
    references = [f"-r:{library / name}.dll" for name in ("mscorlib", "System", "System.Core")]
    subprocess.run([tools.dotnet(), tools.csc(), "-nologo", "-optimize", "-nullable:annotations", "-define:MONO", f"-out:{target}", *references, *sources], check=True)
    return target


def measure(command, env=None):
    """The output, wall time in milliseconds and peak memory in megabytes of one run."""
    with tempfile.NamedTemporaryFile("r") as memory:
        start = time.perf_counter()
        # A child's peak includes its parent's at the time of the fork, so the parent must be small.
        output = subprocess.check_output(["/usr/bin/time", "-f%M", f"-o{memory.name}", *command], text=True, env={**os.environ, **(env or {})})
        return output, (time.perf_counter() - start) * 1000, int(memory.read()) / 1024


def print_row(name, ours, *peers):
    cells = [f"{figure:10.2f}" if figure else f"{'-':>10}" for figure in (ours, *peers)]
    cells += [f"{peer / ours:9.2f}x" if peer else f"{'-':>10}" for peer in peers]
    print(f"{name:42}{''.join(cells)}", flush=True)


def print_heading(title):
    print(f"\n{title:42}{'Cloister':>10}{'dotnet':>10}{'Mono':>10}{'/dotnet':>10}{'/Mono':>10}")


def read_figures(command, count=1):
    """The medians of the lines "name=figure" that a program prints."""
    runs = [dict(line.split("=") for line in measure(command)[0].splitlines()) for _ in range(count)]
    return {name: statistics.median(float(run[name]) for run in runs) for name in runs[0]}


def print_figures(title, figures):
    print_heading(title)
    for name in figures[0]:
        print_row(name, *(found.get(name) for found in figures))


def time_runs(count, command, env=None, between=lambda: None):
    """The median milliseconds, with no shell or wrapper in the way."""
    command, times = [shutil.which(command[0]), *map(str, command[1:])], []
    environment = {**os.environ, **(env or {})}
    for _ in range(count):
        between()
        start = time.perf_counter()
        child = os.posix_spawn(command[0], command, environment, file_actions=[(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)])
        if os.waitpid(child, 0)[1] != 0:
            sys.exit(f"{command[:2]} has failed")
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def build_ahead_of_time(folder, source):
    """With NativeAOT, which cannot compile at run time. None if its compiler cannot be restored."""
    project = folder / f"aot-{source.stem}"
    project.mkdir(exist_ok=True)
    (project / "app.csproj").write_text(f"""<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType><TargetFramework>net11.0</TargetFramework>
        <PublishAot>true</PublishAot><JsonSerializerIsReflectionEnabledByDefault>true</JsonSerializerIsReflectionEnabledByDefault><NuGetAudit>false</NuGetAudit></PropertyGroup>
        <ItemGroup><Compile Include="{source}"/><TrimmerRootAssembly Include="app"/></ItemGroup></Project>""")
    built = tools.run(tools.dotnet(), "publish", project, "-o", project / "out", "--disable-build-servers", timeout=600).status == 0
    return project / "out" / "app" if built and tools.run(project / "out" / "app").status == 0 else None


def compare_start_up(folder):
    cache = tools.Cache(folder / "cache")
    mono = ["mono", build_for_mono(folder / "hello-mono.exe", [HELLO])]
    cases = [("hello", [tools.build(folder / "hello" / "hello.dll", [HELLO])], 40, mono, HELLO), ("tool", [tools.build(folder / "tool" / "tool.dll", [TOOL])], 20, None, TOOL),
             ("csc", [tools.csc(), "-nologo", f"-out:{folder / 'compiled.dll'}", *tools.references(), HELLO], 5, None, None)]

    def forget():
        cache.await_builders()
        shutil.rmtree(cache.folder, ignore_errors=True)

    print_heading("Whole process")
    for name, arguments, count, on_mono, source in cases:
        ours, dotnet, native = [tools.CLOISTER, *arguments], [tools.dotnet(), *arguments], source and build_ahead_of_time(folder, source)
        peers = [time_runs(count, dotnet), on_mono and time_runs(count, on_mono)]
        print_row(f"{name}, without any image, ms", time_runs(count, ours, {"CLOISTER_IMAGES": "off"}), *peers)
        print_row(f"{name}, first run, ms", time_runs(count, ours, cache.env, forget), *peers)
        print_row(f"{name}, later runs, ms", time_runs(count, ours, cache.env, cache.await_builders), *peers)
        print_row(f"{name}, later runs, peak MB", measure(ours, cache.env)[2], measure(dotnet)[2], on_mono and measure(on_mono)[2])
        if native:
            print(f"{name + ', NativeAOT, ms':42}{time_runs(count, [native]):10.2f}")


def compare_workloads(folder, chosen):
    program = tools.build(folder / "workloads.dll", SOURCES)
    commands = [[tools.CLOISTER, program], [tools.dotnet(), program], ["mono", build_for_mono(folder / "workloads-mono.exe", SOURCES)]]
    available = [measure(command)[0].split() for command in commands]
    times, peaks = [], []
    print_heading("Steady state, best ms")
    for name in chosen or available[0]:
        runs = [measure([*command, name, SECONDS_PER_WORKLOAD]) if name in names else None for command, names in zip(commands, available)]
        if len({run[0].split()[0] for run in runs if run}) != 1:
            sys.exit(f"The runtimes disagree on {name}: {runs}")
        times.append([run and float(run[0].split()[1]) for run in runs])
        peaks.append([run and run[2] for run in runs])
        print_row(name, *times[-1])
    for title, rows in (("Geometric mean, time", times), ("Geometric mean, peak memory", peaks)):
        ratios = [[row[peer] / row[0] for row in rows if row[peer]] for peer in (1, 2)]
        print_row(title, 1, *(statistics.geometric_mean(column) if column else None for column in ratios))
    draw_chart(folder / "workloads.svg", {name: row[1] / row[0] for name, row in zip(chosen or available[0], times)})
    compare_short_runs(folder, program, chosen or available[0])


def draw_chart(path, ratios):
    """Bars from 1x, on a logarithmic scale."""
    rows = ""
    for place, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda pair: -pair[1])):
        y, length = 30 + 18 * place, 80 * math.log2(ratio)
        rows += (f'<text x="140" y="{y + 12}" text-anchor="end">{name}</text><rect x="{200 + min(length, 0):.0f}" y="{y}" width="{abs(length):.0f}" height="14" '
                 f'fill="{"#2a7" if ratio >= 1 else "#c43"}"/><text x="{205 + max(length, 0):.0f}" y="{y + 12}">{ratio:.2f}x</text>\n')
    path.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{40 + 18 * len(ratios)}" font-family="sans-serif" font-size="12">\n'
                    f'<rect width="100%" height="100%" fill="white"/><text x="200" y="18">Speed relative to dotnet, on a logarithmic scale</text>\n{rows}</svg>\n')


def optimizer_megabytes(command):
    """The peak of the process that LLVM runs in."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as program:
        while program.poll() is None:
            time.sleep(0.1)
            for status in pathlib.Path("/proc").glob("[0-9]*/status"):
                with contextlib.suppress(OSError):
                    is_ours = status.with_name("exe").readlink() == tools.CLOISTER.with_name("cloister-llvm")
                    found = is_ours and re.search(r"VmHWM:\s*(\d+)", status.read_text())
                    peak = max(peak, int(found[1]) / 1024 if found else 0)
    return peak


def compare_short_runs(folder, program, names):
    cache, ratios = tools.Cache(folder / "cache"), {"first run": {}, "later runs": {}}
    for name in names:
        cache.await_builders()
        shutil.rmtree(cache.folder, ignore_errors=True)
        peer = time_runs(1, [tools.dotnet(), program, name])
        for kind in ratios.values():
            kind[name] = peer / time_runs(1, [tools.CLOISTER, program, name], cache.env, cache.await_builders)
    print(f"\n{'Whole process, 50 iterations, /dotnet':42}{'mean':>10}{'worst':>10}")
    for title, kind in ratios.items():
        print(f"{title:42}{statistics.geometric_mean(kind.values()):9.2f}x{min(kind.values()):9.2f}x  {min(kind, key=kind.get)}")
    print(f"{'cloister-llvm, peak MB':42}{optimizer_megabytes([tools.CLOISTER, program, names[-1], '2']):10.2f}")


def compare_domains(folder):
    sources = sorted((tools.ROOT / "bench" / "domains").glob("*.cs"))
    (folder / "plugins").mkdir(exist_ok=True)
    program, plugin = (tools.build(folder / name, sources) for name in ("domains.dll", "plugins/plugin.dll"))
    mono_program, mono_plugin = (build_for_mono(folder / name, sources) for name in ("domains-mono.exe", "plugins/plugin-mono.exe"))
    commands = [[tools.CLOISTER, program, "domains", plugin], [tools.dotnet(), program, "contexts", plugin], ["mono", mono_program, "domains", mono_plugin]]
    print_figures("Domains (dotnet: load contexts)", [read_figures(command) for command in commands])


def compare_hosting(folder):
    sources, home = tools.ROOT / "bench" / "hosting", tools.CLOISTER.parent
    calls = tools.build(folder / "Calls.dll", [sources / "Calls.cs"], "-target:library")
    # Without Cloister for hostfxr, so that loading it counts.
    for name, options in (("embedder", [f"-L{home}", f"-Wl,-rpath,{home}", "-lcloister"]), ("native-host", ["-DTHROUGH_HOSTFXR"])):
        tools.check("cc", "-O2", "-o", folder / name, sources / "calls.c", f"-I{tools.ROOT}/include", *options)
    figures = [read_figures([folder / "native-host", calls, max(root.glob("host/fxr/*/libhostfxr.so"))], 5) for root in (home, tools.dotnet_root())]
    figures[0] |= read_figures([folder / "embedder", calls])
    app = tools.build(folder / "hello.dll", [HELLO])
    traces = (tools.run(tools.CLOISTER, app, env={"CLOISTER_TRACE": "host"}).stderr for _ in range(21))
    figures[0]["resolution alone, while tracing it, ms"] = statistics.median(int(re.search(r"resolved in (\d+)", trace)[1]) for trace in traces) / 1000
    print_figures("Hosting", [*figures, {}])


def time_inspector(folder):
    """No peer has one built in."""
    hello, cache = tools.build(folder / "hello" / "hello.dll", [HELLO]), tools.Cache(folder / "cache")
    pairs = [[time_runs(1, [tools.CLOISTER, hello], {**cache.env, "CLOISTER_INSPECT": setting}, cache.await_builders) for setting in ("on", "off")] for _ in range(400)]
    figures = {"added to start-up, ms": statistics.median(on - off for on, off in pairs)}
    patient = tools.build(folder / "Patient.dll", [tools.ROOT / "tests" / "inspector" / "Patient.cs"])
    for count in (1_000_000, 10_000_000):
        with subprocess.Popen([tools.CLOISTER, patient, "crowd", str(count)], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
            target.stdout.readline()
            figures[f"dumpheap -stat, {count:,} objects, ms"] = time_runs(5, [tools.CLOISTER, "inspect", "-c", "dumpheap -stat", "--pid", target.pid])
            target.communicate(b"")
    print_figures("Inspector", [figures, {}, {}])


def compare_with_wine(folder):
    windows.start_wine()
    data = folder / "data"
    data.write_bytes(tools.newest("shared/Microsoft.NETCore.App/11.0.*/System.Private.CoreLib.dll").read_bytes())
    calls = tools.ROOT / "bench" / "windows" / "calls.c"
    cases = [("Pascal hello, ms", lambda width: [windows.build_pascal(width, windows.SOURCES / "pascal" / "hello.pas")], 21),
             ("hmac256 of 15 MB, ms", lambda width: [f"/usr/{windows.prefix(width)}/bin/hmac256.exe", "key", data], 5)]
    print(f"\n{'Windows programs':42}{'Cloister':>10}{'32-bit':>10}{'Wine':>10}{'/Wine':>10}")
    rows = {name: [*(time_runs(count, [tools.CLOISTER, *command(width)]) for width in windows.WIDTHS), time_runs(count, ["wine", *command(64)], windows.WINE)] for name, command, count in cases}
    os.environ.update(windows.WINE)
    figures = [read_figures([runner, windows.build_c(width, calls, "-fno-builtin")], 3) for runner, width in ((tools.CLOISTER, 64), (tools.CLOISTER, 32), ("wine", 64))]
    for name, (ours, narrow, wine) in (rows | {name: [found[name] for found in figures] for name in figures[0]}).items():
        print(f"{name:42}{ours:10.2f}{narrow:10.2f}{wine:10.2f}{wine / ours:9.2f}x")


def compare_framework_programs(folder):
    cache, tool, mono = tools.Cache(folder / "cache"), tools.ROOT / "tests" / "framework" / "Tool.cs", pathlib.Path("/usr/lib/mono/4.5")
    built = tools.build_for_framework(folder / "Tool.exe", tool)
    (folder / "Tool.il").write_text(tools.run("ikdasm", built).stdout)
    (folder / "Words.txt").write_text("a=b\n")
    cases = [[mono / "mcs.exe", f"-out:{folder / 'Compiled.exe'}", tool], [mono / "ilasm.exe", folder / "Tool.il"], [mono / "ikdasm.exe", os.path.relpath(built)], [mono / "resgen.exe", folder / "Words.txt"],
             ["/usr/lib/nunit/nunit-console.exe", "-help"], [tools.package("NUnit.ConsoleRunner", "3.16.3") / "tools" / "nunit3-console.exe", "--version"],
             [tools.package("NuGet.CommandLine", "8.0.0") / "tools" / "NuGet.exe", "help"]]
    print_heading(".NET Framework programs, ms")
    for arguments in cases:
        on_mono, ours = time_runs(7, ["mono", *arguments]), [tools.CLOISTER, *arguments]
        print_row(f"{pathlib.Path(arguments[0]).name}, first run", time_runs(1, ours, cache.env, lambda: cache.await_builders() or shutil.rmtree(cache.folder, ignore_errors=True)), None, on_mono)
        print_row(f"{pathlib.Path(arguments[0]).name}, later runs", time_runs(7, ours, cache.env, cache.await_builders), None, on_mono)


def generated_sources(folder):
    """Thirty of the tests' random programs."""
    sources = [folder / f"Seed{seed}.cs" for seed in range(30)]
    for seed, source in enumerate(sources):
        source.write_text(f"namespace Seed{seed};\n{Generator(seed).program()}")
    return sources


WEB_PATHS = {"minimal API": "hello/you", "MVC and EF Core": "products?than=3"}


def request_microseconds(address, path, seconds):
    report = tools.run("wrk", "-t1", "-c16", f"-d{seconds}", f"{address}/{path}").stdout
    return 1e6 / float(re.search(r"Requests/sec:\s*(\S+)", report)[1])


@contextlib.contextmanager
def warm_web_app(runtime, folder, cache):
    """The process, its address, and the milliseconds that it took to start."""
    folder.mkdir(exist_ok=True)
    cache.await_builders()
    program, start = real.project("web"), time.perf_counter()
    with real.started(runtime, program, folder, env=cache.env) as (server, addresses):
        milliseconds, address = (time.perf_counter() - start) * 1000, addresses.split()[0]
        for path in WEB_PATHS.values():
            request_microseconds(address, path, 20)
        yield server, address, milliseconds
        server.terminate()
        server.wait()


def compare_web_app(folder, cache):
    """The servers take turns, because the machine's speed drifts by more than they differ."""
    empty = tools.Cache(folder / "empty-cache")
    shutil.rmtree(empty.folder, ignore_errors=True)
    with warm_web_app(tools.CLOISTER, folder / "web-earlier", cache):
        pass
    with contextlib.ExitStack() as stack:
        runs = (("later", tools.CLOISTER, cache), ("peer", tools.dotnet(), cache), ("first", tools.CLOISTER, empty))
        servers, addresses, starts = zip(*(stack.enter_context(warm_web_app(runtime, folder / f"web-{name}", images)) for name, runtime, images in runs))
        empty.await_builders()
        rows = {"web app's start, ms": starts}
        for name, path in WEB_PATHS.items():
            turns = [[request_microseconds(address, path, 1) for address in addresses] for _ in range(15)]
            rows[f"{name}, us"] = [statistics.median(times) for times in zip(*turns)]
        rows["web app, resident MB"] = [real.resident_megabytes(server) for server in servers]
    empty.await_builders()
    for name, (later, peer, first) in rows.items():
        print_row(name.replace(",", ", first run,"), first, peer, None)
        print_row(name.replace(",", ", later run,"), later, peer, None)


def compare_real_programs(folder):
    cache = tools.Cache(folder / "cache")
    script = folder / "tour.ps1"
    script.write_text((real.SOURCES / "tour.ps1").read_text().replace("exit 3", ""))
    cases = {"PowerShell, one command": [*real.powershell(), "-Command", "1"], "PowerShell, a script": [*real.powershell(), "-File", script],
             "fsi, a script": [real.from_sdk("FSharp/fsi.dll"), real.SOURCES / "tour.fsx"],
             "csc, 30 large files": [tools.csc(), "-nologo", "-optimize", "-unsafe", "-warn:0", "-target:library", f"-out:{folder / 'large.dll'}", *tools.references(), *generated_sources(folder)],
             "Jint, a script": [real.project("scripting")]}
    print_heading("Real programs")
    for name, arguments in cases.items():
        cache.await_builders()
        shutil.rmtree(cache.folder, ignore_errors=True)
        peer, ours, env = time_runs(3, [tools.dotnet(), *arguments], real.QUIET), [tools.CLOISTER, *arguments], {**real.QUIET, **cache.env}
        print_row(f"{name}, first run, ms", time_runs(1, ours, env), peer, None)
        print_row(f"{name}, later runs, ms", time_runs(3, ours, env, cache.await_builders), peer, None)
    compare_web_app(folder, cache)


def time_scaling(folder):
    program = tools.build(folder / "Scaling.dll", [tools.ROOT / "bench" / "scaling" / "Scaling.cs"])
    print(f"\n{'Ten times the work':42}{'ms':>10}{'ms':>10}{'time':>10}{'memory':>10}")
    for name, size in (("Methods", 5000), ("Statements", 2000), ("Assemblies", 200), ("Threads", 200), ("Domains", 200), ("LiveObjects", 2_000_000)):
        small, large = (measure([tools.CLOISTER, program, name, str(count)]) for count in (size, 10 * size))
        print(f"{f'{name}, {size:,}':42}{float(small[0]):10.2f}{float(large[0]):10.2f}{float(large[0]) / float(small[0]):9.2f}x{large[2] / small[2]:9.2f}x")


def main():
    folder = tools.OUTPUT / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    tables = {"start-up": compare_start_up, "domains": compare_domains, "hosting": compare_hosting, "inspector": time_inspector, "windows": compare_with_wine,
              "framework": compare_framework_programs, "programs": compare_real_programs, "scaling": time_scaling, "commands": time_commands}
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    chosen = sys.argv[1:]
    for name, compare in tables.items():
        if name in chosen or not chosen:
            compare(folder)
    workloads = [name for name in chosen if name not in tables]
    if workloads or not chosen:
        compare_workloads(folder, workloads)


if __name__ == "__main__":
    main()
