"""trainrun works once installed, by each route, with nothing of the checkout left."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from building import UNOPTIMISED, as_nobody, build, clone, must
from support import ROOT

pytestmark = pytest.mark.heavy

SHARED_FILES = [
    "trainrun/recipes/resnet50.yaml", "trainrun/recipe.schema.json", "trainrun/examples/torch_resnet.py",
    "bash-completion/completions/trainrun", "doc/trainrun/README.md", "doc/trainrun/docs/install.md",
]


@pytest.fixture
def box(open_box):
    return open_box


def install(box, source, *options):
    prefix = box.path / "a prefix"
    must(box, "cmake", "--install", build(box, source, *options), "--prefix", prefix)
    shutil.rmtree(source)
    return prefix


def check_installation(box, prefix):
    trainrun = prefix / "bin/trainrun"
    for user in ({}, as_nobody(box)):
        plan = json.loads(must(box, trainrun, "--dry-run=json", "resnet50", "-n", 8, **user))
        assert plan["argv"][:3] == ["horovodrun", "-np", "8"]
        output = must(box, trainrun, "-n", 2, "demo", **user)
        assert output.startswith("ranks 2,") and float(re.search(r"accuracy ([\d.]+)%", output)[1]) >= 84

    worker = json.loads(must(box, trainrun, "--dry-run=json", "torch-resnet"))["worker"]
    assert (prefix / "share/trainrun/examples/torch_resnet.py") in [Path(word).resolve() for word in worker]
    assert [name for name in SHARED_FILES if not (prefix / "share" / name).is_file()] == []
    for page in ("trainrun", "trainrun-recipe"):
        assert page in must(box, "man", page, env={"MANPATH": prefix / "share/man"})


def test_from_the_debian_package(box):
    assert box.call(["dpkg", "--status", "trainrun"]).returncode != 0, "this test would replace your trainrun package"
    source = clone(box)
    must(box, "cpack", "-B", box.path, cwd=build(box, source))
    shutil.rmtree(source)
    [package] = box.path.glob("trainrun_*.deb")

    def field(name):
        return {entry.split()[0] for entry in must(box, "dpkg-deb", "--field", package, name).split(",")}
    assert field("Depends") == {"libc6", "libcjson1", "libyaml-0-2"}
    assert field("Recommends") > {"dataset-fashion-mnist", "zlib1g"} and field("Recommends") & {"openmpi-bin", "mpich"}

    admin = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    try:
        # Container images tell dpkg to drop manuals and documents.
        must(box, "dpkg", "--path-include=/*", "--install", package, env=admin)
        check_installation(box, Path("/usr"))
        must(box, "zsh", "-fc", "autoload -U compinit; compinit -Du; [[ $_comps[trainrun] == _trainrun ]]")
    finally:
        must(box, "dpkg", "--purge", "trainrun", env=admin)
    assert not Path("/usr/share/trainrun").exists()


def test_from_a_clone_into_a_prefix(box):
    prefix = install(box, clone(box))
    check_installation(box, prefix)
    needed = set(re.findall(r"NEEDED.*\[(lib[\w-]+)\.", must(box, "readelf", "--dynamic", prefix / "bin/trainrun")))
    assert needed - {"libm"} == {"libc", "libcjson", "libyaml-0"}


def test_against_the_libraries_of_a_conda_prefix(box):
    conda = box.path / "conda"
    must(box, "micromamba", "create", "-y", "-q", "-p", conda, "--override-channels", "-c", "conda-forge", "yaml",
         env=os.environ)
    # Not every mirror of conda-forge has cJSON, so Debian's is laid out as a conda package would be.
    shutil.copytree("/usr/include/cjson", conda / "include/cjson")
    for library in Path("/usr/lib").glob("*/libcjson.so*"):
        shutil.copy(library, conda / "lib", follow_symlinks=False)
    trainrun = install(box, clone(box), f"-DCMAKE_PREFIX_PATH={conda}", UNOPTIMISED) / "bin/trainrun"
    loaded = must(box, "ldd", trainrun)
    assert f"{conda}/lib/libcjson" in loaded and f"{conda}/lib/libyaml" in loaded
    assert "horovodrun" in must(box, trainrun, "--dry-run", "resnet50")


def test_the_source_archive_holds_the_tracked_files_and_builds(box):
    source = clone(box)
    tracked = set(must(box, "git", "ls-files", "-z", cwd=source).split("\0")) - {""}
    must(box, "cmake", "-S", source, "-B", source / "build")
    must(box, "cmake", "--build", source / "build", "--target", "package_source")
    [archive] = source.glob("build/trainrun-*.tar.gz")
    must(box, "tar", "xf", archive)
    shutil.rmtree(source)
    [unpacked] = box.path.glob("trainrun-*")
    assert {str(path.relative_to(unpacked)) for path in unpacked.rglob("*") if path.is_file()} == tracked
    assert "horovodrun" in must(box, install(box, unpacked, UNOPTIMISED) / "bin/trainrun", "--dry-run", "resnet50")


@pytest.mark.parametrize("present, package", [("YAML", "libcjson-dev"), ("CJSON", "libyaml-dev")])
def test_a_missing_library_names_its_package(box, present, package):
    done = box.call(["cmake", "-S", ROOT, "-B", "build", f"-DCMAKE_FIND_ROOT_PATH={box.path}",
                     "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY", f"-D{present}_INCLUDE_DIR=/usr/include"])
    assert done.returncode != 0 and package in done.stderr and "-DTRAINRUN_FETCH=ON" in done.stderr


@pytest.mark.parametrize("missing, package", [("MPI", "libopenmpi-dev"), ("ZLIB", "zlib1g-dev")])
def test_without_mpi_or_zlib_only_the_demo_is_left_out(box, missing, package):
    done = box.call(["cmake", "-S", ROOT, "-B", "build", f"-DCMAKE_DISABLE_FIND_PACKAGE_{missing}=ON"])
    assert done.returncode == 0 and package in done.stderr
    targets = must(box, "cmake", "--build", "build", "--target", "help").split()
    assert "trainrun" in targets and "trainrun-demo" not in targets
