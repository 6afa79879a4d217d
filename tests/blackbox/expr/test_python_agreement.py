"""Seeded random command lines against Python's argparse, and random doubles against its repr."""

import argparse
import json
import random
import struct
import sys

import pytest

FLAGS = {
    "count": (["-n", "--count"], "int"), "batch": (["-bs", "--batch_size_x"], "int"),
    "base": (["-b", "--base"], "float"), "data": (["--data"], "text"), "data_dir": (["-dd", "--data-dir"], "text"),
    "graph": (["-g", "--graph"], "switch"), "fake": (["-f"], "switch"),
}
WORDS = """-n --count --cou --c -n8 -n=8 -n= -bs -bs4 -bs=4 -b -b2 --ba --bas --batch --data --dat --data- --data=x
--data-dir= -dd -d -ddx -g -f -gf -fg -gn3 -gfb.5 -gx -g=f --graph --graph=1 --gr --unknown --unknown=1 -x -xy - --
1 2 007 1_0 -1 -.5 -1e-3 1e-3 5. x 0x1 +3""".split() + ["", "a b", "-x y", "--data=a b", " 4 "]


class Refused(Exception):
    pass


class Parser(argparse.ArgumentParser):
    def error(self, message):
        raise Refused(message)


def python_parser(abbreviations, positionals):
    parser = Parser(allow_abbrev=abbreviations)
    for name, (flags, kind) in FLAGS.items():
        how = dict(action="store_true") if kind == "switch" else dict(type=dict(int=int, float=float, text=str)[kind])
        parser.add_argument(*flags, dest=name, **how)
    for name in positionals:
        parser.add_argument(name)
    return parser


def changed_after_3_11(words, positionals):
    """Later Pythons read `-gx`, `-g=f`, `-bs4`-like prefixes and `--` beside a positional in other ways."""
    return any(word in ("-gx", "-g=f", "-1e-3", "-d", "-ddx", "-bs4") for word in words) or (
        positionals and "--" in words)


@pytest.mark.parametrize("abbreviations, positionals", [(True, []), (False, []), (True, ["first", "second"])])
def test_command_lines_agree_with_argparse(box, abbreviations, positionals):
    options = {name: dict(flags=flags, type=kind) for name, (flags, kind) in FLAGS.items()}
    options.update({name: dict(positional=True) for name in positionals})
    box.write("r.json", json.dumps(dict(options=options, abbreviations=abbreviations, command="w ${rest}")))
    parser, generator, accepted = python_parser(abbreviations, positionals), random.Random(1), 0
    for _ in range(700):
        words = generator.choices(WORDS, k=generator.randint(0, 5))
        for _ in positionals:
            words.insert(generator.randint(0, len(words)), "p")
        # argparse itself loses a second `--` that is a positional's value.
        if (positionals and words.count("--") > 1) or (
                sys.version_info >= (3, 11, 8) and changed_after_3_11(words, positionals)):
            continue
        done = box.run("--dry-run=json", "r.json", *words)
        try:
            values, rest = parser.parse_known_args(words)
        except Refused:
            assert done.returncode == 2, words
            continue
        assert done.returncode == 0, (words, done.stderr)
        plan = json.loads(done.stdout)
        assert ({name: plan["values"][name] for name in vars(values)}, plan["argv"][1:]) == (vars(values), rest), words
        accepted += 1
    assert accepted > 100


def test_doubles_print_as_repr_does(box):
    generator = random.Random(2)
    doubles = [struct.unpack("d", struct.pack("Q", generator.getrandbits(64)))[0] for _ in range(10000)]
    doubles += [generator.random() * 10 ** generator.randint(-6, 18) for _ in range(10000)]
    doubles += [round(generator.random() * 10 ** generator.randint(-6, 9), generator.randint(0, 16))
                for _ in range(5000)]
    doubles += [2.0 ** exponent for exponent in range(-1074, 1024)]
    doubles = [value for value in doubles if value - value == 0]
    box.write("r.yaml", "command: w ${[float(word) for word in rest[1:]]}")
    plan = box.plan("r.yaml", "--", *(f"{value:.17e}" for value in doubles))
    assert plan["argv"][1:] == [repr(value) for value in doubles]
    assert box.plan("r.yaml", "--", *plan["argv"][1:])["argv"] == plan["argv"]
