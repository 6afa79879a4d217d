"""Masks and binding on fake machines, and binding on real CPUs."""

import os

import pytest

from fake_machine import FakeMachine, two_sockets_eight_gpus
from support import MPI_FLAVORS, use_mpi

CPUS = sorted(os.sched_getaffinity(0))


@pytest.mark.parametrize("mask, ranks", [("GPU-aaaa1111,GPU-bbbb2222", 2), ("MIG-cccc3333", 1), ("5,2,7", 3)])
def test_auto_counts_the_mask_and_leaves_it_alone(box, mask, ranks):
    box.recorder()
    box.ok("--sysroot", FakeMachine(box.path / "root"), "--gpus", "auto", "--", "worker",
           env={"CUDA_VISIBLE_DEVICES": mask})
    assert [record["env"]["CUDA_VISIBLE_DEVICES"] for record in box.records()] == [mask] * ranks


def test_a_mask_with_gaps_is_never_widened_or_reordered(box):
    options = dict(env={"CUDA_VISIBLE_DEVICES": "5,2,7"})
    root = ("--sysroot", two_sockets_eight_gpus(box.path / "root"))
    assert "CUDA_VISIBLE_DEVICES" not in box.plan(*root, "--gpus", "2", "--", "w", **options)["env"]
    assert "3 NVIDIA devices can be used under CUDA_VISIBLE_DEVICES=5,2,7" in box.refused(
        *root, "--gpus", "4", "--", "w", **options)
    plan = box.plan(*root, "--devices", "0,1", "--", "w", **options)
    assert (plan["env"]["CUDA_VISIBLE_DEVICES"], plan["values"]["gpus"]) == ("5,2", 2)
    given = box.plan(*root, "--env", "CUDA_VISIBLE_DEVICES=3,5", "--devices", "1", "--", "w")
    assert given["env"]["CUDA_VISIBLE_DEVICES"] == "5"
    assert "3" in box.refused(*root, "--devices", "3", "--", "w", **options)
    assert "with --devices 0,1" in box.refused(*root, "--devices", "0,1", "-n", "3", "--", "w", **options)


@pytest.mark.parametrize("vendor, name, variable", [
    ("nvidia", "NVIDIA", "CUDA_VISIBLE_DEVICES"), ("amd", "AMD", "ROCR_VISIBLE_DEVICES"),
    ("gaudi", "Gaudi", "HABANA_VISIBLE_MODULES"),
])
def test_only_the_vendors_own_mask_is_set(box, vendor, name, variable):
    root = ("--sysroot", two_sockets_eight_gpus(box.path / "root", vendor))
    plan = box.plan(*root, "--devices", "4,5", "--", "w")
    assert (plan["vendor"], {k: v for k, v in plan["env"].items() if "VISIBLE" in k}) == (name, {variable: "4,5"})
    assert box.plan(*root, "--gpus", "auto", "--", "w")["values"]["gpus"] == 8


def test_masks_that_leave_nothing_are_explained(box):
    stacked = box.refused("--sysroot", FakeMachine(box.path / "amd").amd(4), "--", "w",
                          env={"ROCR_VISIBLE_DEVICES": 2, "CUDA_VISIBLE_DEVICES": 2})
    assert "ROCR_VISIBLE_DEVICES" in stacked and "CUDA_VISIBLE_DEVICES" in stacked
    renumbered = box.refused("--sysroot", FakeMachine(box.path / "two").nvidia(2), "--", "w",
                             env={"CUDA_VISIBLE_DEVICES": "6,7"})
    assert "6,7" in renumbered and "0,1" in renumbered


def test_forbidden_devices_are_not_counted_and_the_rest_go_by_pci_address(box):
    machine = FakeMachine(box.path / "root").cpus(2, 2).allowed(range(4)).nvidia(4, forbidden=(0, 3))
    plan = box.plan("--sysroot", machine, "--gpus", "auto", "--bind", "numa", "--", "w")
    assert [rank["cpus"] for rank in plan["ranks"]] == [[0, 1], [2, 3]]


def test_each_rank_sits_near_its_gpu(box):
    root = ("--sysroot", two_sockets_eight_gpus(box.path / "root"), "-n", "8")
    near = [[*range(8), *range(16, 24)], [*range(8, 16), *range(24, 32)]]
    ranks = box.plan(*root, "--bind", "numa", "--", "w")["ranks"]
    assert [(rank["cpus"], rank["memory_node"]) for rank in ranks] == [(near[r // 4], r // 4) for r in range(8)]
    ranks = box.plan(*root, "--bind", "cores", "--", "w")["ranks"]
    assert [rank["cpus"] for rank in ranks] == [[2 * r, 2 * r + 1, 2 * r + 16, 2 * r + 17] for r in range(8)]
    assert [rank["cpus"] for rank in box.plan(*root, "--", "w")["ranks"]] == [None] * 8


def test_a_binding_outside_the_allowed_cpus_warns_and_goes_on(box):
    box.recorder()
    machine = FakeMachine(box.path / "root").nodes(CPUS, range(CPUS[-1] + 32, CPUS[-1] + 64)).nvidia(1, numa_nodes=[1])
    assert "warning" in box.ok("--sysroot", machine, "--bind", "numa", "--", "worker").stderr
    assert box.records()[0]["cpus"] == CPUS


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("launcher", ["local", *MPI_FLAVORS])
def test_ranks_are_bound_on_real_cpus(box, launcher):
    box.recorder()
    if launcher != "local":
        use_mpi(box, launcher)
    box.ok("-n", "2", "--devices", "cpu", "--bind", "cores", *([] if launcher == "local" else ["--mpi"]), "--",
           "worker")
    first, second = (set(record["cpus"]) for record in box.records())
    assert first and second and not first & second


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_a_refused_memory_policy_keeps_the_cpus_and_warns_once(box):
    box.recorder()
    # The kernel refuses the policy, since this machine has no such nodes.
    machine = FakeMachine(box.path / "root").nodes(*[[]] * 60, CPUS[:1], CPUS[1:2]).nvidia(2, numa_nodes=[60, 61])
    done = box.ok("--sysroot", machine, "-n", "2", "--bind", "numa", "--", "worker")
    assert [record["cpus"] for record in box.records()] == [CPUS[:1], CPUS[1:2]]
    assert done.stderr.count("warning") == 1 and "memory" in done.stderr
