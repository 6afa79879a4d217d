"""The folders of src/ depend on each other in one direction, the one that docs/architecture.md lists."""

import re

from support import ROOT

LAYERS = re.findall(r"^\| `src/(\w+)/`", (ROOT / "docs/architecture.md").read_text(), re.M)
C_FILES = [*ROOT.glob("src/**/*.[ch]"), *ROOT.glob("include/**/*.h")]


def layer_of(path):
    return path.relative_to(ROOT / ("src" if path.is_relative_to(ROOT / "src") else "include/trainrun")).parts[0]


def test_each_folder_uses_only_those_before_it():
    assert sorted(LAYERS) == sorted(path.name for path in (ROOT / "src").iterdir())
    upward = []
    for path in C_FILES:
        for included in re.findall(r'#include "(.*)"', path.read_text()):
            used = included.split("/")[1] if included.startswith("trainrun/") else layer_of(path)
            if ".." in included or LAYERS.index(used) > LAYERS.index(layer_of(path)):
                upward.append(f"{path.name} -> {included}")
    assert upward == []


def test_no_c_file_knows_a_model():
    names = "|".join(path.stem.split("-")[-1] for path in ROOT.glob("configs/*.yaml")
                     if path.stem not in ("generic", "habana"))
    assert [path.name for path in C_FILES if re.search(rf"\b({names})\b", path.read_text(), re.I)] == []
