"""The static binary, the wheel, and builds for other C libraries. Debian's sources stand in for the downloads."""

import importlib.metadata
import json
import os
import re
import shutil
import sys
import zipfile

import pytest

from building import UNOPTIMISED, as_nobody, build, clone, must
from support import PEERS, ROOT

pytestmark = pytest.mark.heavy

SOURCES = [f"-DFETCHCONTENT_SOURCE_DIR_{name.upper()}={PEERS}/library-sources/{name}" for name in ("cjson", "libyaml")]
NO_WARNINGS = "-DCMAKE_C_FLAGS=-Werror"


@pytest.fixture
def box(open_box):
    return open_box


def stand_in_for_pypi(box):
    """pip fetches the build backend, so conda-forge's is packed as wheels again."""
    (box.path / "index").mkdir()
    for package in importlib.metadata.distributions(path=[str(PEERS / "packaging/lib/python3.12/site-packages")]):
        if package.name.replace("-", "_") in ("scikit_build_core", "packaging", "pathspec"):
            name = f"{package.name.replace('-', '_')}-{package.version}-py3-none-any.whl"
            with zipfile.ZipFile(box.path / "index" / name, "w") as wheel:
                for file in package.files:
                    if file.parts[0] != ".." and file.locate().is_file():
                        wheel.write(file.locate(), file)
    box.env.update(PIP_NO_INDEX=1, PIP_FIND_LINKS=box.path / "index")


@pytest.fixture
def unprivileged(box):
    """Runs a command as nobody, at home. The peers may lie in root's home, so they are mounted where nobody can read
    them."""
    user = as_nobody(box)
    (box.path / "peers").mkdir()
    stand_in_for_pypi(box)
    box.env["CMAKE_ARGS"] = " ".join(SOURCES).replace(str(PEERS), str(box.path / "peers"))
    drop = f"setpriv --reuid={user['user']} --regid={user['group']} --clear-groups"

    def run(*command):
        return must(box, "unshare", "--mount", "sh", "-c", f'mount --bind "$0" ../peers && exec {drop} "$@"', PEERS,
                    *command, cwd=box.env["HOME"])
    return run


def new_venv(box, unprivileged):
    """It sees the PyTorch of the Python that it is made from, and has that Python's pip."""
    unprivileged(box.path / "peers/torch/bin/python", "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    box.env["PATH"] = f"{box.env['HOME']}/venv/bin:/usr/bin:/bin"
    return box.path / "home/venv"


def own_checkout(box):
    source = clone(box)
    must(box, "chown", "-R", "nobody", source)
    return source


def check_trains(unprivileged):
    output = unprivileged("trainrun", "-n", 2, "--devices", "cpu", "torch-resnet", "--synthetic", "--steps", 1)
    assert re.search(r"^step 1 loss \d", output, re.M) and "ranks 2" in output


def check_runs_in_an_empty_root(box, binary):
    root = box.path / "root"
    root.mkdir()
    shutil.copy(binary, root / "trainrun")

    def run(*words):
        return must(box, "/usr/sbin/chroot", "--userspec=65534:65534", root, "/trainrun", *words)
    assert json.loads(run("--dry-run=json", "resnet50", "-n", 8))["argv"][:3] == ["horovodrun", "-np", "8"]
    # The only program there is also the worker.
    lines = run("-n", 2, "--tag-output", "--no-python", "/trainrun", "--version").splitlines()
    assert sorted(lines) == [f"[{rank}] {run('--version').strip()}" for rank in (0, 1)]


def test_from_a_wheel(box, unprivileged):
    venv, source = new_venv(box, unprivileged), own_checkout(box)
    unprivileged("python", "-m", "pip", "wheel", source)
    shutil.rmtree(source)
    [wheel] = box.path.glob(f"home/trainrun-*-py3-none-linux_{os.uname().machine}.whl")
    unprivileged("python", "-m", "pip", "install", wheel)
    assert unprivileged("trainrun", "--version").split()[1] == wheel.name.split("-")[1]
    check_trains(unprivileged)
    check_runs_in_an_empty_root(box, venv / "bin/trainrun")
    assert {path.name for path in venv.glob("share/doc/trainrun/LICENSE*")} == {
        "LICENSE", "LICENSE.cjson", "LICENSE.libyaml"}
    unprivileged("python", "-m", "pip", "uninstall", "--yes", "trainrun")
    assert [path for path in venv.rglob("*") if "trainrun" in str(path.relative_to(venv)) and path.is_file()] == []


def test_from_a_git_url(box, unprivileged):
    new_venv(box, unprivileged)
    source = own_checkout(box)
    box.env["CMAKE_ARGS"] += f" {UNOPTIMISED}"
    unprivileged("python", "-m", "pip", "install", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    check_trains(unprivileged)


def test_static_with_musl(box):
    binary = build(box, clone(box), "-DCMAKE_C_COMPILER=musl-gcc", "-DTRAINRUN_STATIC=ON", UNOPTIMISED, NO_WARNINGS,
                   *SOURCES) / "trainrun"
    check_runs_in_an_empty_root(box, binary)
    must(box, sys.executable, ROOT / "tests/conformance/run", binary)


def test_with_glibc_2_17_and_fetched_libraries(box):
    [sysroot] = PEERS.glob("packaging/*/sysroot")
    only_there = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY")]
    [loader] = sysroot.glob("lib64/ld-linux*")
    runs_there = f"-DCMAKE_EXE_LINKER_FLAGS=-B{sysroot}/usr/lib64 -Wl,--dynamic-linker={loader},-rpath,{loader.parent}"
    binary = build(box, clone(box), f"-DCMAKE_SYSROOT={sysroot}", runs_there, *only_there, "-DTRAINRUN_FETCH=ON",
                   "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON", UNOPTIMISED, NO_WARNINGS, *SOURCES) / "trainrun"
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", must(box, "readelf", "--version-info", binary)))) <= 17
    assert must(box, binary, "-n", 2, "--no-python", "printenv", "WORLD_SIZE") == "2\n2\n"
