"""What local ranks start with: variables, a port, threads, and torchrun's flags."""

import os
import socket
import sys
from pathlib import Path

import pytest

from fake_machine import FakeMachine
from support import PEERS, TRAINRUN, use_mpi, use_peer, wait_until

CPUS = sorted(os.sched_getaffinity(0))
# torchrun's variables that promise its agent, and those that name one particular run.
AGENT_ONLY = {"TORCHELASTIC_USE_AGENT_STORE", "TORCHELASTIC_ERROR_FILE", "TORCHELASTIC_SIGNALS_TO_HANDLE"}
OF_ONE_RUN = {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "OMP_NUM_THREADS"}


@pytest.mark.heavy
def test_ranks_get_the_variables_that_torchrun_gives(box):
    worker = box.recorder()
    words = ["--standalone", "--nproc_per_node=2", "--no_python", worker]
    assert box.call([PEERS / "torch/bin/torchrun", *words], timeout=180).returncode == 0
    theirs = box.records()
    box.ok(*words)
    for their, our in zip(theirs, box.records(), strict=True):
        wanted = {name: value for name, value in their["env"].items()
                  if name.startswith(("TORCHELASTIC", "TORCH_NCCL", "ROLE", "GROUP", "LOCAL", "RANK", "WORLD"))}
        assert our["env"].keys() >= OF_ONE_RUN and not our["env"].keys() & AGENT_ONLY
        assert len(wanted) > 10
        assert [name for name in wanted.keys() - AGENT_ONLY - OF_ONE_RUN if our["env"].get(name) != wanted[name]] == []


def test_ranks_travel_in_variables_not_words(box):
    box.recorder()
    done = box.ok("-n", "3", "--", "worker", env={"RANK": 9, "MASTER_ADDR": "elsewhere"})
    assert "no GPU found" in done.stderr
    for rank, record in enumerate(box.records()):
        env = record["env"]
        assert record["argv"][1:] == []
        assert (env["RANK"], env["LOCAL_RANK"], env["WORLD_SIZE"]) == (str(rank), str(rank), "3")
        assert (env["MASTER_ADDR"], env["PYTHONUNBUFFERED"]) == ("127.0.0.1", "1")
        assert not env.keys() & {"OMP_PROC_BIND", "KMP_AFFINITY", "CUDA_VISIBLE_DEVICES"}
    assert rank == 2
    assert "no GPU" not in box.ok("-n", "3", "--devices", "cpu", "--", "worker").stderr


def test_one_rank_can_join_a_process_group_too(box):
    box.recorder()
    box.ok("--", "worker")
    env = box.records()[0]["env"]
    assert (env["RANK"], env["WORLD_SIZE"], env["MASTER_ADDR"]) == ("0", "1", "127.0.0.1") and int(env["MASTER_PORT"])


def test_no_name_is_ever_looked_up(box):
    symbols = box.call(["nm", "-D", "--undefined-only", TRAINRUN]).stdout
    assert "execvp" in symbols and "getaddrinfo" not in symbols and "gethostbyname" not in symbols
    assert "--master_addr=127.0.0.1" in box.plan("-n", "2", "--launcher", "torchrun", "t.py")["argv"]


@pytest.mark.parametrize("launcher", ["local", "mpirun"])
def test_a_busy_port_is_named_before_anything_starts(box, launcher):
    box.recorder()
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert f"port {port} " in box.refused("-n", "2", "--launcher", launcher, "--", "worker",
                                              env={"MASTER_PORT": port})
        assert f"port {port} " in box.refused("-n", "2", "--master-port", port, "--", "worker")
    assert "not a port" in box.refused("-n", "2", "--", "worker", env={"MASTER_PORT": "http"})


def test_jobs_that_start_together_get_ports_of_their_own(box):
    box.write("hold.py", """import os, socket, sys
if os.environ["RANK"] == "0":
    server = socket.create_server(("127.0.0.1", int(os.environ["MASTER_PORT"])))
    open("port-" + os.environ["MASTER_PORT"], "w")
    sys.stdin.read()
""")
    jobs = [box.start("-n", "2", "--python", sys.executable, "hold.py", stdin=-1) for _ in range(4)]
    wait_until(lambda: len(list(box.path.glob("port-*"))) == 4, "four ports")
    for job in jobs:
        job.communicate("", timeout=60)
    assert [job.returncode for job in jobs] == [0] * 4


