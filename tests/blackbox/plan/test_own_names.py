"""A recipe's own names never steer trainrun, and a variable that was given is used or refused."""

import pytest

from support import use_mpi, use_peer


@pytest.mark.parametrize("own", ["options: {devices: cpu}", "let: {devices: \"'cpu'\"}",
                                 "env: {TRAINRUN_DEVICES: cpu}"])
def test_only_trainruns_devices_decide_what_a_batch_script_asks_for(box, own):
    box.write("own.yaml", f"{own}\ncommand: w")
    box.write("ours.yaml", "devices: cpu\ncommand: w")
    assert "--gpus-per-node=8" in box.ok("--sbatch", "-n", 8, "own.yaml").stdout
    assert "--gpus-per-node" not in box.ok("--sbatch", "-n", 8, "ours.yaml").stdout


def test_an_option_named_like_one_of_trainruns_changes_nothing_but_its_own_value(box):
    own = {"devices": "cpu", "launcher": "srun", "mpi": "yes", "bind": "cores", "hosts": "n1", "grace": "1",
           "requeue": "yes", "log_dir": "logs", "record": "logs", "master_port": "1", "node_rank": "1", "quiet": "yes"}
    box.write("plain.yaml", "command: w")
    box.write("own.yaml", f"options: {own}\ncommand: w")
    plain, plan = box.plan("-n", 2, "plain.yaml"), box.plan("-n", 2, "own.yaml")
    assert plan.pop("values") == {**plain.pop("values"), **own}
    assert {**plan, "origins": None, "recipe": None} == {**plain, "origins": None, "recipe": None}


@pytest.mark.parametrize("recipe, message", [
    ("options: {rest: '60'}\ncommand: w ${rest}", "has no option '--fast'"),
    ("unknown: forward\nlet: {args: [a]}\ncommand: w ${args}", "'--fast' would be lost"),
])
def test_an_own_rest_or_args_is_no_place_for_unknown_words(box, recipe, message):
    box.write("r.yaml", recipe)
    assert message in box.refused("r.yaml", "--fast")


@pytest.mark.parametrize("launcher", ["local", "mpirun", pytest.param("torchrun", marks=pytest.mark.heavy)])
def test_a_given_label_reaches_every_rank(box, launcher):
    use_mpi(box, "openmpi4")
    if launcher == "torchrun":
        use_peer(box, "torch")
    box.recorder()
    box.write("r.yaml", "env: {ROLE_NAME: trainer}\ncommand: worker")
    box.ok("-n", 2, "--launcher", launcher, "--env", "TORCHELASTIC_RUN_ID=mine", "r.yaml")
    labels = [(record["env"]["TORCHELASTIC_RUN_ID"], record["env"]["ROLE_NAME"]) for record in box.records()]
    assert labels == [("mine", "trainer")] * 2


def test_no_variable_that_ranks_get_is_given_in_vain(box):
    box.recorder()
    plan = box.plan("-n", 2, "--devices", "cpu", "--", "worker", env={"TORCHELASTIC_RUN_ID": "outer"})
    assert plan["env"]["TORCHELASTIC_RUN_ID"] != "outer"
    names = [name for name in {**plan["env"], **plan["ranks"][0]["env"]} if "VISIBLE" not in name]
    refused = []
    for name in names:
        value = "0" if name == "MASTER_PORT" else "77"
        done = box.run("-n", 2, "--devices", "cpu", "--env", f"{name}={value}", "--", "worker")
        if done.returncode:
            assert f"--env cannot set {name}" in done.stderr and box.records() == []
            refused.append(name)
        else:
            assert {record["env"][name] == "77" for record in box.records()} == {name != "MASTER_PORT"}, name
    assert len(names) > len(refused) == 11


def test_a_recipe_is_told_of_a_variable_that_trainrun_replaces(box):
    box.write("r.yaml", "env: {GROUP_RANK: '5', WORLD_SIZE: '${world_size}'}\ncommand: w")
    warnings = box.ok("-q", "--dry-run", "-n", 2, "r.yaml").stderr
    assert "the recipe's GROUP_RANK has no effect" in warnings and "WORLD_SIZE" not in warnings


def test_a_given_value_that_the_ranks_get_anyway_is_no_error(box):
    box.recorder()
    given = ["GROUP_RANK=0", "ROLE_WORLD_SIZE=2", "TORCHELASTIC_MAX_RESTARTS=0", "TRAINRUN_RESTART_COUNT=0"]
    box.ok("-n", 2, *(f"--env={entry}" for entry in given), "--", "worker")
    assert [set(given) <= {"=".join(item) for item in record["env"].items()} for record in box.records()] == [True] * 2
    assert "cannot set" in box.refused("--max-restarts", 1, "--env", given[-1], "--", "worker")
