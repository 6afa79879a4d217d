"""Seeded jobs that are killed and signalled at random moments, their start included."""

import os
import random
import select
import signal
import time

import pytest

from supervised import Job, parent_of
from support import TIMEOUT

BATCHES, RUNS_PER_BATCH = 10, 50
STOPS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT]

# $1 is a pipe for the ranks' pids, and each further word is one rank's habit.
WORKER = """
    ulimit -c 0
    pids=$1; shift $((RANK + 1))
    trap '' USR1 USR2
    case $1 in
    child) sleep 120 & ;;
    daemon) (setsid sleep 120 &) ;;
    deaf) trap '' TERM INT HUP QUIT; sleep 120 & ;;
    loud) yes & ;;
    esac
    echo $RANK $$ >/dev/fd/$pids
    exec sleep 120
"""
HABITS = ["plain", "plain", "child", "daemon", "deaf", "loud"]


def read_pids(reader, count):
    text = b""
    while text.count(b"\n") < count:
        assert select.select([reader], [], [], TIMEOUT)[0], "the ranks did not start"
        text += os.read(reader, 4096)
    return [int(pid) for _, pid in sorted(line.split() for line in text.splitlines())]


def interrupt_the_start(job, chance):
    """Until trainrun has blocked the signal, it dies of it."""
    time.sleep(chance.random() * 0.006)
    number = chance.choice([signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
    chance.choice([os.kill, os.killpg])(job.process.pid, number)
    return {-number} if number == signal.SIGKILL else {-number, 128 + number}


def strike(job, chance, pids, supervisor):
    """Cause one fault, and return the status that it must give if it is the first."""
    kind = chance.choice(["rank", "rank", "rank", "stop", "stop", "stop", "launcher", "supervisor"])
    if kind == "rank":
        number = chance.choice([signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT])
        victim = chance.choice(pids)
        os.kill(victim, signal.SIGCONT)  # a stopped rank would not die
        os.kill(victim, number)
        return 128 + number
    if kind == "supervisor":
        os.kill(supervisor, signal.SIGKILL)
        return 125
    number = chance.choice(STOPS) if kind == "stop" else signal.SIGKILL
    chance.choice([os.kill, os.killpg])(job.process.pid, number)
    return 128 + number if kind == "stop" else -number


def disturb(job, chance, pids):
    for _ in range(chance.randrange(3)):
        job.signal(chance.choice([signal.SIGUSR1, signal.SIGUSR2, signal.SIGCONT, signal.SIGTSTP, signal.SIGWINCH]))
    if chance.random() < 0.2:
        os.kill(chance.choice(pids), signal.SIGSTOP)
    allowed = {strike(job, chance, pids, parent_of(pids[0]))}
    if chance.random() < 0.3:
        # Not yet reaped by us, so the pid is still trainrun's. Either fault may be seen first.
        number = chance.choice(STOPS)
        time.sleep(chance.random() * 0.002)
        os.kill(job.process.pid, number)
        if not allowed & {125, -signal.SIGKILL}:
            allowed.add(128 + number)
    return allowed


def run_once(box, seed):
    chance = random.Random(seed)
    habits = chance.choices(HABITS, k=chance.randint(1, 5))
    reader, writer = os.pipe()
    with open(os.devnull, "w") as nowhere:
        job = Job(box, ["sh", "-c", WORKER, "sh", writer, *habits], "--grace", 0.02,
                  *chance.choice([[], ["--tag-output"]]), ranks=len(habits), pass_fds=[writer], stdout=nowhere)
    early = chance.random() < 0.2
    allowed = interrupt_the_start(job, chance) if early else disturb(job, chance, read_pids(reader, len(habits)))
    assert job.finish() in allowed, job.stderr
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("batch", range(BATCHES))
def test_no_process_no_hang_and_no_wrong_status(box, batch):
    for seed in range(batch * RUNS_PER_BATCH, (batch + 1) * RUNS_PER_BATCH):
        print("seed", seed)
        run_once(box, seed)
