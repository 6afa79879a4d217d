"""Lets the agent ask this process for its stack. src/agent/stacks.c is the other side."""

from __future__ import annotations

import faulthandler
import os

STACK_SIGNAL = 50
descriptors: list[int] = []


def listen(path: str) -> None:
    """A second call replaces the first."""
    # A process in a container may not see the file.
    if not os.access(path, os.W_OK):
        return
    descriptors.append(os.open(path, os.O_WRONLY | os.O_APPEND))
    faulthandler.register(STACK_SIGNAL, descriptors[-1], all_threads=True)
    if len(descriptors) > 1:
        os.close(descriptors.pop(0))
