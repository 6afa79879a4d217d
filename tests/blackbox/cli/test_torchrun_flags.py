"""What torchrun's flags and variables mean here. test_torchrun_lines.py compares with the real one."""

import json

import pytest

from fake_machine import FakeMachine, two_sockets_eight_gpus
from support import RECORDER, open_mpi_rank, slurm_shell, slurm_task

C10D = "--rdzv-backend c10d --rdzv-endpoint n2:29400 --nnodes 2 --nproc-per-node 2"
TASK = slurm_task(SLURM_NTASKS=2, SLURM_STEP_TASKS_PER_NODE="1(x2)", SLURM_PROCID=1, SLURM_LOCALID=0)
POD = {"PET_NNODES": 2, "PET_NODE_RANK": 1, "PET_NPROC_PER_NODE": 2}


def plan_of(box, line, env=None):
    return box.plan(*line.split(), "w.py", env=env)


def run_ranks(box, line, env=None):
    box.write("w.py", RECORDER)
    box.ok(*line.split(), "w.py", env=env)
    return [record["env"] for record in box.records()]


@pytest.mark.parametrize("line, env, master", [
    (C10D, TASK, "n1"),
    (f"{C10D} --node-rank 0", {**TASK, "MASTER_ADDR": "n2"}, "n1"),
    (C10D, open_mpi_rank(1, 2, 1), "n2"),
    ("--nnodes 2 --nproc_per_node 2 --node_rank 1 --master_addr n1", open_mpi_rank(1, 2, 1), "n1"),
    ("--nnodes 2 --nproc_per_node 2 --node_rank 1 --master_addr n1", open_mpi_rank(0, 2, 2), "n1"),
    ("--nnodes 2 --nproc_per_node 2 --node_rank 1 --rdzv_endpoint [::1]:5 --rdzv_conf timeout=9", {}, "::1"),
    ("", {**POD, "PET_RDZV_BACKEND": "c10d", "PET_RDZV_ENDPOINT": "n1"}, "n1"),
    ("", {**TASK, "PET_NNODES": 2, "PET_NPROC_PER_NODE": 2, "PET_MASTER_ADDR": "fast"}, "fast"),
    ("--nnodes 2", {"PET_NPROC_PER_NODE": 2, "PET_NODE_RANK": 1, "PET_MASTER_ADDR": "n1"}, "n1"),
    ("--nproc-per-node 2 --node-rank 1", {"PET_NNODES": 2, "PET_NODE_RANK": 0, "PET_MASTER_ADDR": "n1"}, "n1"),
    ("--nnodes 2 --nproc-per-node 2 --rdzv-backend c10d --master-addr n2", TASK, "n1"),
], ids=["Slurm task", "c10d ignores the node's rank", "MPI rank", "MPI rank with flags", "MPI ranks on one machine",
        "static", "pod", "variables in a Slurm task", "flags and variables", "a flag over a variable",
        "c10d ignores the master"])
def test_a_node_that_knows_its_place_needs_no_torchrun(box, line, env, master):
    ranks = run_ranks(box, line, env)
    assert [(rank["RANK"], rank["WORLD_SIZE"], rank["MASTER_ADDR"]) for rank in ranks] == [
        ("2", "4", master), ("3", "4", master)]


@pytest.mark.parametrize("line, env", [
    ("--nnodes 1:2 --rdzv-endpoint n1", {}), (C10D, {}), (f"{C10D} --node-rank 0", {}),
    (f"{C10D} --max-restarts 1", TASK), (f"{C10D} --log-dir logs", TASK), (f"{C10D} --launcher torchrun", TASK),
    (f"{C10D} --launcher-arg=--role=x", TASK), ("--rdzv-backend etcd", {}), ("--rdzv-conf is_host=1", {}),
    (f"{C10D} --hosts a,b --node-rank 1", {}), ("--nnodes 2 --node-rank 1 --rdzv-id 5", {}),
    ("--nnodes 3 --rdzv-backend c10d", {**TASK, "SLURM_NTASKS": 3, "SLURM_STEP_TASKS_PER_NODE": "1(x3)",
                                        "SLURM_STEP_NODELIST": "n[1-3]", "SLURM_GPUS": 6, "SLURM_GPUS_ON_NODE": 2}),
    ("-r 3", {}), ("--virtual-local-rank", {}), ("--numa-binding socket", {}), ("--nproc-per-node xpu", {}),
    ("--event-log-handler console", {}), ("--signals-to-handle SIGUSR1", {}), (f"--role {'x' * 65}", {}),
    ("--standalone", {"TORCHELASTIC_HEALTH_CHECK_PORT": 8000}), ("", {"PET_VIRTUAL_LOCAL_RANK": 1}),
    ("", {"PET_NNODES": 2, "PET_RDZV_BACKEND": "c10d", "PET_RDZV_ENDPOINT": "n1"}),
])
def test_what_only_torchrun_can_do_is_handed_over(box, line, env):
    assert plan_of(box, line, env)["argv"][0] == "torchrun"


