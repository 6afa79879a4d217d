"""Running trainrun as a user does, in a folder and an environment of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TRAINRUN = str(Path(os.environ.get("TRAINRUN_BINARY", ROOT / "build/trainrun")).resolve())
PEERS = Path(os.environ.get("TRAINRUN_PEERS", Path.home() / ".cache/trainrun/peers"))
TIMEOUT = 60

# A worker that saves its words, variables and pid in $RECORDS, and exits with $WORKER_STATUS.
RECORDER = f"""#!{sys.executable} -IS
import json, os, socket, sys
record = dict(argv=sys.argv, env=dict(os.environ), pid=os.getpid(), cwd=os.getcwd(),
              cpus=sorted(os.sched_getaffinity(0)), host=socket.gethostname())
with open(os.path.join(os.environ["RECORDS"], f"{{os.getpid()}}.json"), "w") as file:
    json.dump(record, file)
sys.exit(int(os.environ.get("WORKER_STATUS", 0)))
"""


def wait_until(condition, what, timeout=TIMEOUT):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)
    return result


class Sandbox:
    def __init__(self, path):
        self.path = path
        self.started = []
        for name in ("bin", "home", "records"):
            (path / name).mkdir()
        self.env = {"PATH": f"{path}/bin:/usr/bin:/bin", "HOME": f"{path}/home", "RECORDS": f"{path}/records"}
        # In place of this machine's own site defaults.
        self.env["XDG_CONFIG_DIRS"] = f"{path}/site"
        # Without one, the real scontrol would search the network for a cluster.
        self.env["SLURM_CONF"] = os.devnull
        self.env.update({name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")})

    def write(self, name, content, executable=False):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if executable:
            path.chmod(0o755)
        return path

    def recorder(self, name="bin/worker"):
        return self.write(name, RECORDER, executable=True)

    def records(self):
        """What the recorders saved since the last call, in the order of their ranks."""
        paths = list((self.path / "records").glob("*.json"))
        found = [json.loads(path.read_text()) for path in paths]
        for path in paths:
            path.unlink()
        return sorted(found, key=lambda r: int(r["env"].get("RANK", r["env"].get("OMPI_COMM_WORLD_RANK", 0))))

    def stored(self):
        """All the text in the run folder `rec`."""
        return "".join(path.read_text() for path in (self.path / "rec").iterdir())

    def spawn(self, command, env=None, **options):
        """Start any command in a session of its own. A variable whose value is None is left out."""
        merged = {name: str(value) for name, value in {**self.env, **(env or {})}.items() if value is not None}
        defaults = dict(cwd=self.path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                        encoding="utf-8", errors="surrogateescape", start_new_session=True)
        process = subprocess.Popen([str(word) for word in command], env=merged, **{**defaults, **options})
        self.started.append(process)
        return process

    def call(self, command, env=None, input=None, timeout=TIMEOUT, **options):
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.spawn(command, env, **options)
        stdout, stderr = process.communicate(input, timeout=timeout)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def start(self, *words, **options):
        return self.spawn([TRAINRUN, *words], **options)

    def run(self, *words, **options):
        return self.call([TRAINRUN, *words], **options)

    def ok(self, *words, **options):
        done = self.run(*words, **options)
        assert done.returncode == 0, done.stderr
        return done

    def plan(self, *words, **options):
        return json.loads(self.ok("--dry-run=json", *words, **options).stdout)

    def refused(self, *words, status=2, **options):
        """Run for real, check that nothing came of it, and return the message."""
        done = self.run(*words, **options)
        assert (done.returncode, done.stdout, self.records()) == (status, "", []), done.stderr
        return done.stderr

    def close(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait(TIMEOUT)


MPI_FLAVORS = ["openmpi4", "hydra", pytest.param("openmpi5", marks=pytest.mark.heavy)]


def use_mpi(box, flavor):
    """Put one of the real mpiruns first on the sandbox's PATH, and return its C compiler."""
    if flavor == "intel":
        folder = PEERS / "impi"
        box.env.update(PATH=f"{box.path}/bin:{folder}/bin:/usr/bin:/bin", I_MPI_ROOT=folder, I_MPI_FABRICS="ofi",
                       FI_PROVIDER="tcp", FI_PROVIDER_PATH=folder / "lib")
        # It comes with no headers, and keeps MPICH's binary interface.
        return ["sh", "-c", f'gcc "$@" -I /usr/include/*/mpich -L{folder}/lib -Wl,-rpath,{folder}/lib -lmpi', "-"]
    if flavor == "openmpi5":
        box.env["PATH"] = f"{box.path}/bin:{PEERS}/ompi5/bin:/usr/bin:/bin"
        return ["env", "OMPI_CC=gcc", f"{PEERS}/ompi5/bin/mpicc"]
    suffix = {"openmpi4": "openmpi", "hydra": "mpich"}[flavor]
    (box.path / "bin/mpirun").symlink_to(f"/usr/bin/mpirun.{suffix}")
    if flavor == "hydra":
        # Hydra looks for its proxy beside the name that it was started under.
        (box.path / "bin/hydra_pmi_proxy").symlink_to("/usr/bin/hydra_pmi_proxy")
    return [f"/usr/bin/mpicc.{suffix}"]


def use_peer(box, name):
    box.env["PATH"] = f"{box.path}/bin:{PEERS}/{name}/bin:/usr/bin:/bin"


def value_after(words, flag):
    return words[words.index(flag) + 1]


def slurm_shell(**more):
    """The variables of a batch shell on two nodes with four GPUs each."""
    return {"SLURM_JOB_ID": 7, "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_JOB_NUM_NODES": 2, "SLURM_PROCID": 0,
            "SLURM_LOCALID": 0, "SLURM_GPUS_ON_NODE": 4, "ENVIRONMENT": "BATCH", **more}


ONE_NODE = slurm_shell(SLURM_JOB_NODELIST="n1", SLURM_JOB_NUM_NODES=1)


def slurm_task(**more):
    """The variables of rank 5 of an srun step with four tasks on each of two nodes."""
    return {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NODELIST": "n[1-2]", "SLURM_NTASKS": 8,
            "SLURM_STEP_TASKS_PER_NODE": "4(x2)", "SLURM_PROCID": 5, "SLURM_LOCALID": 1, **more}


def open_mpi_rank(rank, size, local_size):
    return {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": size,
            "OMPI_COMM_WORLD_LOCAL_RANK": rank % local_size, "OMPI_COMM_WORLD_LOCAL_SIZE": local_size}
