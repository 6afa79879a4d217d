"""--no-rank-env starts one process, as `python` would."""

import re

import pytest

from support import ONE_NODE, open_mpi_rank, slurm_shell


def rank_variables(record):
    return [name for name in record["env"]
            if re.search("RANK$|^(LOCAL_|GROUP_|ROLE_)?WORLD_SIZE|^MASTER_|^TORCHELASTIC_|^OMP_", name)]


@pytest.mark.parametrize("words, env, world", [
    ([], {}, "1"), (["-n", 4], {"RANK": 3, "TORCHELASTIC_RUN_ID": "old"}, "4"), ([], ONE_NODE, "4"),
    (["-n", 2, "--log-dir", "logs", "--max-restarts", 1], {}, "2"), (["--requeue"], ONE_NODE, "4"),
])
def test_one_process_is_no_rank(box, words, env, world):
    box.recorder()
    box.ok("--no-rank-env", *words, "--", "worker", env=env)
    [record] = box.records()
    assert (rank_variables(record), record["env"]["TRAINRUN_WORLD_SIZE"]) == ([], world)


def test_it_is_restarted_and_recorded(box):
    box.recorder()
    done = box.run("--no-rank-env", "-n", 2, "--global-batch-size", 8, "--log-dir", "logs", "--max-restarts", 1, "--",
                   "worker", env={"WORKER_STATUS": 3})
    assert done.returncode == 3 and sorted(r["env"]["TRAINRUN_RESTART_COUNT"] for r in box.records()) == ["0", "1"]
    box.ok("logs/experiment.yaml")
    [record] = box.records()
    assert (rank_variables(record), record["argv"][1:]) == ([], ["--batch-size", "4"])


@pytest.mark.parametrize("words, env, message", [
    ([], slurm_shell(), "the job has 2 nodes"), (["--hosts", "n1"], {}, "1 named host"),
    (["--launcher", "mpirun"], {}, "the launcher 'mpirun' would"), ([], open_mpi_rank(1, 2, 2), "contradicts"),
])
def test_it_is_refused_where_something_else_starts_ranks(box, words, env, message):
    box.recorder()
    assert message in box.refused("--no-rank-env", *words, "--", "worker", env=env)
