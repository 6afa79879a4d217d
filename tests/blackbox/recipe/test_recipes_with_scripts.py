"""A script or a module after a recipe, and what recipes need in order to read a framework's files."""

import pytest

TAKES = "takes_script: true\noptions: {depth: 1}\ncommand: ${program} --depth ${depth} ${rest}"


@pytest.mark.parametrize("recipe, line, worker", [
    (TAKES, "t.py a.py", "python3 t.py --depth 1 a.py"),
    (TAKES, "--depth 2 -m pkg.train -m 3", "python3 -m pkg.train --depth 2 -m 3"),
    (TAKES, "t.py x --depth 2", "python3 t.py --depth 2 x"),
    (TAKES, "-- t.py --depth 2", "python3 t.py --depth 1 --depth 2"),
    (TAKES, "./runs.py", "python3 ./runs.py --depth 1"),
    (TAKES + "\nrest: [fit]", "t.py x", "python3 t.py --depth 1 fit x"),
    (TAKES + "\nlet: {program: ['${python}', own.py]}", "a.py", "python3 own.py --depth 1 a.py"),
    ("takes_script: true\nunknown: forward\noptions: {depth: 1}\ncommand: ${program} ${args}", "t.py --depth 2 t.py",
     "python3 t.py --depth 2 t.py"),
    ("extends: generic", "t.py x", "python3 t.py x"),
    ("extends: generic", "-m pkg", "python3 -m pkg"),
    # These ran before a recipe could take a script.
    ("extends: generic", "./runs.py x", "./runs.py x"),
    ("extends: generic", "python t.py", "python t.py"),
    ("extends: generic\nrest: [python]", "t.py", "python t.py"),
    ("extends: generic\ncommand: python ${rest}", "t.py", "python t.py"),
    ("extends: generic\ncommand: python -u ${program} ${rest}", "t.py", "python -u t.py"),
    ("extends: generic\noptions: {devices: {type: int, default: 2}}", "w", "w"),
])
def test_the_script_gets_its_interpreter(box, recipe, line, worker):
    box.write("r.yaml", recipe)
    box.write("runs.py", "#!/bin/sh\n", executable=True)
    assert box.plan("r.yaml", *line.split())["worker"] == worker.split()


@pytest.mark.parametrize("recipe, line, status, message", [
    (TAKES, "", 2, "needs a .py script, or -m and a module"),
    (TAKES, "train", 2, "but got 'train' first"),
    (TAKES, "-m", 2, "needs a .py script"),
    (TAKES, "-b 8 t.py", 2, "trainrun's own -b goes before the recipe's name"),
    (TAKES, "missing.py", 127, "cannot read the script 'missing.py'"),
    ("takes_script: true\ncommand: w ${rest}", "t.py", 2, "takes a script, but never runs it"),
])
def test_a_missing_script_is_refused(box, recipe, line, status, message):
    box.write("r.yaml", recipe)
    assert message in box.refused("r.yaml", *line.split(), status=status)


def test_the_script_is_found_after_a_change_of_folder_and_from_the_record(box):
    box.write("r.yaml", TAKES + "\ncwd: home")
    box.recorder("t.py")
    box.ok("--record", "run", "r.yaml", "t.py")
    box.ok(box.path / "run/experiment.yaml", "more.py", cwd="/")
    assert sorted(record["argv"][1:] for record in box.records()) == [["--depth", "1"], ["--depth", "1", "more.py"]]


@pytest.mark.parametrize("expression, text", [
    ("load('c.yaml').a.b", "True"), ("load('c.json').get('a.n') + 1", "3"), ("load('c.yaml').get('a.b.c', 7)", "7"),
    ("load('c.yaml').t", "${x}"), ("merge(load('c.yaml'), load('c.json')).a.b", "True"),
    ("merge(load('c.yaml'), load('c.json')).a.n", "2"), ("'z' in merge(load('c.yaml'), load('c.json'))", "False"),
    ("checksum(load('c.yaml')) == checksum(load('c.json'))", "False"), ("helper('report_bleu.py')[:3]", '"""'),
])
def test_functions_for_files_of_settings(box, expression, text):
    box.write("c.yaml", "a: {b: true, n: 1}\nt: ${x}")
    box.write("c.json", '{"a": {"n": 2, "b": null}, "z": {"y": null}}')
    box.write("r.yaml", f'let: {{value: "{expression}"}}\ncommand: w ${{value}}')
    assert box.plan("r.yaml")["worker"] == ["w", text]


@pytest.mark.parametrize("expression, message", [
    ("load('none.yaml')", "none.yaml"), ("load('list.yaml')", "list.yaml:1:"), ("load('torn.json')", "torn.json:2:"),
    ("helper('none.py')", "no helper 'none.py'"), ("merge(1, 2)", "merge() cannot take"),
    ("checksum(by_rank)", "chosen at launch"), ("addresses.split(',')", "chosen at launch"),
    ("('x' + cuda_device).startswith('xG')", "chosen at launch"),
])
def test_their_mistakes_are_named(box, expression, message):
    box.write("list.yaml", "- 1")
    box.write("torn.json", '{\n"a": }')
    box.write("r.yaml", f'let: {{value: "{expression}", by_rank: {{a: "${{rank}}"}}}}\ncommand: w ${{value}}')
    assert message in box.refused("r.yaml")
