"""What trainrun costs before it hands over to another program."""

from pathlib import Path

from .measure import Bench, Command, Target, comparison, interleaved, run_time

TRUE = "/bin/true"
LARGE, SMALL = 16384, 1638


def beside_env(bench: Bench, name: str, command: Command) -> str:
    """`env` loads the locale and trainrun does not, so the two are compared with one and without."""
    tables = []
    locales: dict[str, dict[str, str]] = {"LANG=C.UTF-8": {"LANG": "C.UTF-8"}, "no locale": {}}
    for title, locale in locales.items():
        env, reference = {**command.env, **locale}, f"`env {TRUE}`, {title}"
        commands = {name: Command(command.words, env), reference: Command(["/usr/bin/env", TRUE], env)}
        times = interleaved(commands, bench.rounds(1000))
        tables.append(comparison("ms", times, {reference: Target(1.3)}, scale=1000))
    return "\n\n".join(tables)


def recipe_exec(bench: Bench) -> str:
    """Planning a recipe and exec of an engine that does nothing"""
    engine = bench.scratch / "bin/horovodrun"
    if not engine.exists():
        engine.parent.mkdir()
        engine.symlink_to(TRUE)
    command = Command([bench.trainrun, "resnet50", "-n", 8], {"PATH": f"{engine.parent}:/usr/bin:/bin"})
    return beside_env(bench, "`trainrun resnet50 -n 8`", command)


def stage(bench: Bench) -> str:
    """The stage that an engine starts for each rank"""
    ranks = {"RANK": "1", "SIZE": "8", "LOCAL_RANK": "1", "LOCAL_SIZE": "8"}
    command = Command([bench.trainrun, "--stage", "openmpi", "--", TRUE],
                      {f"OMPI_COMM_WORLD_{name}": value for name, value in ranks.items()})
    return beside_env(bench, "`trainrun --stage openmpi`", command)


def batch_shell(nodes: int) -> dict[str, str]:
    return {
        "ENVIRONMENT": "BATCH", "SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": f"node[00001-{nodes:05}]",
        "SLURM_JOB_NUM_NODES": str(nodes), "SLURM_NNODES": str(nodes), "SLURM_TASKS_PER_NODE": f"64(x{nodes})",
        "SLURM_JOB_CPUS_PER_NODE": f"64(x{nodes})", "SLURM_GPUS_ON_NODE": "8",
        "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0",
    }


def peak_mib(command: Command) -> float:
    """A child's ru_maxrss starts from that of the process that spawned it, so GNU time, which is small, asks."""
    run_time(Command(["/usr/bin/time", "-o", "peak", "-f", "%M", *command.words], command.env))
    return int(Path("peak").read_text()) / 1024


def scale(bench: Bench) -> str:
    """A JSON dry run in a Slurm batch shell, with 8 GPUs on each node"""
    commands = {f"{nodes:,} nodes": Command([bench.trainrun, "--dry-run=json", "-n", 8, "--", "true"],
                                            batch_shell(nodes)) for nodes in (LARGE, SMALL)}
    times = comparison("ms", interleaved(commands, bench.rounds(100)), {f"{SMALL:,} nodes": Target(12)}, scale=1000)
    peaks = comparison("MiB at the peak", interleaved(commands, 1, peak_mib), {}, own_target=Target(64))
    return f"{times}\n\n{peaks}"
