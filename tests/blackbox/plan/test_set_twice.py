"""A setting that the forwarded words set again, in whatever form the recipe passes it."""

import pytest


def recipe(box, command, more=""):
    box.recorder()
    box.write("r.yaml", f"{more}\ncommand:\n  - worker ${{rest}}\n  - {command}\n")


@pytest.mark.parametrize("command, options, words", [
    ("--bs ${batch_size}", "-n 2 --global-batch-size 32", "--bs 4"),
    ("--per_device_bs=${batch_size}", "-b 8", "--per-device-bs 4"),
    ("--bs ${batch_size}", "-b 8", "--bs=4"),
    ("-s${batch_size}", "-b 8", "-s 4"),
    ("data.bs=${batch_size}", "-b 8", "++data.bs=4"),
    ("--hparams=depth=2,bs=${batch_size}", "-b 8", "--hparams=bs=4"),
    ("SOLVER.BASE_LR ${scaled_lr}", "--lr 0.1", "SOLVER.BASE_LR 0.2"),
    ("--train-bs ${batch_size} --eval-bs ${batch_size}", "-b 8", "--train-bs 4"),
    ("--data-seed ${seed} --seed ${seed}", "--seed 3", "--seed 4"),
    ("--verbose optim.lr=${scaled_lr}", "--lr 0.1", "optim.lr=0.2"),
    ("--total ${global_batch_size}", "-b 8", "--total 4"),
    ("--bs ${batch_size} --steps ${grad_accum}", "--global-batch-size 8", "--steps 4"),
    ("optional: --steps ${grad_accum if grad_accum > 1 else None}", "--grad-accum 1", "--steps 4"),
    ("--dtype ${precision}", "--precision bf16", "--dtype fp16"),
    ("{if: precision == 'fp16', then: --amp}", "--precision fp32", "--amp"),
    ("--use_bf16=${precision == 'bf16'}", "--precision bf16", "--use_bf16=False"),
    ("--rng ${seed}", "--seed random", "--rng -1"),
    ("${words}", "--epochs 2", "--passes 5"),
])
def test_a_given_setting_is_refused(box, command, options, words):
    recipe(box, command, "let: {words: [--passes, '${epochs}']}" if command == "${words}" else "")
    assert "the worker's words hold" in box.refused(*options.split(), "r.yaml", *words.split())


@pytest.mark.parametrize("command, options, words", [
    ("--name bs${batch_size} --bs ${batch_size}", "-b 8", "--name mine"),
    ("--warmup ${2 * epochs} --epochs ${epochs}", "--epochs 4", "--warmup 1"),
    ("--layers 8 --bs ${batch_size}", "-b 8", "--layers 4"),
    ("--bs ${batch_size}", "-b 8", "--bs-eval 4 --note --bs4"),
    ("lr=${scaled_lr} seed=${seed}", "--lr 0.3 --seed 3", "--disc-args lr=0.01 --out=a,lr=1 split={a=1,seed=0}"),
    ("optional: --bs ${batch_size}", "", "--bs 4"),
    ("--dtype ${precision}\n  - {if: precision == 'fp16', then: --scale-loss}", "--precision bf16", "--scale-loss"),
])
def test_other_flags_pass_in_silence(box, command, options, words):
    recipe(box, command)
    assert box.ok("-q", *options.split(), "r.yaml", *words.split()).stderr == ""


def test_a_launchers_count_is_not_the_workers_flag_of_the_same_name(box):
    box.write("r.yaml", "launcher: none\ncommand: mpirun -n ${gpus} w ${rest}")
    assert box.plan("-n", 2, "r.yaml", "-n", "name")["argv"] == ["mpirun", "-n", "2", "w", "-n", "name"]


@pytest.mark.parametrize("options, words", [("", "--bs 4"), ("-b 8", "--bs 8")])
def test_overriding_a_default_or_repeating_a_value_draws_a_warning(box, options, words):
    recipe(box, "--bs ${batch_size}", "options: {batch_size: 8}")
    assert "warning: batch_size is 8" in box.ok("-q", *options.split(), "r.yaml", *words.split()).stderr
    assert box.records()[0]["argv"][1:] == [*words.split(), "--bs", "8"]


@pytest.mark.parametrize("command, options, words", [
    ("--seed ${seed} --data-seed ${seed}", "--seed 3", "--data-seed 0"),
    ("--conv ${layout} --pool ${layout}", "--layout NHWC", "--conv NCHW"),
    ("optim.lr=${scaled_lr}", "--lr 1e-4", "optim.lr=1e-4"),
])
def test_so_does_overriding_one_of_a_settings_other_uses(box, command, options, words):
    recipe(box, command)
    assert "warning" in box.ok("-q", *options.split(), "r.yaml", *words.split()).stderr


def test_the_record_of_such_a_run_still_repeats_it(box):
    recipe(box, "--bs ${batch_size}", "options: {batch_size: 8}")
    box.ok("--record", "run", "r.yaml", "--bs", 4)
    [first] = box.records()
    assert "warning: batch_size is 8" in box.ok("run/experiment.yaml").stderr
    assert box.records()[0]["argv"] == first["argv"]
    assert "hold --bs too" in box.refused("--global-batch-size", 2, "run/experiment.yaml")


def test_a_bare_scripts_own_accumulation(box):
    assert box.ok("-q", "--dry-run", "t.py", "--grad-accum", 4).stderr == ""
    assert "warning: grad_accum is 1" in box.ok("--dry-run", "-b", 8, "t.py", "--grad-accum", 4).stderr
    assert "hold --grad-accum too" in box.refused("--global-batch-size", 8, "t.py", "--grad-accum", 4)
    assert box.plan("--global-batch-size", 8, "t.py", "--grad-accum", 1)
