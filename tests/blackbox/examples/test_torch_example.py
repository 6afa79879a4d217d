"""The PyTorch example, on real PyTorch."""

import os
import re
import signal
from pathlib import Path

import pytest

from support import PEERS, ROOT, TIMEOUT, wait_until

pytestmark = pytest.mark.heavy

PYTHON = PEERS / "torch/bin/python"
EXAMPLE = ROOT / "examples/torch_resnet.py"
LONG = 3 * TIMEOUT

# An interpreter that reports what each wide convolution really computes in.
SPY = f"""#!{PYTHON}
import runpy, sys, torch
def report(module, inputs, output):
    if isinstance(module, torch.nn.Conv2d) and module.in_channels > 1:
        layout = "NCHW" if output.is_contiguous() else "NHWC"
        print("computed", output.dtype, layout, len(output), torch.backends.cudnn.allow_tf32, flush=True)
torch.nn.modules.module.register_module_forward_hook(report)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""

# An interpreter that names its threads when Python begins to exit.
THREAD_SPY = f"""#!{PYTHON}
import atexit, pathlib, runpy, sys
atexit.register(lambda: print("threads", *(path.read_text().strip()
                                           for path in pathlib.Path("/proc/self/task").glob("*/comm"))))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def words(*flags, options=(), ranks=2, python=PYTHON):
    return ["-n", ranks, "--devices", "cpu", "--python", python, *options, "torch-resnet", *flags]


def losses(output):
    return {int(step): float(loss) for step, loss in re.findall(r"^step (\d+) loss (\S+)$", output, re.MULTILINE)}


def train(box, *flags, **settings):
    return box.ok(*words(*flags, **settings), timeout=LONG).stdout


