"""What a recipe can say, and what it is told when it says it wrongly."""

import json
import signal

import pytest

from support import wait_until


def planned(box, text, *words, before=(), **options):
    box.write("r.yaml", text)
    return box.plan(*before, "r.yaml", *words, **options)


def test_a_scalar_keeps_its_text_and_the_field_decides_the_type(box):
    plan = planned(box, """
options: {run: 0123, time: 12:30:00, span: 2:4, mixed: no, lr: 1e-4, eps: {type: float, default: 1e-5, keep_text: yes}}
python: 3.10
command: ${python} ${run} ${time} ${span} ${mixed} ${scaled_lr} ${eps}
env: {A: 010, B: 1.50, C: off}
""")
    assert plan["argv"] == ["3.10", "0123", "12:30:00", "2:4", "no", "0.0001", "1e-5"]
    assert [plan["env"][name] for name in "ABC"] == ["010", "1.50", "off"]
    assert (plan["values"]["lr"], plan["values"]["eps"], plan["values"]["run"]) == (1e-4, 1e-5, "0123")


def test_json_keeps_large_whole_numbers(box):
    box.write("r.json", '{"command": "w ${seed}", "set": {"seed": 9007199254740993}}')
    plan = box.plan("r.json")
    assert (plan["argv"][1], plan["values"]["seed"]) == ("9007199254740993", 9007199254740993)


def test_a_users_text_is_never_evaluated(box):
    plan = planned(box, "options: {name: x}\ncommand: w ${name} ${env.E} ${rest}", "--name", "${1/0} a", "${name}",
                   env={"E": "${gpus}"})
    assert plan["argv"] == ["w", "${1/0} a", "${gpus}", "${name}"]


def test_extends_merges_and_the_scripts_stay_beside_their_recipe(box):
    box.write("model/base.yaml", """
options: {depth: {type: int, default: 18}, batch_size: 8}
let: {name: "'base'"}
command: ${dir}/w ${name} ${depth} ${batch_size}
env: {A: 1, B: 1}
""")
    box.write("runs/deep.yaml", """
extends: ../model/base.yaml
options: {batch_size: 16}
set: {depth: 50}
let: {name: "'deep'"}
env: {B: 2}
""")
    plan = box.plan("runs/deep.yaml")
    assert plan["argv"] == ["runs/../model/w", "deep", "50", "16"]
    assert (plan["env"]["A"], plan["env"]["B"]) == ("1", "2")
    assert box.plan("--dir", "/x", "runs/deep.yaml", "--depth", "1")["argv"] == ["/x/w", "deep", "1", "16"]


def test_each_source_beats_the_weaker_ones(box):
    text = "options: {epochs: {default: 1, env: E}}\npresets: {p: {epochs: 2}}\ncommand: w ${epochs}\n"
    sources = [
        planned(box, text),
        planned(box, text, before=["--preset", "p"]),
        planned(box, text, before=["--preset", "p"], env={"E": 3}),
        planned(box, text + "set: {epochs: 4}", env={"E": 3}),
        planned(box, text + "set: {epochs: 4}", before=["--epochs", "5"]),
        planned(box, text, "--epochs", "6", before=["--epochs", "5"]),
    ]
    assert [plan["values"]["epochs"] for plan in sources] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("inherited, expected", [
    ({}, dict(SET="r", SOFT="r", FRONT="/r", BACK="/r")),
    (dict.fromkeys(["SET", "SOFT", "FRONT", "BACK"], "/u"), dict(SET="r", SOFT="/u", FRONT="/r:/u", BACK="/u:/r")),
    (dict(FRONT="", BACK=""), dict(FRONT="/r", BACK="/r")),
])
def test_variables_are_set_defaulted_or_extended(box, inherited, expected):
    box.recorder()
    box.write("r.yaml", "command: worker\nenv: {SET: r, SOFT: {default: r}, FRONT: {prepend: /r}, BACK: {append: /r},"
                        " NEVER: {value: r, if: false}, MINE: r}")
    box.ok("--env", "MINE=given", "r.yaml", env=inherited)
    env = box.records()[0]["env"]
    assert {name: env[name] for name in expected} == expected
    assert "NEVER" not in env and env["MINE"] == "given"


