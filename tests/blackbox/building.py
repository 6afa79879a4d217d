"""Building trainrun from a checkout of a test's own."""

import os
import pwd
import shutil

from support import ROOT

LONG = 600
# For the routes whose binary only has to start.
UNOPTIMISED = "-DCMAKE_BUILD_TYPE=None"


def must(box, *command, **options):
    done = box.call(command, timeout=LONG, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def clone(box):
    """Clone a repository of the working tree, so that changes not yet committed are tested too."""
    origin = box.path / "origin"
    shutil.copytree(ROOT, origin, ignore=lambda folder, names: [
        name for name in names
        if folder == str(ROOT) and name.startswith((".git", ".mypy_cache", "build")) and name != ".gitignore"])
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test"]):
        must(box, "git", *words, cwd=origin)
    must(box, "git", "clone", origin.as_uri(), "checkout")
    shutil.rmtree(origin)
    return box.path / "checkout"


def build(box, source, *options):
    must(box, "cmake", "-S", source, "-B", source / "build", *options)
    must(box, "cmake", "--build", source / "build", "--parallel", os.cpu_count())
    return source / "build"


def as_nobody(box):
    """The options that run a command unprivileged."""
    nobody = pwd.getpwnam("nobody")
    os.chown(box.env["HOME"], nobody.pw_uid, nobody.pw_gid)
    return dict(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
