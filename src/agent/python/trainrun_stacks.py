"""Lets trainrun ask this process for its stack. src/agent/question.c is the other side, and explains the signals."""

from __future__ import annotations

import _signal  # type: ignore[import]  # the wrapper would take the place of a signal.py of the user's
import faulthandler
import os

ALL_THREADS_NOW, WHEN_READY, MAIN_THREAD_NOW = 50, 51, 52
descriptors: list[int] = []


def answer_when_ready(number: int, frame: object) -> None:
    """The file holds just our pid while we are asked. A late answer could pass for another process's."""
    try:
        if os.pread(descriptors[-1], 32, 0) == b"%d\n" % os.getpid():
            faulthandler.dump_traceback(descriptors[-1], all_threads=True)
    except OSError:
        pass


def listen(path: str) -> None:
    """A second call replaces the first."""
    # A process in a container may not see the file.
    if not os.access(path, os.W_OK):
        return
    descriptors.append(os.open(path, os.O_RDWR | os.O_APPEND))
    _signal.signal(WHEN_READY, answer_when_ready)
    # Not every library repeats a system call that a signal has cut short.
    _signal.siginterrupt(WHEN_READY, False)
    faulthandler.register(MAIN_THREAD_NOW, descriptors[-1], all_threads=False)
    faulthandler.register(ALL_THREADS_NOW, descriptors[-1], all_threads=True)
    if len(descriptors) > 1:
        os.close(descriptors.pop(0))
