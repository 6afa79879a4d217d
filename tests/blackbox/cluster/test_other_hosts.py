"""Ranks land on the hosts that they were planned for, under the mpiruns that have ideas of their own."""

import pytest

from supervised import read_until
from support import MPI_FLAVORS, TRAINRUN, use_mpi

pytestmark = pytest.mark.heavy
SUM = """#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void)
{
    int rank, sum;
    char host[64];
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    gethostname(host, sizeof host);
    printf("%d %s %s %d\\n", rank, getenv("RANK"), host, sum);
    return MPI_Finalize();
}
"""


@pytest.mark.parametrize("hosts, nodes", [("node1:1,node2:1", "12"), ("node1:3,node2:1", "1112")])
def test_intel_mpi_forms_one_world_where_it_was_planned(cluster, hosts, nodes):
    box = cluster.box
    assert box.call([*use_mpi(box, "intel"), box.write("sum.c", SUM), "-o", "sum"]).returncode == 0
    lines = cluster.ok(TRAINRUN, "--mpi", "--hosts", hosts, "./sum").splitlines()
    assert sorted(lines) == [f"{rank} {rank} node{node} {sum(range(len(nodes)))}" for rank, node in enumerate(nodes)]


def test_intel_mpi_leaves_the_cpus_to_us(cluster):
    box = cluster.box
    use_mpi(box, "intel")
    box.recorder()
    found = []
    for words, env in ([], {}), (["--bind", "cores"], {}), (["--bind", "cores"], {"I_MPI_PIN": 1}):
        done = cluster.call(TRAINRUN, "--hosts", "node1:2", *words, "--", "worker", env=env)
        first, second = (set(record["cpus"]) for record in box.records())
        found.append((first == second, "has bound each rank already" in done.stderr))
    assert found == [(True, False), (False, False), (False, True)]


def test_a_job_restarts_under_intel_mpi(cluster):
    use_mpi(cluster.box, "intel")
    script = '[ $TRAINRUN_RESTART_COUNT = 1 ] && exec echo $RANK; [ $RANK = 1 ] && exit 3; exec sleep 200'
    output = cluster.ok(TRAINRUN, "--hosts", "node1:1,node2:1", "--max-restarts", "1", "--", "sh", "-c", script)
    assert sorted(output.split()) == ["0", "1"]


@pytest.mark.parametrize("flavor", MPI_FLAVORS)
def test_the_master_is_rank_0s_host_when_trainrun_runs_on_the_second(cluster, flavor):
    use_mpi(cluster.box, flavor)
    cluster.box.recorder()
    cluster.ok(TRAINRUN, "--hosts", "node1:2,node2:1", "--forward", "RECORDS", "--", "worker", host="node2")
    records = cluster.box.records()
    assert [record["env"]["MASTER_ADDR"] for record in records] == [records[0]["host"]] * 3
    assert sorted(record["host"] for record in records) == ["node1", "node1", "node2"]


@pytest.mark.parametrize("flavor", [*MPI_FLAVORS, "intel"])
def test_a_host_file_names_the_user_to_log_in_as(cluster, flavor):
    use_mpi(cluster.box, flavor)
    command = [TRAINRUN, "-q", "--hostfile", "hosts", "--", "sh", "-c", "echo $RANK $(hostname) $MASTER_ADDR"]
    cluster.box.write("hosts", "root@node1 slots=1\nroot@node2 slots=1\n")
    assert sorted(cluster.ok(*command).splitlines()) == ["0 node1 node1", "1 node2 node1"]
    cluster.box.write("hosts", "absent@node1 slots=1\n")
    process = cluster.box.spawn([cluster.enter, "login", *command])
    read_until(process.stderr.fileno(), "absent@node1")
