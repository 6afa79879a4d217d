"""Both dry runs show how the ranks will be supervised."""

import re

import pytest

from support import slurm_shell

OPTIONS = ["-n", 2, "--hang-timeout", 5, "--grace", 1, "--tag-output"]


@pytest.mark.parametrize("env", [{}, slurm_shell()], ids=["local", "srun"])
def test_values_and_origins(box, env):
    shown = box.plan(*OPTIONS, "--", "w", env=env)["supervision"]
    expected = {"hang_timeout": (5, "--hang-timeout"), "grace": (1, "--grace"), "tag_output": (True, "--tag-output"),
                "max_restarts": (0, "the default"), "log_dir": (None, "not given")}
    assert {name: (shown["values"][name], shown["origins"][name]) for name in expected} == expected
    script = box.ok("--dry-run", *OPTIONS, "--", "w", env=env).stdout
    lines = re.findall(r"^#   (\w+) = (\S+) +(.*)", script.partition("# supervision\n")[2], re.M)
    assert {("hang_timeout", "5.0", "--hang-timeout"), ("grace", "1.0", "--grace"),
            ("tag_output", "True", "--tag-output"), ("max_restarts", "0", "the default")} <= set(lines)


def test_tee_is_the_origin_of_the_tags(box):
    assert box.plan("--tee", 3, "--", "w")["supervision"]["origins"]["tag_output"] == "--tee"


@pytest.mark.parametrize("words", [[], ["-n", 2, "--mpi"], ["--launcher", "torchrun", "--max-restarts", 1]])
def test_nothing_is_shown_where_trainrun_is_not_the_parent(box, words):
    assert box.plan(*words, "--", "w")["supervision"] is None
    assert "# supervision" not in box.ok("--dry-run", *words, "--", "w").stdout
