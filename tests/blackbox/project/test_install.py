"""trainrun works once installed, by each route, with nothing of the checkout left."""

import json
import os
import pwd
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support import ROOT, Sandbox

pytestmark = pytest.mark.heavy

LONG = 600
# For the routes whose binary only has to start.
UNOPTIMISED = "-DCMAKE_BUILD_TYPE=None"
SHARED_FILES = [
    "trainrun/recipes/resnet50.yaml", "trainrun/recipe.schema.json", "trainrun/examples/torch_resnet.py",
    "bash-completion/completions/trainrun", "doc/trainrun/README.md", "doc/trainrun/docs/install.md",
]


@pytest.fixture
def box():
    """Unlike pytest's folders, this one is open to another user."""
    with tempfile.TemporaryDirectory(prefix="trainrun-install-") as folder:
        os.chmod(folder, 0o755)
        sandbox = Sandbox(Path(folder))
        yield sandbox
        sandbox.close()


def must(box, *command, **options):
    done = box.call(command, timeout=LONG, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def clone(box):
    """Clone a repository of the working tree, so that changes not yet committed are tested too."""
    origin = box.path / "origin"
    shutil.copytree(ROOT, origin, ignore=lambda folder, names: [
        name for name in names if folder == str(ROOT) and name.startswith((".git", "build")) and name != ".gitignore"])
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test"]):
        must(box, "git", *words, cwd=origin)
    must(box, "git", "clone", origin.as_uri(), "checkout")
    shutil.rmtree(origin)
    return box.path / "checkout"


def build(box, source, *options):
    must(box, "cmake", "-S", source, "-B", source / "build", *options)
    must(box, "cmake", "--build", source / "build", "--parallel", os.cpu_count())
    return source / "build"


def install(box, source, *options):
    prefix = box.path / "a prefix"
    must(box, "cmake", "--install", build(box, source, *options), "--prefix", prefix)
    shutil.rmtree(source)
    return prefix


def check_installation(box, prefix):
    trainrun, nobody = prefix / "bin/trainrun", pwd.getpwnam("nobody")
    os.chown(box.env["HOME"], nobody.pw_uid, nobody.pw_gid)
    for user in ({}, dict(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])):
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
    assert done.returncode != 0 and package in done.stderr


@pytest.mark.parametrize("missing, package", [("MPI", "libopenmpi-dev"), ("ZLIB", "zlib1g-dev")])
def test_without_mpi_or_zlib_only_the_demo_is_left_out(box, missing, package):
    done = box.call(["cmake", "-S", ROOT, "-B", "build", f"-DCMAKE_DISABLE_FIND_PACKAGE_{missing}=ON"])
    assert done.returncode == 0 and package in done.stderr
    targets = must(box, "cmake", "--build", "build", "--target", "help").split()
    assert "trainrun" in targets and "trainrun-demo" not in targets
