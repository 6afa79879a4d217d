"""The real mpiruns and horovodrun, on one machine."""

import os
import sys

import pytest

from support import MPI_FLAVORS, ROOT, TRAINRUN, use_mpi, use_peer, value_after, wait_until

AWKWARD = ["two words", "it's", '5" disk', "", "$HOME", "`id`", "*", "a\nb", "back\\slash", "-n", "3", "--", "é",
           os.fsdecode(b"\xff\xfe"), "50%", "%{rank}", "\x1fx"]
MISREAD = [":", "--mca", "fake_key", "value", "${local_rank}"]
ENGINES = ["none", "local", *MPI_FLAVORS, pytest.param("horovodrun", marks=pytest.mark.heavy),
           pytest.param("torchrun", marks=pytest.mark.heavy)]


def launcher_words(box, engine):
    if engine in ("openmpi4", "openmpi5", "hydra"):
        use_mpi(box, engine)
        return ["-n", "2", "--launcher", "mpirun"]
    if engine in ("horovodrun", "torchrun"):
        use_peer(box, engine[:-3])
    return ["-n", "1" if engine == "none" else "2", "--launcher", engine]


@pytest.mark.parametrize("through_sh", [False, True], ids=["real", "sh"])
@pytest.mark.parametrize("words", [AWKWARD, AWKWARD + MISREAD], ids=["awkward", "misread"])
@pytest.mark.parametrize("engine", ENGINES)
def test_words_and_variables_arrive_byte_for_byte(box, engine, words, through_sh):
    box.recorder()
    command = [*launcher_words(box, engine), "--env", f"ODD={' '.join(AWKWARD)}", "--", "worker", *words]
    done = box.call(["sh"], input=box.ok("--dry-run", *command).stdout) if through_sh else box.run(*command)
    records = box.records()
    assert done.returncode == 0, done.stderr
    assert [record["argv"][1:] for record in records] == [words] * int(command[1])
    assert {record["env"]["ODD"] for record in records} == {" ".join(AWKWARD)}
    assert not any("OMPI_MCA_fake_key" in record["env"] for record in records)


def test_json_is_valid_whatever_the_words(box):
    output = box.ok("--dry-run=json", "--", "worker", *AWKWARD, encoding=None, errors=None).stdout
    output.decode("utf-8")
    assert box.plan("--", "worker", *AWKWARD)["argv"][1:] == AWKWARD


@pytest.mark.parametrize("engine", ENGINES)
def test_a_failing_workers_status_comes_back(box, engine):
    box.recorder()
    done = box.run(*launcher_words(box, engine), "--", "worker", env={"WORKER_STATUS": 42})
    assert done.returncode == (1 if engine == "torchrun" else 42)


@pytest.mark.parametrize("engine", ["mpirun", "horovodrun", "srun", "torchrun"])
def test_an_engine_keeps_our_pid(box, engine):
    box.recorder(f"bin/{engine}")
    process = box.start("-n", "2", "--launcher", engine, "--", "true")
    process.communicate(timeout=60)
    assert [record["pid"] for record in box.records()] == [process.pid]


@pytest.mark.parametrize("flavor", MPI_FLAVORS)
def test_ranks_form_one_world_and_are_not_confined(box, flavor):
    use_mpi(box, flavor)
    box.recorder()
    box.ok("-n", "5", "--mpi", "--", "worker")
    records = box.records()
    assert [[record["env"][name] for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")] for record in records] == [
        [str(rank), str(rank), "5"] for rank in range(5)]
    assert len({(record["env"]["MASTER_ADDR"], record["env"]["MASTER_PORT"]) for record in records}) == 1
    assert all(record["cpus"] == sorted(os.sched_getaffinity(0)) for record in records)


@pytest.mark.parametrize("flavor", MPI_FLAVORS)
def test_vnet_starts_eight_ranks(box, flavor):
    use_mpi(box, flavor)
    box.recorder("bin/python")
    box.ok("vnet", "--gpus", "8", "--precision", "fp16", "--data_dir", "my data", "--model_dir", "$m")
    records = box.records()
    assert len(records) == 8
    for record in records:
        assert record["argv"][1:6] == ["./main.py", "--data_dir", "my data", "--model_dir", "$m"]
        assert record["env"]["NCCL_DEBUG"] == "INFO"


@pytest.mark.parametrize("flavor", MPI_FLAVORS)
def test_under_an_outer_mpirun_nothing_is_spawned_twice(box, flavor):
    use_mpi(box, flavor)
    box.recorder()
    outer = ["mpirun", "-np", "3", *([] if flavor == "hydra" else ["--allow-run-as-root", "--oversubscribe"])]
    done = box.call([*outer, TRAINRUN, "--launcher", "auto", "-b", "4", "--", "worker"])
    assert done.returncode == 0, done.stderr
    assert [(record["env"]["RANK"], record["env"]["TRAINRUN_GLOBAL_BATCH_SIZE"]) for record in box.records()] == [
        ("0", "12"), ("1", "12"), ("2", "12")]


def test_a_users_binding_flag_replaces_ours(box):
    use_mpi(box, "openmpi4")
    assert value_after(box.plan("-n", "2", "--mpi", "--", "w")["argv"], "--bind-to") == "none"
    own = ["-n", "2", "--mpi", "--launcher-arg", "--bind-to", "--launcher-arg", "core"]
    argv = box.plan(*own, "--", "w")["argv"]
    assert (argv.count("--bind-to"), value_after(argv, "--bind-to")) == (1, "core")
    assert "both bind" in box.refused(*own, "--bind", "cores", "--", "w")


def test_a_world_of_another_size_starts_no_worker(box):
    use_mpi(box, "openmpi4")
    box.recorder()
    box.write("r.yaml", "launcher: mpirun\nengine_words: {mpirun: --allow-run-as-root -np 1}\ncommand: worker ${rank}")
    assert "planned for 2" in box.refused("-n", "2", "r.yaml")


def test_a_worker_of_another_mpi_is_refused(box):
    use_mpi(box, "hydra")
    built = box.call(["/usr/bin/mpicc.openmpi", ROOT / "examples/demo.c", "-o", "trainrun-demo", "-lz", "-lm"])
    assert built.returncode == 0, built.stderr
    assert "each rank would train alone" in box.refused("-n", "2", "--dir", ".", "demo")


def test_a_signal_reaches_an_execd_worker(box):
    box.write("bin/python", f"#!{sys.executable}\nimport time\nopen('ready', 'w')\ntime.sleep(300)", executable=True)
    process = box.start("vnet", "--gpus", "1", "--precision", "fp32", "--data_dir", "d", "--model_dir", "m")
    wait_until((box.path / "ready").exists, "the worker")
    process.terminate()
    process.communicate(timeout=60)
    assert process.returncode == -15


@pytest.mark.heavy
def test_a_horovod_allreduce_through_resnet50(box):
    use_peer(box, "horovod")
    done = box.ok("--dir", ROOT / "tests/blackbox/workers/horovod", "resnet50", "-n", "2", "-b", "64", timeout=180)
    assert "ranks 2 on 1 hosts, global batch 128, sum 3" in done.stdout


def test_a_stage_of_another_version_starts_no_worker(box):
    box.recorder()
    env = {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_LOCAL_RANK": 0, "OMPI_COMM_WORLD_SIZE": 1}
    assert "planned by another version of trainrun" in box.refused("--stage", "openmpi", "--", "worker", env=env)
