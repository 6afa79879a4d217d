"""The `local` launcher beside torchrun, Hydra and Open MPI."""

import contextlib
import dataclasses
import os
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .measure import Bench, BenchError, Command, Process, comparison, descendants, interleaved, run_time, running

RANKS = 8
SLEEP = "/bin/sleep"
IDLE_SECONDS = 5
OUTPUT_RANKS, OUTPUT_LINES, LINE = 4, 1_000_000, b"x" * 99 + b"\n"


def launchers(bench: Bench, ranks: int, *worker: object, tagged: bool = False) -> dict[str, Command]:
    def tag(*words: str) -> tuple[str, ...]:
        return words if tagged else ()

    return {
        **{name: Command([build, "-n", ranks, *tag("--tag-output"), "--", *worker])
           for name, build in bench.builds.items()},
        "Hydra": Command(["/usr/bin/mpirun.mpich", "-np", ranks, *tag("-l"), *worker]),
        # Open MPI 4 now and then hangs when many ranks end at once.
        "Open MPI": Command(["/usr/bin/mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
                             "-np", ranks, *tag("--tag-output"), *worker], limit=120 if tagged else 10, may_hang=True),
        "torchrun": Command([bench.peers / "torch/bin/torchrun", "--nproc_per_node", ranks, "--no_python",
                             "--master_addr", "127.0.0.1", *tag("--tee", "3", "--log_dir", "torchrun-logs"), *worker]),
    }


def start(bench: Bench) -> str:
    """Starting ranks that do nothing, until the launcher exits"""
    tables = []
    for ranks in (8, 64):
        times = interleaved(launchers(bench, ranks, "/bin/true"), bench.rounds(100),
                            seldom={"torchrun": 20, "Open MPI": 10})
        tables.append(comparison(f"{ranks} ranks, ms", times, scale=1000))
    return "\n\n".join(tables)