@pytest.mark.parametrize("launcher", ["local", "mpirun"])
def test_ranks_get_their_own_words_and_variables(box, launcher):
    box.recorder()
    box.write("r.yaml", """
command: worker --local_rank=${local_rank} ${rank}% tcp://${master_addr}:${master_port} ${seed}
env: {OUT: "out-${rank}"}
let: {double: 2 * local_rank}
per_rank: {before: "env WRAPPED=${double}", env: {NIC: "nic${double}"}}
""")
    box.ok("-n", "2", "--seed", "random", "--launcher", launcher, "r.yaml")
    records = box.records()
    seed, port = records[0]["env"]["TRAINRUN_SEED"], records[0]["env"]["MASTER_PORT"]
    assert seed.isdigit() and port.isdigit()
    assert [record["argv"][1:] for record in records] == [
        [f"--local_rank={rank}", f"{rank}%", f"tcp://127.0.0.1:{port}", seed] for rank in (0, 1)]
    assert [[record["env"][name] for name in ("OUT", "WRAPPED", "NIC")] for record in records] == [
        ["out-0", "0", "nic0"], ["out-1", "2", "nic2"]]


PREPARES = """
cwd: ${dir}
clears: out
folders: out/empty
files:
  - {path: out/it's.txt, text: "100% ${gpus}\\n"}
  - {path: out/c.json, json: {n: "${gpus}", rate: 0.30000000000000004, on: true, s: '7', seed: "${seed}"}}
steps:
  - for: word in ['a', 'b']
    run: sh -c 'echo "$0" >>steps' ${word}
  - {run: cat steps, output: out/saved}
command: worker
"""


@pytest.mark.parametrize("through_sh", [False, True])
def test_preparation_happens_once_and_deletes_nothing(box, through_sh):
    box.recorder()
    box.write("model/r.yaml", PREPARES)
    box.write("model/out/precious", "old")
    words = ("-n", "2", "--seed", "random", "model/r.yaml")
    done = box.call(["sh"], input=box.ok("--dry-run", *words).stdout) if through_sh else box.ok(*words)
    model, records = box.path / "model", box.records()
    assert (done.returncode, done.stdout) == (0, "a\nb\n")
    assert [record["cwd"] for record in records] == [str(model)] * 2
    assert [path.read_text() for path in model.glob("out.old-*/precious")] == ["old"]
    assert sorted(path.name for path in (model / "out").iterdir()) == ["c.json", "empty", "it's.txt", "saved"]
    assert (model / "out/it's.txt").read_text() == "100% 2\n"
    assert json.loads((model / "out/c.json").read_text()) == dict(
        n=2, rate=0.30000000000000004, on=True, s="7", seed=int(records[0]["env"]["TRAINRUN_SEED"]))


def test_a_failed_step_stops_the_launch_with_its_status(box):
    box.recorder()
    box.write("r.yaml", "steps: [\"sh -c 'exit 9'\", touch later]\ncommand: worker")
    assert "step 1 of 2 failed with status 9" in box.refused("r.yaml", status=9)
    assert not (box.path / "later").exists()


def test_a_stop_during_a_step_reaches_it_and_starts_no_worker(box):
    box.recorder()
    box.write("r.yaml", "steps: sh -c 'touch begun; exec sleep 300'\ncommand: worker")
    process = box.start("r.yaml")
    wait_until((box.path / "begun").exists, "the step")
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)  # returns only once the step has closed our pipes
    assert (process.returncode, box.records()) == (143, [])


