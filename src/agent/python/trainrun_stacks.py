"""Lets the agent ask this process for its stack. src/agent/stacks.c is the other side."""

import faulthandler
import os

STACK_SIGNAL = 50


def listen() -> None:
    path = os.environ.get("TRAINRUN_STACKS")
    # A process that has outlived its job, or runs in a container, cannot see the file.
    if path and os.access(path, os.W_OK):
        faulthandler.register(STACK_SIGNAL, os.open(path, os.O_WRONLY | os.O_APPEND), all_threads=True)