def test_threads_fit_the_allowed_cpus_unless_the_user_chose(box):
    box.recorder()

    def threads(cpus, ranks, **env):
        # The sysroot hides any quota of this machine's.
        box.ok("-n", ranks, "--sysroot", box.path / "home", "--", "worker", env=env,
               preexec_fn=lambda: os.sched_setaffinity(0, cpus))
        return {int(record["env"]["OMP_NUM_THREADS"]) for record in box.records()}

    assert threads(CPUS[:1], 1) == threads(CPUS[:2], 2) == threads(CPUS[:1], 3) == {1}
    assert threads(CPUS[:2], 1) == {len(CPUS[:2])}
    assert threads(CPUS[:1], 2, OMP_NUM_THREADS=3) == {3}


@pytest.mark.parametrize("quota, threads", [(None, "16"), (8, "4"), (0.5, "1")])
def test_threads_fit_the_quota(box, quota, threads):
    machine = FakeMachine(box.path / "root").cpus(1, 32).allowed(range(32))
    plan = box.plan("--sysroot", machine.quota(quota) if quota else machine, "-n", "2", "--", "w")
    assert plan["env"]["OMP_NUM_THREADS"] == threads


@pytest.mark.parametrize("words, argv", [
    ("--nproc-per-node 2 --nnodes 1 --standalone train.py -m", ["python3", "train.py", "-m"]),
    ("--nproc_per_node=2 --nnodes=1:1 --max_restarts=0 -m pkg.train x", ["python3", "-m", "pkg.train", "x"]),
    ("--nproc-per-node=2 --no-python resnet50", ["resnet50"]),
])
def test_a_torchrun_command_line_works(box, words, argv):
    done = box.ok("--dry-run", *words.split())
    plan = box.plan(*words.split())
    assert (plan["launcher"], plan["argv"], len(plan["ranks"]), done.stderr) == ("local", argv, 2, "")


@pytest.mark.parametrize("count, gpus, ranks",
                         [("auto", 2, 2), ("gpu", 2, 2), ("cpu", 2, 6), ("auto", 0, 6), ("4", 2, 4)])
def test_processes_per_node(box, count, gpus, ranks):
    machine = FakeMachine(box.path / "root").cpus(1, 6).allowed(range(6)).nvidia(gpus)
    assert len(box.plan("--sysroot", machine, "--nproc-per-node", count, "t.py")["ranks"]) == ranks


def test_each_node_starts_its_own_share(box):
    box.recorder()
    box.ok("--nnodes", "3", "--node_rank", "1", "--nproc_per_node", "2", "--master_addr", "127.0.0.1", "-b", "5",
           "--", "worker")
    names = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "GROUP_RANK", "MASTER_PORT", "TRAINRUN_GLOBAL_BATCH_SIZE")
    assert [[record["env"][name] for name in names] for record in box.records()] == [
        ["2", "0", "6", "1", "29500", "30"], ["3", "1", "6", "1", "29500", "30"]]


