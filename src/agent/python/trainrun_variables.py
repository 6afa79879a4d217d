"""Watches which variables and words the imports read, since a library may keep what it saw."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable, Iterator

from trainrun_request import Request

# Read by the loader, the interpreter or a thread pool, where we cannot see it.
READ_UNSEEN = (b"LD_", b"PYTHON", b"LC_", b"LANG", b"MALLOC_", b"OMP_", b"GOMP_", b"KMP_", b"MKL_", b"OPENBLAS_",
               b"TORCH_", b"PYTORCH_", b"TF_CPP_", b"XLA_")
Environ: Any = type(os.environ)


class Variables:
    def __init__(self, request: Request) -> None:
        first, *others = (rank.env for rank in request.ranks)
        self.varying = {name for env in others for name, _ in env.items() ^ first.items()}
        self.varying |= {name for name in first if name.endswith(b"_RESTART_COUNT")}
        self.shared = {name: value for name, value in first.items() if name not in self.varying}
        self.read: set[bytes] = set()
        self.plain_methods = Environ.__getitem__, Environ.__iter__

    def watch(self, on_varying: Callable[[], None]) -> None:
        """Hides the variables that differ between ranks, and calls back before the first of them is read."""
        get, iterate = self.plain_methods
        listed: dict[int, Any] = {}

        def list_names(environ: Any) -> Iterator[Any]:
            for name in iterate(environ):
                listed[id(name)] = name
                yield name

        def read(environ: Any, name: Any) -> Any:
            # Some libraries walk through all variables, which says nothing about any one of them.
            if isinstance(name, (str, bytes)) and id(name) not in listed:
                if os.fsencode(name) in self.varying:
                    on_varying()
                    return get(environ, name)
                self.read.add(os.fsencode(name))
            # This has PyTorch look for GPUs without starting CUDA.
            if name == "PYTORCH_NVML_BASED_CUDA_CHECK" and sys._getframe(1).f_code.co_name == "get":
                return "1" if os.fsencode(name) not in self.shared else get(environ, name)
            return get(environ, name)

        for name in self.varying:
            os.environb.pop(name, None)
        Environ.__getitem__, Environ.__iter__ = read, list_names

    def stop_watching(self) -> None:
        Environ.__getitem__, Environ.__iter__ = self.plain_methods

    def changed(self, env: dict[bytes, bytes]) -> set[bytes]:
        return {name for name, _ in env.items() ^ self.shared.items()}

    def out_of_date(self, request: Request) -> list[str]:
        """Those that the imports may have read, and that are something else for one of these ranks."""
        changed = {name for rank in request.ranks for name in self.changed(rank.env)}
        return sorted(os.fsdecode(name) for name in changed if name in self.read or name.startswith(READ_UNSEEN))

    def adopt(self, env: dict[bytes, bytes]) -> None:
        """What the imports have set themselves stays."""
        for name in self.changed(env):
            if name in env:
                os.environb[name] = env[name]
            else:
                os.environb.pop(name, None)


class Words(list):  # type: ignore[type-arg]
    """Stands for sys.argv during the imports, and notes whether more than the script's name is looked at."""

    were_read = False

    def __getitem__(self, index: Any) -> Any:
        self.were_read |= index != 0
        return super().__getitem__(index)

    def __iter__(self) -> Iterator[Any]:
        self.were_read = True
        return super().__iter__()

    def __contains__(self, word: object) -> bool:
        self.were_read = True
        return super().__contains__(word)


def warn_when_set(names: set[bytes], module: str) -> None:
    """For a module that was imported earlier than the script would have done it."""
    plain_set = Environ.__setitem__

    def set_and_warn(environ: Any, name: Any, value: Any) -> None:
        is_ours = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] == module.partition(".")[0]
        if not is_ours and os.fsencode(name) in names and environ.get(name) != value:
            print(f"trainrun: warning: {os.fsdecode(name)} is set after --warm has imported {module}, which reads it; "
                  "give it with --env", file=sys.stderr)
        plain_set(environ, name, value)

    if names:
        Environ.__setitem__ = set_and_warn