def is_sleeper(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().startswith(f"{SLEEP}\0".encode())
    except OSError:
        return False


@contextlib.contextmanager
def sleeping_job(command: Command) -> Iterator[tuple[Process, list[int], list[int]]]:
    """The launcher, all of its own processes, and its ranks, once it has settled."""
    with running(dataclasses.replace(command, limit=120)) as process:
        while len(ranks := list(filter(is_sleeper, descendants(process.pid)))) < RANKS:
            if os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                raise process.failure("ended early")
            time.sleep(0.02)
        time.sleep(0.3)
        yield process, [pid for pid in descendants(process.pid) if pid not in ranks], ranks


def status_total(paths: list[Path], *names: str) -> int:
    lines = [line.split() for path in paths for line in path.read_text().splitlines()]
    return sum(int(fields[1]) for fields in lines if fields[0].rstrip(":") in names)


def proportional_mib(command: Command) -> float:
    with sleeping_job(command) as (_, own, _):
        return status_total([Path(f"/proc/{pid}/smaps_rollup") for pid in own], "Pss") / 1024


def memory(bench: Bench) -> str:
    """Memory (PSS) of all the launcher's processes, while 8 ranks sleep"""
    sizes = interleaved(launchers(bench, RANKS, SLEEP, 100), bench.rounds(3), proportional_mib)
    return comparison("MiB", sizes)


def crash_seconds(command: Command) -> float:
    with sleeping_job(command) as (process, _, ranks):
        # A little later each time, or a launcher that polls would always be met at the same point.
        time.sleep(time.perf_counter_ns() % 100 / 1000)
        crashed = time.perf_counter()
        os.kill(ranks[1], signal.SIGSEGV)
        return process.wait() - crashed


def crash(bench: Bench) -> str:
    """From SIGSEGV in one of 8 ranks until the launcher exits"""
    times = interleaved(launchers(bench, RANKS, SLEEP, 100), bench.rounds(21), crash_seconds)
    return comparison("ms", times, scale=1000)


def wake_ups_per_second(command: Command) -> float:
    with sleeping_job(command) as (_, own, _):
        threads = [path for pid in own for path in Path(f"/proc/{pid}/task").glob("*/status")]
        before = status_total(threads, "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
        time.sleep(IDLE_SECONDS)
        return (status_total(threads, "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches") - before) / IDLE_SECONDS


def idle(bench: Bench) -> str:
    """Context switches of all the launcher's threads, while 8 ranks sleep"""
    counts = {name: wake_ups_per_second(command) for name, command in launchers(bench, RANKS, SLEEP, 100).items()}
    return comparison("per second", counts)


def rates(bench: Bench, payload: int, commands_for: Callable[..., dict[str, Command]]) -> dict[str, float]:
    """Bytes per second, where each of OUTPUT_RANKS ranks writes `payload`."""
    sizes = {bench.scratch / "lines": payload, bench.scratch / "nothing": 0}
    for path, size in sizes.items():
        path.write_bytes(LINE * (size // len(LINE)))

    def seconds(command: Command) -> float:
        with open(os.memfd_create("stdout"), "rb") as sink:
            elapsed = run_time(command, sink.fileno())
            received = os.fstat(sink.fileno()).st_size
        for log in bench.scratch.glob("torchrun-logs/**/*.log"):
            log.unlink()
        if f"if={bench.scratch / 'lines'}" in command.words and received < payload * OUTPUT_RANKS:
            raise BenchError(f"{command.words[0]} lost output: only {received} bytes came")
        return elapsed

    commands = {(name, size): command for path, size in sizes.items()
                for name, command in commands_for("/bin/dd", f"if={path}", "bs=4096", "status=none").items()}
    times = interleaved(commands, bench.rounds(7), seconds)
    return {name: payload * OUTPUT_RANKS / (times[name, payload] - times[name, 0]) for name, _ in times}


def output(bench: Bench) -> str:
    """Tagged output of 4 ranks, in blocks of 4 KiB, to a file in memory, less the time of a silent job"""
    return comparison("MB/s", rates(bench, len(LINE) * bench.rounds(OUTPUT_LINES),
                                    lambda *worker: launchers(bench, OUTPUT_RANKS, *worker, tagged=True)), scale=1e-6)


def record(bench: Bench) -> str:
    """Two ranks of an empty script in the checkout, with PyTorch's Python, until the launcher exits"""
    env = {"PATH": f"{bench.peers}/torch/bin:/usr/bin:/bin"}
    script = bench.root / "scripts/benchmarks/__init__.py"
    build = bench.builds["trainrun"]
    commands = {
        "with --log-dir": Command([build, "-n", 2, "--log-dir", "runs", script], env),
        "without": Command([build, "-n", 2, script], env),
        "torchrun": Command([bench.peers / "torch/bin/torchrun", "--nproc_per_node", 2, "--master_addr", "127.0.0.1",
                             script], env),
    }
    return comparison("ms", interleaved(commands, bench.rounds(40), seldom={"torchrun": 10}), scale=1000)


def first_step_seconds(command: Command) -> float:
    shutil.rmtree("checkpoints", ignore_errors=True)  # or the example would resume
    reader, writer = os.pipe()
    with running(command, writer) as process, open(reader, "rb") as lines:
        os.close(writer)
        arrivals = [time.perf_counter() for line in lines if line.startswith(b"step 1 loss")]
        process.succeed()
        if not arrivals:
            raise process.failure("printed no first step")
        return arrivals[0] - process.started


def first_step(bench: Bench) -> str:
    """From the command to the first step of the PyTorch example, on 2 ranks"""
    env = {"PATH": f"{bench.peers}/torch/bin:/usr/bin:/bin", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    words = ["--steps", 1, "--synthetic"]
    commands = {
        **{name: Command([build, "-n", 2, "torch-resnet", *words], env) for name, build in bench.builds.items()},
        "torchrun": Command([bench.peers / "torch/bin/torchrun", "--nproc_per_node", 2, "--master_addr", "127.0.0.1",
                             bench.root / "examples/torch_resnet.py", *words], env),
    }
    return comparison("s", interleaved(commands, bench.rounds(5), first_step_seconds))
