"""Reasons why a process that has run its imports must not be forked. Each function gives one, or None."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import re
import signal
import stat
import sys
import time

from trainrun_imports import owner_of_path
from trainrun_request import Request

OUR_FOLDER = os.path.dirname(__file__)
CUDA_ERROR_NOT_INITIALIZED = 3
# It belongs to an allocator that expects forks.
HARMLESS_THREADS = {"jemalloc_bg_thd"}
HARMLESS_DEVICES = {"/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"}
PINS_THREADS = (b"OMP_PROC_BIND", b"OMP_PLACES", b"GOMP_CPU_AFFINITY", b"KMP_AFFINITY")


def loaded(pattern: str) -> list[ctypes.CDLL]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = {line.split(None, 5)[-1].strip() for line in maps}
    return [ctypes.CDLL(path, os.RTLD_NOLOAD) for path in paths if re.match(pattern, os.path.basename(path))]


def cuda_is_started() -> str | None:
    """PyTorch loads the driver in any case, and its own is_initialized() misses a bare cuInit."""
    for driver in loaded(r"libcuda\.so"):
        if driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != CUDA_ERROR_NOT_INITIALIZED:
            return "the imports start CUDA"
    return None


def mpi_is_started() -> str | None:
    started = ctypes.c_int()
    for library in loaded(r"libmpi(ch)?\.so"):
        library.MPI_Initialized(ctypes.byref(started))
        if started.value:
            return "the imports start MPI"
    return None


def open_descriptors() -> dict[int, str]:
    paths = {}
    for name in os.listdir("/proc/self/fd"):
        # One of them served the listing itself.
        with contextlib.suppress(FileNotFoundError):
            paths[int(name)] = os.readlink(f"/proc/self/fd/{name}")
    return paths


def something_is_open(at_start: dict[int, str]) -> str | None:
    """The ranks would share it, with its position."""
    for descriptor, path in open_descriptors().items() - at_start.items():
        appends = stat.S_ISREG(os.fstat(descriptor).st_mode) and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
        if not appends and path not in HARMLESS_DEVICES:
            return f"the imports leave {path} open"
    return None


def shared_memory() -> set[str]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        return {line.split(None, 5)[-1].strip() for line in maps if re.match(r"\S+ .w.s", line)}


def memory_is_shared() -> str | None:
    """Such as a lock, which a killed rank would hold for ever. OpenMP's mapping only says that it is loaded."""
    return next((f"the imports share memory ({path})" for path in shared_memory() if "__KMP_" not in path), None)


def child_is_running() -> str | None:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return None
    return "the imports start a process"


def signal_handlers() -> list[object]:
    return [signal.getsignal(number) for number in signal.valid_signals()]


def start_up_code_is_users() -> str | None:
    """It has run here, with the first rank's variables, and would not run in the ranks."""
    for name in ("sitecustomize", "usercustomize"):
        if owner_of_path(getattr(sys.modules.get(name), "__file__", None) or os.__file__) == "user":
            return f"your own {name} must run in each rank"
    return None


def other_threads() -> list[str]:
    # In a PID namespace without its own /proc, getpid gives another number.
    names, own = [], os.readlink("/proc/self")
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm") as file:
            names += [file.read().strip()] if thread != own else []
    return [name for name in names if name not in HARMLESS_THREADS]


def thread_is_running() -> str | None:
    """A fork leaves the other threads behind. A pool that knows this, as OpenBLAS's does, ends at a trial fork."""
    if other_threads():
        child = os.fork()
        if child == 0:
            os._exit(0)
        os.waitpid(child, 0)
    # The kernel lists a thread for a moment after it was joined.
    deadline = time.monotonic() + 0.1
    while other_threads() and time.monotonic() < deadline:
        time.sleep(0.002)
    return next((f"the imports start a thread ({name})" for name in other_threads()), None)


def users_module_is_loaded(at_start: frozenset[str]) -> str | None:
    """It might be edited."""
    for name in sys.modules.keys() - at_start:
        module = sys.modules[name]
        # Asked by getattr, a lazy module would begin to import.
        spec = object.__getattribute__(module, "__dict__").get("__spec__") if isinstance(module, type(sys)) else None
        path = spec.origin if spec and spec.has_location else OUR_FOLDER
        if not path.startswith(OUR_FOLDER) and owner_of_path(path) == "user":
            return f"the libraries import your own module {name}"
    return None


def users_module_is_hidden(at_start: frozenset[str], users_folders: list[str]) -> str | None:
    """One with the name of a loaded module would never be imported."""
    packages = [name for name in sys.modules.keys() - at_start if "." not in name]
    for folder in users_folders:
        for name in packages:
            if os.path.exists(f"{folder}/{name}.py") or os.path.exists(f"{folder}/{name}/__init__.py"):
                return f"your own module {name} has the name of a library's"
    return None


def binding_comes_too_late(request: Request) -> str | None:
    """The server has the first rank's CPUs, and thread pools look at those when they are loaded."""
    first = request.ranks[0]
    if len({len(rank.cpus) for rank in request.ranks}) > 1 and b"OMP_NUM_THREADS" not in first.env:
        return "the ranks are bound to different numbers of CPUs, and OMP_NUM_THREADS is not set"
    if any(rank.cpus != first.cpus for rank in request.ranks):
        return next((f"{name.decode()} would keep every rank on the first one's CPUs"
                     for name in PINS_THREADS if name in first.env), None)
    return None
