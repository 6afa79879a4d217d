"""Public projects' torchrun lines, with only the first word changed, beside the real torchrun."""

import json
import re
import shlex
from pathlib import Path

import pytest

from fake_machine import two_sockets_eight_gpus
from support import PEERS, RECORDER, TRAINRUN, use_mpi, use_peer
from testbed import LONG

LINES = [json.loads(text) for text in Path(__file__).with_name("torchrun-lines.jsonl").read_text().splitlines()]
TORCHRUN = PEERS / "torch/bin/torchrun"
RANK_VARIABLES = ["RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE", "ROLE_RANK",
                  "ROLE_WORLD_SIZE", "ROLE_NAME", "TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_MAX_RESTARTS",
                  "TORCH_NCCL_ASYNC_ERROR_HANDLING"]


def source_of(line):
    return line["source"].split()[0]


def value_of(line, flag):
    found = re.search(rf"--{flag}[= ](\S+)", " ".join(line["args"]).replace("_", "-"))
    return found and found[1]


def runs_on_cpus(line):
    """--use_env is a flag of torch.distributed.launch alone."""
    needs_cuda = value_of(line, "nproc-per-node") == "gpu" or value_of(line, "numa-binding")
    return not needs_cuda and "--use_env" not in line["args"]


@pytest.mark.parametrize("line", LINES, ids=source_of)
def test_a_line_is_planned_as_it_wants(box, line):
    plan = box.plan("--sysroot", two_sockets_eight_gpus(box.path / "root"), *line["args"], env=line["env"])
    assert plan["values"]["world_size"] == line["world_size"]
    assert (plan["launcher"] != "torchrun") == (line["want"] == "native")


def run_line(cluster, line, launcher):
    """The words and variables of each rank."""
    box, nodes = cluster.box, int(value_of(line, "nnodes") or 1)
    words = [str(launcher), *(word.replace("/opt/x", str(box.path)) for word in line["args"])]
    env = {name: value for name, value in line["env"].items() if not name.startswith("SLURM_")}
    # The lines meet on node1, which may still be finishing the last job.
    request = [f"--nodes={nodes}", f"--nodelist=node[1-{nodes}]",
               "--ntasks-per-node=1", "--gpus-per-node=4", "--cpus-per-task=8"]
    if line["where"] == "srun-task-per-node":
        cluster.ok("srun", *request, *words, env=env)
    elif "SLURM_JOB_ID" in line["env"]:
        cluster.ok("sbatch", "--wait", *request, "--wrap", shlex.join(words), env=env)
    else:
        started = [box.spawn([cluster.enter, f"node{node + 1}",
                              *(word.replace("--node_rank=1", f"--node_rank={node}") for word in words)], env=env)
                   for node in range(nodes)]
        errors = [process.communicate(timeout=LONG)[1] for process in started]
        assert [process.returncode for process in started] == [0] * nodes, errors
    names = [*RANK_VARIABLES, *(["TORCHELASTIC_RUN_ID"] if value_of(line, "rdzv-id") else []),
             *(["MASTER_PORT"] if value_of(line, "master-port") else []),
             *(["MASTER_ADDR"] if value_of(line, "master-addr") else [])]
    return [(record["argv"], {name: record["env"].get(name) for name in names}) for record in box.records()]


def without_torchrun(box):
    box.write("bin/torchrun", "#!/bin/sh\necho the real torchrun was needed >&2\nexit 1\n", executable=True)


@pytest.mark.heavy
@pytest.mark.parametrize("line", LINES, ids=source_of)
def test_a_line_gives_its_workers_what_torchrun_gives_them(cluster, line):
    box = cluster.box
    use_peer(box, "torch")
    box.write("worker.py", RECORDER)
    box.write("pkg/train.py", RECORDER)
    if line["want"] == "native":
        without_torchrun(box)
    ours = run_line(cluster, line, TRAINRUN)
    assert [int(variables["RANK"]) for _, variables in ours] == list(range(line["world_size"]))
    assert not runs_on_cpus(line) or ours == run_line(cluster, line, TORCHRUN)


SUM = """import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.ones(1)
dist.all_reduce(total)
os.write(1, f"sum {total.item():.0f}\\n".encode())
dist.destroy_process_group()
"""


@pytest.mark.heavy
@pytest.mark.parametrize("starter, flags", [
    ("srun -N2", "--node_rank 0 --rdzv_backend c10d --rdzv_endpoint node2:29400"),
    ("mpirun --allow-run-as-root -H node1,node2 -x PATH", "--node_rank $OMPI_COMM_WORLD_RANK --master_addr node1"),
], ids=["c10d under srun", "mpirun"])
def test_a_line_on_each_node_forms_one_world_without_torchrun(cluster, starter, flags):
    use_mpi(cluster.box, "openmpi4")
    use_peer(cluster.box, "torch")
    without_torchrun(cluster.box)
    cluster.box.write("sum.py", SUM)
    line = f"{TRAINRUN} --nnodes 2 --nproc_per_node 2 {flags} sum.py"
    assert cluster.ok(*starter.split(), "sh", "-c", line).count("sum 4") == 4


PARSER = """import json
from torch.distributed.run import get_args_parser
print(json.dumps([dict(flags=action.option_strings, name=action.dest, is_switch=action.nargs == 0,
                       choices=list(action.choices or []), has_variable="env" in type(action).__name__)
                  for action in get_args_parser()._actions if action.option_strings and action.dest != "help"]))
"""
VALUES = {"nnodes": "1", "node_rank": "0", "local_ranks_filter": "0", "rdzv_conf": "is_host=1", "rdzv_backend": "etcd",
          "nproc_per_node": "3", "redirects": "3", "tee": "3", "master_port": "4321"}
# Without a rendezvous or a polling agent, and with a command to run, these change nothing under torchrun either.
NO_EFFECT = {"monitor_interval", "start_method", "node_rank", "rdzv_endpoint", "nnodes"}


@pytest.mark.heavy
def test_every_flag_of_the_installed_torchrun_is_taken_or_handed_over(box):
    actions = json.loads(box.call([PEERS / "torch/bin/python", "-c", PARSER]).stdout)
    everyones = [flag for action in actions for flag in action["flags"]]

    def plan(*words, **env):
        found = box.plan("--use_env", "--nproc-per-node=2", *words, "w.py", env=env)
        return {"supervision": found["supervision"] and found["supervision"]["values"],
                **{key: found[key] for key in ("argv", "env", "unset", "ranks", "launcher")}}

    assert len(actions) >= 25
    for action in actions:
        name = action["name"]
        for value in ["1"] if action["is_switch"] else action["choices"] or [VALUES.get(name, "7")]:
            given = [] if action["is_switch"] else [value]
            expected = plan(action["flags"][0], *given)
            assert expected != plan() or name in NO_EFFECT | {"standalone", "run_path"}, name
            others = [flag for flag in everyones if flag not in action["flags"]] + ["--help"]
            for flag in action["flags"]:
                starts = [flag[:end] for end in range(3, len(flag))]
                shortest = [start for start in starts if not any(other.startswith(start) for other in others)][:1]
                assert all(plan(word, *given) == expected for word in [flag, *shortest]), flag
            if action["has_variable"] and name != "nproc_per_node":
                by_variable = plan(**{f"PET_{name.upper()}": value})
                assert by_variable["launcher"] == expected["launcher"], name
                assert expected["launcher"] == "torchrun" or by_variable["ranks"] == expected["ranks"], name
