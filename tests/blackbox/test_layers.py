"""The folders of src/ depend on each other in one direction, the one that docs/architecture.md lists."""

import re
from pathlib import Path

from support import ROOT

LAYERS = re.findall(r"^\| `src/(\w+)/`", (ROOT / "docs/architecture.md").read_text(), re.M)


def layer_of(header):
    """The folder that defines the header's first function."""
    function = re.search(r"^(?!static|#|typedef)\w[\w *]*?\b(\w+)\(", header.read_text(), re.M)[1]
    [folder] = {source.parent.name for source in ROOT.glob("src/*/*.c")
                if re.search(rf"^(?!static)\w[\w *]*\b{function}\(", source.read_text(), re.M)}
    return folder


def test_each_folder_uses_only_those_before_it():
    assert sorted(LAYERS) == sorted(path.name for path in (ROOT / "src").iterdir())
    headers = {header.name: layer_of(header) for header in ROOT.glob("include/trainrun/*.h")}
    upward = []
    for path in [*ROOT.glob("src/*/*.[ch]"), *ROOT.glob("include/trainrun/*.h")]:
        own = headers[path.name] if path.parent.name == "trainrun" else path.parent.name
        for included in re.findall(r'#include "(.*)"', path.read_text()):
            used = headers[Path(included).name] if included.startswith("trainrun/") else own
            if ".." in included or LAYERS.index(used) > LAYERS.index(own):
                upward.append(f"{path.name} -> {included}")
    assert upward == []


def test_no_c_file_knows_a_model():
    names = "|".join(path.stem.split("-")[-1] for path in ROOT.glob("configs/*.yaml")
                     if path.stem not in ("generic", "habana"))
    assert [path.name for path in [*ROOT.glob("src/*/*"), *ROOT.glob("include/*/*")]
            if re.search(rf"\b({names})\b", path.read_text(), re.I)] == []
