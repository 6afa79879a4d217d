"""Running commands and jobs on the test cluster. conftest.py starts it."""

import os
import re
import shlex

from support import ROOT, TRAINRUN, wait_until

TESTBED = ROOT / "tests/cluster/testbed"
NEWER_SLURM = os.environ.get("TRAINRUN_TEST_SLURM")
LONG = 300
TWO_BY_TWO = ["--nodes=2", "--gpus-per-node=2"]
HOSTS = ["--hosts", "node[1-2]:2"]


class Cluster:
    def __init__(self, box, testbed):
        self.box, self.enter = box, testbed / "bin/on"
        box.env["SLURM_CONF"] = str(testbed / "etc/slurm.conf")

    def call(self, *command, host="login", **options):
        return self.box.call([self.enter, host, *command], timeout=LONG, **options)

    def ok(self, *command, **options):
        done = self.call(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def submit(self, script, *options):
        return self.ok("sbatch", "--parsable", "--output=job.out", *options, input=script).strip()

    def output(self):
        path = self.box.path / "job.out"
        return path.read_text() if path.exists() else ""

    def job(self, job):
        return dict(re.findall(r"(\w+)=(\S+)", self.ok("scontrol", "show", "job", job)))

    def finished(self, job):
        wait_until(lambda: self.job(job)["JobState"] in ("COMPLETED", "FAILED", "CANCELLED"), "the job's end", LONG)
        return self.job(job)

    def batch(self, words, *options):
        """Runs trainrun as the whole body of a batch script, and returns the job's output."""
        job = self.finished(self.submit(script_of(words), *options))
        assert job["ExitCode"] == "0:0", self.output()
        return self.output()


def script_of(words):
    return f"#!/bin/sh\n{shlex.join([TRAINRUN, *map(str, words)])}\n"