def test_a_batch_script_starts_all_nodes_of_a_rendezvous_under_one_head(box):
    plan = plan_of(box, f"{C10D} --max-restarts 1 --rdzv-id 9", slurm_shell())
    assert plan["argv"][0] == "srun" and plan["env"]["TORCHELASTIC_RUN_ID"] == "9"


def test_a_flag_for_torchrun_alone_is_refused_under_another_launcher(box):
    assert "needs the real torchrun" in box.refused("--launcher", "local", "--virtual-local-rank", "w.py")


def test_devices_that_only_torchrun_counts_leave_the_size_open(box):
    plan = plan_of(box, "--nproc-per-node xpu")
    assert "--nproc_per_node=xpu" in plan["argv"] and not {"TRAINRUN_GPUS", "TRAINRUN_WORLD_SIZE"} & set(plan["env"])
    assert "only torchrun counts" in box.refused("--nproc-per-node", "xpu", "--global-batch-size", 8, "w.py")
    assert "only torchrun can count" in box.refused("--nproc-per-node", "xpu", "torch-resnet")


def test_only_torchruns_flags_may_be_abbreviated(box):
    assert plan_of(box, "--nnode=1 --nproc 3 --master_p 99")["values"]["world_size"] == 3
    assert "ambiguous" in box.refused("--master", "x", "w.py")
    assert "unknown option '--hang'" in box.refused("--hang", 1, "w.py")


@pytest.mark.parametrize("line, env, expected", [
    ("--nproc_per_node 2", {"PET_MASTER_PORT": 12345}, {"MASTER_PORT": "12345"}),
    ("--nproc_per_node 2 --master_port 12346", {"PET_MASTER_PORT": 12345}, {"MASTER_PORT": "12346"}),
    ("--standalone", {"PET_NPROC_PER_NODE": 3}, {"WORLD_SIZE": "3"}),
    ("--standalone", POD, {"WORLD_SIZE": "1"}),
    ("--nnodes 1 --node-rank 0", POD, {"WORLD_SIZE": "2"}),
    ("-n 2", {"PET_NPROC_PER_NODE": 3, "PET_ROLE": "r", "PET_MAX_RESTARTS": 4},
     {"WORLD_SIZE": "2", "ROLE_NAME": "r", "TORCHELASTIC_MAX_RESTARTS": "4"}),
])
def test_a_variable_acts_as_its_flag_and_gives_way_to_it(box, line, env, expected):
    assert expected.items() <= plan_of(box, line, env)["env"].items()


def test_a_bad_variable_is_named(box):
    assert "PET_MAX_RESTARTS" in box.refused("w.py", env={"PET_MAX_RESTARTS": "many"})


def test_a_rank_of_torchrun_leaves_its_variables_alone(box):
    rank = {"RANK": 1, "LOCAL_RANK": 1, "WORLD_SIZE": 2, "TORCHELASTIC_RESTART_COUNT": 3, "PET_MAX_RESTARTS": 5}
    assert run_ranks(box, "--nnodes 1", rank)[0]["TORCHELASTIC_RESTART_COUNT"] == "3"


@pytest.mark.parametrize("value", ["auto", "cpu"])
def test_a_pod_without_gpus_starts_a_process_for_each_cpu(box, value):
    done = box.ok("--dry-run=json", "--sysroot", FakeMachine(box.path / "root").cpus(cores=3).allowed(range(3)), "w.py",
                  env={"PET_NPROC_PER_NODE": value})
    assert json.loads(done.stdout)["values"]["world_size"] == 3
    assert ("each of 3 CPUs" in done.stderr) == (value == "auto")


def test_one_rank_has_torchruns_variables_where_its_flags_were_used(box):
    [rank] = run_ranks(box, "--standalone --nproc_per_node 1 --role x")
    assert (rank["ROLE_NAME"], rank["ROLE_RANK"], rank["ROLE_WORLD_SIZE"]) == ("x", "0", "1")
    assert rank["TORCHELASTIC_RUN_ID"] and "TORCHELASTIC_RUN_ID" not in run_ranks(box, "-n 1")[0]


@pytest.mark.parametrize("flags, env, tags", [
    ("--role n1:", {}, ["[n1:0]:", "[n1:1]:"]), ("--rdzv-backend c10d", {}, ["[default0]:", "[default1]:"]),
    ("", {}, ["[0] ", "[1] "]), ("", {"TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE": "$role_name/${rank} "},
                                 ["default/0 ", "default/1 "]),
])
def test_tee_tags_lines_as_a_script_around_it_expects(box, flags, env, tags):
    done = box.ok(*flags.split(), "--tee", 3, "--nproc-per-node", 2, "--no-python", "echo", "x", env=env)
    assert sorted(done.stdout.splitlines()) == [f"{tag}x" for tag in tags]