@pytest.mark.parametrize("words, message", [
    ("--nnodes 2", "no hosts are known"),
    ("--nnodes 2 --node-rank 1", "--master-addr"),
    ("--nnodes 2 --node-rank 2 --master-addr a", "this is node 2, but the job has 2"),
    ("--nnodes 3:2", "neither a number of nodes nor a range"),
    ("--nproc-per-node gpu", "found no GPU"),
    ("--nproc-per-node 2 -n 3", "disagree"),
    ("--start-method spoon", "spawn"),
    ("--monitor_interval x", "'x' is not a number"),
    ("--rdzv-endpoint a:b", "is not HOST or HOST:PORT"),
    ("--launcher local --rdzv-backend etcd", "--rdzv-backend etcd needs the real torchrun"),
    ("--nnodes 1:4 --global-batch-size 64", "number of nodes varies"),
    ("--nnodes 1:4 --grace 1", "--grace needs trainrun to be the ranks' parent"),
    ("-r 3 --launcher local", "-r without --log-dir needs the real torchrun"),
    ("-t 4", "is not 0, 1, 2 or 3"),
    ("-n 2 --show-ranks 2", "ranks from 0 to 1"),
    ("-n 2 --stdin-rank 2", "the ranks are 0 to 1"),
    ("-n 2 --mpi --log-dir logs --launcher-arg=--output-filename=f", "which --output-filename=f takes away"),
    ("-n 2 --launcher horovodrun --grace 1 --launcher-arg=--gloo", "which --gloo takes away"),
    ("-n 2 --launcher horovodrun --stdin-rank 1", "gives stdin to rank 0 alone"),
    ("--fit-batch", "was not told the batch size"),
    ("-b 8 --fit-batch -N 2 --node-rank 0 --master-addr a", "no one trainrun is above all ranks"),
    ("--min-nodes 1", "only in the shell of a scheduler's job"),
    ("-n 2 --mpi --launcher local", "each rank would train alone"),
    ("--launcher none --tag-output", "--tag-output needs trainrun"),
    ("--requeue", "only as the command of a Slurm batch script"),
])
def test_what_cannot_be_honoured_is_refused_by_name(box, words, message):
    box.recorder()
    assert message in box.refused(*words.split(), "--", "worker")


@pytest.mark.parametrize("words, stdout, stderr", [
    ("-r 3", [], []),
    ("--redirects 0:1", ["out1"], ["err0", "err1"]),
    ("-r 3 -t 1:3", ["[1] out1"], ["[1] err1"]),
    ("--tee 3 --local_ranks_filter 0", ["[0] out0"], ["[0] err0"]),
])
def test_torchruns_log_options(box, words, stdout, stderr):
    done = box.ok("-q", "--nproc-per-node", "2", "--log_dir", "logs", *words.split(),
                  "--", "sh", "-c", "echo out$RANK; echo err$RANK >&2")
    assert (sorted(done.stdout.splitlines()), sorted(done.stderr.splitlines())) == (stdout, stderr)
    assert sorted((box.path / "logs/rank-0.attempt-0.log").read_text().split()) == ["err0", "out0"]


def test_an_elastic_range_goes_to_torchrun(box):
    words = "--nnodes 1:4 --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint a:1 --max-restarts 3 t.py"
    plan = box.plan(*words.split())
    assert " ".join(plan["argv"]) == ("torchrun --nnodes=1:4 --nproc_per_node=2 --rdzv_backend=c10d --rdzv_endpoint=a:1"
                                      " --max_restarts=3 --no_python python3 t.py")
    assert "TRAINRUN_WORLD_SIZE" not in plan["env"]


@pytest.mark.heavy
def test_the_real_torchrun_runs_a_rendezvous_and_may_start_trainrun(box):
    use_peer(box, "torch")
    box.recorder()
    box.ok(*"--nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1".split(),
           "--no-python", TRAINRUN, "-b", "4", "--", "worker", timeout=180)
    assert [(record["env"]["RANK"], record["env"]["TRAINRUN_GLOBAL_BATCH_SIZE"]) for record in box.records()] == [
        ("0", "8"), ("1", "8")]


@pytest.mark.parametrize("words", [[], ["-n", 2], ["-n", 2, "--mpi"]], ids=["none", "local", "mpirun"])
def test_a_job_holds_its_port_for_as_long_as_it_runs(box, words):
    use_mpi(box, "openmpi4")
    script = 'echo $MASTER_PORT; grep -c "@trainrun-port-$MASTER_PORT$" /proc/net/unix'
    port, *lines = sorted(box.ok(*words, "--", "sh", "-c", script).stdout.split(), key=int, reverse=True)
    assert set(lines) - {port} == {"1"}
    assert f"@trainrun-port-{port}\n" not in Path("/proc/net/unix").read_text()
