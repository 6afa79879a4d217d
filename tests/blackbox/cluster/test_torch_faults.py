"""The PyTorch example on two real nodes comes through each kind of fault with the loss of an undisturbed run."""

import json
import os
import re
import signal

import pytest

from support import Sandbox, use_peer, wait_until
from testbed import LONG, Cluster

pytestmark = pytest.mark.heavy
STEPS = 12

# In the first attempt, rank 3 meets $FAULT on its way through step 5.
FAULTY = """import os, runpy, sys, time
import torch

def meet_fault(*_):
    steps.append(None)
    if len(steps) == 5 and os.environ["FAULT"] == "memory":
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
    if len(steps) == 5:
        with open("stuck.new", "w") as file:
            file.write(str(os.getpid()))
        os.rename("stuck.new", "stuck")
        time.sleep(300)

steps = []
if (os.environ["RANK"], os.environ["TRAINRUN_RESTART_COUNT"]) == ("3", "0") and os.environ["FAULT"] != "none":
    from torch.optim.optimizer import register_optimizer_step_pre_hook
    register_optimizer_step_pre_hook(meet_fault)
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def submit(cluster, fault, *options):
    box = cluster.box
    use_peer(box, "torch")
    box.write("faulty.py", FAULTY)
    box.write("bin/faulty", '#!/bin/sh\nexec python3 faulty.py "$@"\n', executable=True)
    return cluster.submit(box.ok(
        "--sbatch", "-N", 2, "-n", 2, "-b", 8, "--python", "faulty", "--env", f"FAULT={fault}", "--grace", 2,
        "--log-dir", "logs", *options, "torch-resnet", "--steps", STEPS, "--checkpoint-every", 3).stdout)


def last_loss(cluster, job):
    assert cluster.finished(job)["JobState"] == "COMPLETED", cluster.output()
    [loss] = re.findall(rf"^step {STEPS} loss (\S+)", cluster.output(), re.M)
    return float(loss)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, testbed):
    cluster = Cluster(Sandbox(tmp_path_factory.mktemp("undisturbed")), testbed)
    return last_loss(cluster, submit(cluster, "none"))


@pytest.mark.parametrize("fault, options, result, split", [
    ("killed", ["--max-restarts", 1], "failed", (4, 8, 1)),
    ("hang", ["--max-restarts", 1, "--hang-timeout", 60], "hung", (4, 8, 1)),
    ("memory", ["--fit-batch"], "failed", (4, 4, 2)),
    ("node down", ["--min-nodes", 1], "lost", (2, 8, 2)),
], ids=["killed", "hang", "memory", "node down"])
def test_the_loss_is_that_of_an_undisturbed_run(cluster, undisturbed, fault, options, result, split):
    job, stuck = submit(cluster, fault, *options), cluster.box.path / "stuck"
    if fault in ("killed", "node down"):
        wait_until(stuck.exists, "step 5", LONG)
    if fault == "killed":
        os.kill(int(stuck.read_text()), signal.SIGKILL)
    if fault == "node down":
        cluster.ok("scontrol", "update", "nodename=node2", "state=down", "reason=test")
    loss = last_loss(cluster, job)
    print(f"{fault}: {loss}, undisturbed: {undisturbed}")
    assert loss == pytest.approx(undisturbed, abs=1e-3)
    assert re.search("^resumed from step [35]$", cluster.output(), re.M)
    first, second = json.loads((cluster.box.path / "logs/outcome.json").read_text())["attempts"]
    assert (first["result"], first["failed_rank"]) == (result, 3 if result == "failed" else None)
    assert (second["world_size"], second["batch_size"], second["grad_accum"]) == split
    assert [(attempt["global_batch_size"], attempt["scaled_lr"]) for attempt in (first, second)] == [(32, 0.05)] * 2