@pytest.mark.parametrize("text, message", [
    ("comand: w", "r.yaml:1:1: error: unknown key 'comand' in the recipe\n    1 | comand: w\n      | ^\n"
                  "help: did you mean 'command'?\n"),
    ("command: w ${batchsize}", "r.yaml:1:14: error: unknown name 'batchsize'"),
    ("command: [w, {if: false, then: '${nope}'}]", "unknown name 'nope'"),
    ("command: w ${HOME}", "write env.HOME"),
    ("command: w $HOME", "write ${env.HOME}"),
    ("command: w > log", "no shell"),
    ("command: w {{out}}", "write ${out}"),
    ("command: w {out}", "write ${out}"),
    ("command: w --out=$(out)", "write ${out}"),
    ("command: w %(out)s", "write ${out}"),
    ("command: w ~/data", "write ${env.HOME}"),
    ("command: w\noptions: {data: ~/data}", "${env.HOME}"),
    ("command: w\noptions: {data: $HOME/data}", "${env.HOME}"),
    ("command: |\n  echo preparing\n  w", "a second command"),
    ("command: torchrun t.py\nset: {gpus: 2}", "would start a job of its own"),
    ("command: python -m torch.distributed.run t.py\nset: {gpus: 2}", "would start a job of its own"),
    ("script: t.py", "go in 'command'"),
    ("command: w\nbatch_size: 8", "indented under 'options'"),
    ("options:\n  command: w", "move it to the left margin"),
    ("command: w\noptions: [a]", "without '- '"),
    ("command: w ${options.a}", "by its name alone"),
    ("command: w ${ot}\noptions: {out: x}", "did you mean 'out'?"),
    ("command: w ${'--amp' if False else None}", "{if: CONDITION, then: WORDS}"),
    ("command: w ${lenn(1)}", "did you mean 'len()'?"),
    ("command: w ${1 +}", "expected a value"),
    ("command: w 'open", "not closed"),
    ("command: w ${seed}", "'seed' has no value"),
    ("command: [w, ${gpus}]", "quotes"),
    ("command:\n  - w --note a: b", "put quotes around it"),
    ("command: [w, {then: x}]", "'then' needs an 'if'"),
    ("command: [w, {if: '${gpus} > 1', then: x}]", "without ${}"),
    ("command: w\nlet: {a: b, b: a}\nenv: {X: '${a}'}", "'a' depends on itself"),
    ("command: w\noptions: {gpus: '${world_size}'}", "depends on itself"),
    ("command: w\nlet: {gpus: 1}", "an option or a setting already"),
    ("command: w\nlet: {where: /data}", "text needs quotes of its own"),
    ("command: w\nset: {gpu: 2}", "did you mean 'gpus'?"),
    ("command: w\nset: {gpus: 0}", "r.yaml:2:13: error: gpus must be at least 1"),
    ("command: w\nset: {epochs: 2}", "does not take 'epochs'"),
    ("command: w\noptions: {n: {type: integer}}", "not one of text, path, int"),
    ("command: w\noptions: {n: {type: int, default: x}}", "'x' is not a whole number"),
    ("command: w\noptions: {n: {required: true}}", "needs --n"),
    ("command: w\noptions: {a: {flags: -x}, b: {flags: -x}}", "belongs to both"),
    ("command: w\noptions: {precision: {choices: [fp8]}}", "'fp8' is not one of"),
    ("command: w\nlauncher: mpi", "did you mean 'mpirun'?"),
    ("command: w\nenv: {PATH: '/opt:$PATH'}", "{prepend: FOLDER}"),
    ("command: w\nenv: {A: }", "write ''"),
    ("command: w\nclears: .", "the job runs inside that folder"),
    ("command: w\nclears: ''", "the job runs inside that folder"),
    ("command: w\nsteps: s ${rank}", "only a rank knows"),
    ("command: w ${rank + 1}", "under 'per_rank'"),
    ("command: w\nversion: 2", "version 1 only"),
    ("extends: r.yaml", "extends itself"),
    ("extends: resnet5", "did you mean 'resnet50'?"),
    ("description: nothing", "has no 'command'"),
    ("command: w\nrefuse: {if: gpus == 1, message: \"no\\nfix\"}", "error: r: no\nhelp: fix\n"),
])
def test_a_mistake_is_named(box, text, message):
    box.recorder("bin/w")
    box.write("r.yaml", text)
    assert message in box.refused("r.yaml")


def test_words_are_never_dropped(box):
    box.write("r.yaml", "command: w")
    assert "has no option '--x'" in box.refused("r.yaml", "--x")
    box.write("r.yaml", "command: w\nunknown: forward")
    assert "would be lost" in box.refused("r.yaml", "--x")


def test_a_recipes_own_name_hides_one_of_trainruns(box):
    assert planned(box, "options: {rank: 16}\ncommand: w ${rank}")["argv"] == ["w", "16"]


def test_braces_and_percent_signs_that_are_no_mistake_pass(box):
    assert planned(box, "command: w ckpt-{epoch} {} 50% a~/b '{{x}}'")["argv"][1:] == [
        "ckpt-{epoch}", "{}", "50%", "a~/b", "{{x}}"]


def test_a_value_that_nothing_reads_or_that_is_misplaced_is_pointed_out(box):
    box.write("r.yaml", "options: {amp: false, batch_size: 8, lr: 1}\ncommand: w ${scaled_lr} ${rest}")
    notes = box.ok("--dry-run", "-b", "4", "--lr", "2", "r.yaml", "--amp", "-n", "4").stderr.splitlines()
    assert [note.split()[2] for note in notes] == ["-n", "-b", "--amp"]
    assert "--dir has no effect" in box.ok("--dry-run", "--dir", "model", "t.py").stderr


def test_given_variables_beat_trainruns_defaults(box):
    box.write("r.yaml", "command: w\nenv: {TORCH_NCCL_ASYNC_ERROR_HANDLING: 0}")
    plan = box.plan("-n", "2", "--env", "MASTER_ADDR=127.0.0.9", "r.yaml")
    env = {**plan["env"], **plan["ranks"][1]["env"]}
    assert (env["TORCH_NCCL_ASYNC_ERROR_HANDLING"], env["MASTER_ADDR"]) == ("0", "127.0.0.9")
