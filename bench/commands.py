"""Times each subcommand, each of the inspector's commands, and each call of the managed API and of cloister.h, on small and large inputs."""

import contextlib
import json
import resource
import shutil
import subprocess
import time

import tools

SOURCES = tools.ROOT / "bench" / "api"


def print_table(title, headings, columns):
    print(f"\n{title:42}{''.join(f'{heading:>12}' for heading in headings)}")
    for name in columns[0]:
        print(f"{name:42}{''.join(f'{column[name]:12.3f}' if name in column else ' ' * 12 for column in columns)}".rstrip(), flush=True)


def read_figures(*command, env):
    output = subprocess.check_output([str(part) for part in command], text=True, env=tools.environment(env))
    return {name: float(figure) for name, figure in (line.split("=") for line in output.splitlines())}


def processor_milliseconds(count, *arguments, env):
    """The least of that many runs of the command."""
    def so_far():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) * 1000

    times = []
    for _ in range(count):
        start, result = so_far(), tools.run(tools.CLOISTER, *arguments, env=env, timeout=1800)
        times.append(so_far() - start)
        if result.status not in ((0, 3) if arguments[0] == "check" else (0,)):
            raise RuntimeError(f"cloister {arguments[0]} has failed: {result.stderr}")
    return min(times)


def time_subcommands(folder, env):
    hello = tools.build(folder / "hello" / "hello.dll", [tools.ROOT / "examples" / "hello" / "hello.cs"])
    columns = [{word: processor_milliseconds(21, word, env=env) for word in ("--version", "--help", "binfmt")}, {}]
    for column, program in zip(columns, (hello, tools.csc())):
        cases = {"info": (11, "info", program), "info --json": (11, "info", program, "--json"), "check": (3, "check", program),
                 "apphost": (11, "apphost", program, "-o", folder / "launcher"), "inspect, to Main": (3, "inspect", "-c", "quit", program),
                 "ngen install": (1, "ngen", "install", program), "ngen install, again": (1, "ngen", "install", program),
                 "ngen display": (5, "ngen", "display"), "ngen update": (3, "ngen", "update"), "ngen uninstall": (1, "ngen", "uninstall", program)}
        column |= {name: processor_milliseconds(*case, env=env) for name, case in cases.items()}
    print_table("Subcommands, processor ms", ["hello", "csc.dll"], columns)


@contextlib.contextmanager
def started(*arguments, env):
    with subprocess.Popen([tools.CLOISTER, *map(str, arguments)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=tools.environment(env)) as process:
        yield process


def time_inspectors_commands(inspector):
    """In elapsed time, because most of the work is in a copy of the program that is nobody's child."""
    figures = {}

    def ask(command, name=None):
        for _ in range(3):
            start = time.perf_counter()
            print(command, file=inspector.stdin, flush=True)
            reply = inspector.stdout.readline()
            row, elapsed = name or command.split()[0], (time.perf_counter() - start) * 1000
            figures[row] = min(elapsed, figures.get(row, elapsed))
        if "Error" in json.loads(reply):
            raise RuntimeError(f"{command}: {reply}")
        return json.loads(reply)

    method, = ask("name2ee calls!Calls.Main")["Found"]
    leaf, = ask("dumpheap -type Leaf", "dumpheap -type")["Objects"]
    for command in (f"token2ee calls {method['Token']}", f"dumpmd {method['MethodDesc']}", "dumpmt -md *!System.String", f"ip2md {method['CodeAddress']}",
                    "u calls!Calls.Main", "dumpil calls!Calls.Main", f"dq {leaf['Address']}", "? 1+1", f"dumpobj {leaf['Address']}", f"gcroot {leaf['Address']}", "pe"):
        ask(command)
    for command in ("dumpheap", "dumpheap -stat", "threads", "clrstack", "clrstack -all", "dumpdomain", "eeheap", "lm", "stats", "help"):
        ask(command, command)
    ask("bpmd calls!Calls.Main")
    return figures


def time_inspector(program, plugin, env):
    crowds = {"idle": (0, 0, 0), "10M objects": (10_000_000, 0, 0), "2k threads": (0, 2000, 0), "4k domains": (0, 0, 4000)}
    columns = []
    for crowd in crowds.values():
        with started(program, plugin, "wait", *crowd, env=env) as target:
            target.stdout.readline()
            with started("inspect", "--json", "--pid", target.pid, env=env) as inspector:
                columns.append(time_inspectors_commands(inspector))
            columns[-1]["top, one frame, processor ms"] = processor_milliseconds(1, "top", target.pid, "-n", 1, env=env)
    print_table("The inspector's commands, ms", crowds, columns)


def time_managed_api(program, plugin, env):
    for title, kind, sizes in (("Managed API among domains, us", "domains", (10, 4000)), ("There and back, by items, ns an item", "payloads", (100, 1_000_000))):
        print_table(title, [f"{size:,}" for size in sizes], [read_figures(tools.CLOISTER, program, plugin, kind, size, env=env) for size in sizes])


def time_c_api(folder, program, env):
    home, sizes = tools.CLOISTER.parent, (10, 4000)
    tools.check("cc", "-O2", "-o", folder / "embedder", SOURCES / "calls.c", f"-I{tools.ROOT}/include", f"-L{home}", f"-Wl,-rpath,{home}", "-lcloister")
    read_figures(folder / "embedder", program, 1, env=env)  # has the library's image made
    tools.Cache(folder / "cache").await_builders()
    print_table("cloister.h among domains and modules, us", [f"{size:,}" for size in sizes], [read_figures(folder / "embedder", program, size, env=env) for size in sizes])


def time_commands(folder):
    folder = folder / "commands"
    shutil.rmtree(folder / "cache", ignore_errors=True)
    env, api = tools.Cache(folder / "cache").env, f"-r:{tools.CLOISTER.with_name('Cloister.dll')}"
    program, plugin = (tools.build(folder / name, sorted(SOURCES.glob("*.cs")), api) for name in ("calls.dll", "plugins/plugin.dll"))
    time_subcommands(folder, env)
    time_inspector(program, plugin, env)
    time_managed_api(program, plugin, env)
    time_c_api(folder, program, env)
