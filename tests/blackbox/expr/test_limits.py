"""Past a limit, the refusal is quick and clear. Each case runs under a cap on memory and on CPU time."""

import resource
from pathlib import Path

import pytest

from support import TRAINRUN

SANITIZED = b"__asan_init" in Path(TRAINRUN).read_bytes()


@pytest.fixture(autouse=True)
def linear_strstr(box):
    """The sanitizer's own strstr measures the whole text on each call, which makes splitting one quadratic."""
    box.env["ASAN_OPTIONS"] = box.env.get("ASAN_OPTIONS", "") + ":intercept_strstr=0"


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30) if SANITIZED else (5, 5))
    # A sanitizer reserves terabytes of addresses, so only the plain build is held to the memory cap.
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (384 << 20, 384 << 20))


def laughs(first, step, levels=40):
    return "command: w ${len(a%d)}\nlet:\n  a0: %s\n" % (levels, first) + "".join(
        f"  a{i + 1}: {step.replace('X', f'a{i}')}\n" for i in range(levels))


PAST_A_LIMIT = {
    "file size": lambda: "#" * (5 << 20),
    "nesting": lambda: "command: " + "[" * 1000000,
    "aliases": lambda: "let:\n  a0: &a0 [x]\n" + "".join(f"  a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(50)),
    "aliased text": lambda: "let:\n  a: &a " + "x" * 1000000 + "\n  b: [" + "*a, " * 1000 + "]",
    "merges": lambda: "let:\n  a: &a {%s}\n  b: {<<: [%s]}" % (", ".join(f"k{i}: 1" for i in range(9999)), "*a," * 999),
    "values": lambda: "command: [" + "x," * 300000 + "]",
    "options": lambda: "command: w\noptions:\n" + "".join(f"  o{i}: 1\n" for i in range(3000)),
    "brackets": lambda: "command: w ${" + "(" * 100000 + "}",
    "operators": lambda: "command: w ${" + "1+" * 100000 + "1}",
    "signs": lambda: "command: w ${" + "-" * 100000 + "1}",
    "loops in a list": lambda: "command: w ${[1 " + "for a in [1] " * 50000 + "]}",
    "range": lambda: "command: w ${range(9000000000)}",
    "doubled text": lambda: laughs("\"'x'\"", "X + X"),
    "doubled lists": lambda: laughs("[x]", '"[X, X]"'),
    "chained names": lambda: laughs("[x]", "X", levels=20000),
    "loops": lambda: "command: [w, {for: a in range(99999), then: [{for: b in range(99999), then: []}]}]",
    "words": lambda: "let: {r: range(200000)}\ncommand: [w, {for: a in r, then: '${r}'}]",
    "repeated words": lambda: "let: {t: \"'x'.join(range(99999))\"}\ncommand: {for: a in range(999), then: '${t}'}",
    "replace": lambda: "let: {t: \"'x'.join(range(99999))\"}\ncommand: w ${t.replace('x', t)}",
    "files": lambda: "let: {r: range(200000)}\ncommand: w\nfiles: {for: a in r, path: f, json: '${r}'}",
    "per rank": lambda: "set: {gpus: 4096}\ncommand: w\nper_rank: {before: '${range(99999)}'}",
    "words per rank": lambda: "set: {gpus: 4096}\ncommand: w ${range(200000)}",
    "hosts": lambda: "command: w\nhosts: ['a[1-60000]', 'b[1-60000]', 'c[1-60000]']",
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_recipe_past_a_limit(box, case):
    box.write("r.yaml", PAST_A_LIMIT[case]())
    message = box.refused("--dry-run", "r.yaml", preexec_fn=capped)
    assert "limit" in message and len(message) < 2000


def test_other_inputs_past_a_limit(box):
    box.write("deep.json", "[" * 1000000)
    for i in range(40):
        box.write(f"r{i}.yaml", f"extends: [r{i + 1}.yaml, r{i + 1}.yaml]")
    box.write("endless.yaml", "extends: /dev/zero")
    for words in (["deep.json"], ["r0.yaml"], ["endless.yaml"], ["--hostfile", "/dev/zero", "--", "w"],
                  ["-n", "4096", "--hosts", "n[1-2000]", "--", "w"]):
        assert "limit" in box.refused("--dry-run", *words, preexec_fn=capped)
    assert "99999999999" in box.refused("--hosts", "n[0-99999999999]", "--", "w", preexec_fn=capped)


def test_large_inputs_below_the_limits_fit_the_same_caps(box):
    count = 30000
    box.write("r.yaml", "let:\n" + "".join(f"  a{i}: {i}\n" for i in range(count)) + "command:\n"
              + "".join(f"  - w ${{a{i}}}\n" for i in range(count)))
    assert len(box.plan("r.yaml", preexec_fn=capped)["argv"]) == 2 * count
    box.write("hosts", "".join(f"node{i} slots=8\n" for i in range(100000)))
    assert box.plan("--hostfile", "hosts", "--", "w", preexec_fn=capped)["values"]["world_size"] == 800000
    assert len(box.plan("-n", "4096", "--", "w", preexec_fn=capped)["ranks"]) == 4096


def test_a_word_that_the_kernel_would_refuse_starts_nothing(box):
    box.write("r.yaml", "command: true ${'xx'.join(range(30000))}\nfiles: {path: f, text: x}")
    assert "128 KiB" in box.refused("r.yaml")
    assert not (box.path / "f").exists()
