"""Temporary folders that the imports make. The ranks share them, so none may delete one at its exit."""

from __future__ import annotations

import os
import tempfile
import weakref
from typing import Any

OUR_FOLDER = os.path.dirname(__file__)
plain_mkdtemp = tempfile.mkdtemp


def gather() -> None:
    """Puts them into the job's own folder, which the agent removes."""
    def mkdtemp(suffix: Any = None, prefix: Any = None, dir: Any = None) -> Any:
        is_gathering = tempfile.mkdtemp is mkdtemp and not isinstance(suffix or prefix, bytes)
        return plain_mkdtemp(suffix, prefix, dir or (OUR_FOLDER if is_gathering else None))

    tempfile.mkdtemp = mkdtemp


def keep() -> None:
    tempfile.mkdtemp = plain_mkdtemp
    for finalizer in list(getattr(weakref.finalize, "_registry")):
        owner = (finalizer.peek() or [None])[0]
        if isinstance(owner, tempfile.TemporaryDirectory):
            finalizer.detach()