def rank_pids(box):
    """The example's processes that this test started, by rank."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            variables = os.fsdecode((process / "environ").read_bytes()).split("\0")
        except OSError:
            continue
        if f"HOME={box.env['HOME']}" in variables:
            found.update({int(entry[5:]): int(process.name) for entry in variables if entry.startswith("RANK=")})
    return found


class Job:
    """Two ranks in the background."""

    def __init__(self, box, *flags, **settings):
        self.log = box.path / "log"
        with self.log.open("w") as file:
            self.process = box.start(*words(*flags, **settings), stdout=file, stderr=file)

    def wait_for(self, pattern):
        def look():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log.read_text(), re.MULTILINE)
            assert match or not ended, self.log.read_text()
            return match
        return wait_until(look, pattern, LONG)


def test_it_learns_the_same_under_trainrun_and_torchrun(box):
    ours = train(box, "--steps", 80)
    assert ours.startswith("ranks 2, global batch 64, rate 0.05\n") and ours.endswith("finished at step 80\n")
    assert losses(ours)[80] < 0.8 * losses(ours)[1]
    theirs = box.call([PEERS / "torch/bin/torchrun", "--nproc-per-node", 2, "--master-addr", "127.0.0.1", EXAMPLE,
                       "--steps", 80], env={"TRAINRUN_DEVICES": "cpu"}, timeout=LONG)
    assert theirs.returncode == 0, theirs.stderr
    assert losses(ours) == losses(theirs.stdout)


def test_a_killed_rank_restarts_from_the_checkpoint_and_finishes(box):
    job = Job(box, "--steps", 40, "--checkpoint-every", 10, options=["--max-restarts", 1])
    job.wait_for("^checkpoint at step 10$")
    os.kill(rank_pids(box)[1], signal.SIGKILL)
    job.wait_for(r"^resumed from step \d+0$")
    assert job.process.wait(LONG) == 0
    job.wait_for("^finished at step 40$")
    assert losses(job.log.read_text()) == losses(train(box, "--steps", 40, "--checkpoint-dir", "unused"))


def test_usr1_checkpoints_and_goes_on_and_term_checkpoints_and_stops(box):
    job = Job(box, "--synthetic")
    job.wait_for("^step 1 ")
    job.process.send_signal(signal.SIGUSR1)
    saved = int(job.wait_for(r"^checkpoint at step (\d+)\n").group(1))
    job.wait_for(f"^step {saved + 5} ")
    job.process.terminate()
    assert job.process.wait(LONG) == 143
    last = max(losses(job.log.read_text()))
    job.wait_for(f"^checkpoint at step {last}$")
    assert f"resumed from step {last}\nstep {last + 1} " in train(box, "--synthetic", "--steps", last + 1)


def test_a_signal_to_one_rank_stops_both_at_one_step(box):
    job = Job(box, "--synthetic")
    job.wait_for("^step 1 ")
    os.kill(rank_pids(box)[1], signal.SIGTERM)
    assert job.process.wait(LONG) == 143
    job.wait_for(f"^checkpoint at step {max(losses(job.log.read_text()))}$")
    assert "Traceback" not in job.log.read_text()


def test_usr1_while_torch_loads_is_kept_for_the_first_step(box):
    process = box.spawn([PYTHON, EXAMPLE, "--synthetic", "--steps", 2], env={"TRAINRUN_DEVICES": "cpu"})
    wait_until(lambda: "libtorch" in Path(f"/proc/{process.pid}/maps").read_text(), "torch to start loading")
    process.send_signal(signal.SIGUSR1)
    output, errors = process.communicate(timeout=LONG)
    assert process.returncode == 0, errors
    assert "checkpoint at step 1\n" in output


def test_accumulation_and_ranks_only_split_the_batch(box):
    alone = losses(train(box, "--steps", 4, options=["-b", 64], ranks=1))
    split = losses(train(box, "--steps", 4, options=["-b", 8, "--grad-accum", 4]))
    assert len(alone) == 4 and split == pytest.approx(alone, abs=1e-3)


def test_rate_and_seed_are_honoured(box):
    usual, slower, other = (losses(train(box, "--steps", 2, options=options, ranks=1))
                            for options in ([], ["--lr", 0.01], ["--seed", 2]))
    assert usual[1] == slower[1] != other[1] and usual[2] != slower[2]


@pytest.mark.parametrize("precision, layout, computed", [
    ("fp32", "NHWC", "torch.float32 NHWC 4 False"),
    ("tf32", "NCHW", "torch.float32 NCHW 4 True"),
    ("fp16", "NCHW", "torch.float16 NCHW 4 False"),
    ("bf16", "NHWC", "torch.bfloat16 NHWC 4 False"),
])
def test_precision_layout_and_batch_size_reach_the_convolutions(box, precision, layout, computed):
    output = train(box, "--synthetic", "--steps", 1, options=["--precision", precision, "--layout", layout, "-b", 4],
                   ranks=1, python=box.write("bin/spy", SPY, executable=True))
    assert set(re.findall("^computed (.*)", output, re.MULTILINE)) == {computed}


def test_a_checkpoint_that_does_not_fit_is_refused_and_kept(box):
    train(box, "--steps", 1, "--checkpoint-every", 1, ranks=1)
    checkpoint = box.path / "checkpoints/checkpoint.pt"
    saved = checkpoint.read_bytes()
    other = words("--steps", 2, "--checkpoint-every", 1, options=["--seed", 2], ranks=1)
    assert "was made with seed 1, not 2" in box.refused(*other, timeout=LONG)
    assert checkpoint.read_bytes() == saved
    checkpoint.write_bytes(saved[:1000])
    assert "cannot read" in box.refused(*other, timeout=LONG)


@pytest.mark.parametrize("batch, status", [(8, 0), (1000000, 2)], ids=["finished", "refused"])
def test_no_thread_of_gloo_is_left_to_abort_the_exit(box, batch, status):
    spy = box.write("spy", THREAD_SPY, executable=True)
    done = box.run(*words("--steps", 1, "--synthetic", options=["-b", batch], ranks=1, python=spy), timeout=LONG)
    [threads] = re.findall(r"^threads .*", done.stdout, re.MULTILINE)
    assert (done.returncode, "gloo" in threads) == (status, False), threads