@pytest.mark.parametrize("mode, bind", [("node", "numa"), ("exclusive", "cores")])
def test_numa_binding_is_bind(box, mode, bind):
    start = f"--sysroot {two_sockets_eight_gpus(box.path / 'root')} --nproc-per-node 8"
    ranks = plan_of(box, f"{start} --numa-binding={mode}")["ranks"]
    assert ranks == plan_of(box, f"{start} --bind {bind}")["ranks"] != plan_of(box, start)["ranks"]


@pytest.mark.parametrize("flags, env", [("--shutdown-timeout 7", {}), ("", {"TORCH_ELASTIC_SHUTDOWN_TIMEOUT": 7})])
def test_the_shutdown_timeout_is_the_grace(box, flags, env):
    assert plan_of(box, f"--nproc-per-node 2 {flags}", env)["supervision"]["values"]["grace"] == 7


@pytest.mark.parametrize("words, env, argv", [
    ("--nproc-per-node 1 train", {}, ["python3", "train"]), ("--nproc-per-node 1 ./train", {}, ["python3", "./train"]),
    ("--nproc-per-node 1 -- train", {}, ["python3", "train"]), ("--run-path --no-python /x", {}, ["python3", "/x"]),
    ("--nproc-per-node 1 /bin/true", {}, ["/bin/true"]), ("w.py", {"PYTHON_EXEC": "py"}, ["py", "w.py"]),
    ("--python own w.py", {"PYTHON_EXEC": "py"}, ["own", "w.py"]), ("a.b", {"PET_MODULE": 1}, ["python3", "-m", "a.b"]),
    ("-- python3 w.py", {"PYTHON_EXEC": "py"}, ["python3", "w.py"]), ("--no-python w", {"PYTHON_EXEC": "py"}, ["w"]),
])
def test_the_script_is_run_as_torchrun_would(box, words, env, argv):
    box.write("train", "")
    assert box.plan(*words.split(), env=env)["argv"] == argv


@pytest.mark.parametrize("name", ["PET_MAX_RESTARTS", "PET_TEE", "PET_LOG_DIR"])
def test_a_variable_that_needs_a_parent_does_not_stop_a_recipe_that_has_none(box, name):
    box.write("r.yaml", "launcher: none\ncommand: echo ran")
    done = box.ok("-n", 2, "r.yaml", env={name: 1})
    assert done.stdout == "ran\n" and f"{name} has no effect" in done.stderr


@pytest.mark.parametrize("line, env", [
    ("--nnodes 2 --master-addr n1", {}), ("--nnodes 2 --rdzv-endpoint n1:5", {}), ("-N 2 --rdzv-endpoint n1:5", {}),
    ("", {"PET_NNODES": 2, "PET_RDZV_ENDPOINT": "n1:5"}),
])
def test_node_0_needs_no_rank(box, line, env):
    plan = plan_of(box, line, env)
    assert (plan["launcher"], plan["env"]["GROUP_RANK"], plan["env"]["MASTER_ADDR"]) == ("local", "0", "n1")


@pytest.mark.parametrize("line, env", [
    ("--nnodes 2", slurm_shell(PET_NODE_RANK=0, TORCHELASTIC_HEALTH_CHECK_PORT=1)),
    ("--hosts a:4,b:4", {"PET_NODE_RANK": 0, "PET_NPROC_PER_NODE": "auto"}),
])
def test_variables_never_take_a_whole_job_from_its_engine(box, line, env):
    plan = plan_of(box, line, env)
    assert plan["launcher"] in ("srun", "mpirun") and plan["values"]["world_size"] == 8


def test_unequal_nodes_are_named_on_each(box):
    ranks = [rank for node in ("0 --nproc_per_node 3", "1") for rank in run_ranks(
        box, f"--hosts localhost:3,b:1 --master-port 0 --devices cpu --node-rank {node}")]
    assert [(rank["RANK"], rank["WORLD_SIZE"], rank["LOCAL_WORLD_SIZE"], rank["MASTER_ADDR"]) for rank in ranks] == [
        (str(rank), "4", size, "localhost") for rank, size in enumerate("3331")]
    assert "node 0 has 3 slots" in box.refused("--hosts", "a:3,b:1", "--node-rank", 0, "--nproc_per_node", 1, "w.py")
    assert "the job has 2" in box.refused("--hosts", "a:3,b:1", "--node-rank", 2, "w.py")
    assert "the job has 2" in box.refused("--hosts", "a:3,b:1", "--nnodes", "1:2", "--node-rank", 99999, "w.py")
