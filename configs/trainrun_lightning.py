"""Makes a Lightning job resume after a restart, and save when it is about to be requeued.

Lightning's own Slurm mode saves inside the signal handler, where the ranks may be in different collectives, and
requeues the job itself. Here the ranks agree between two optimiser steps, and trainrun requeues.
"""

from __future__ import annotations

import functools
import hashlib
import importlib
import inspect
import itertools
import os
import signal
import sys
from pathlib import Path
from typing import Any, Iterator

STATUS_SAVED = 128 + signal.SIGTERM
EXPERIMENT = ("LIGHTNING_COMMAND", "GLOBAL_BATCH_SIZE", "SCALED_LR", "PRECISION", "EPOCHS", "SEED")


def note_for_fit(number: int) -> Path:
    """The file that names the newest checkpoint of this fit, and of no other job, command or fit."""
    job = os.environ.get("SLURM_JOB_ID") or os.environ.get("TORCHELASTIC_RUN_ID") or str(os.getppid())
    experiment = repr([os.environ.get(f"TRAINRUN_{name}") for name in EXPERIMENT])
    return Path(__file__).with_name(f"{job}-{hashlib.sha256(experiment.encode()).hexdigest()[:12]}-{number}")


def is_restart() -> bool:
    return any(os.environ.get(name, "0") != "0" for name in ("TRAINRUN_RESTART_COUNT", "SLURM_RESTART_COUNT"))


def note_checkpoints(trainer: Any, note: Path) -> None:
    """Every callback saves through this method, and deletes its older checkpoint only afterwards."""
    def save_and_note(filepath: Any, weights_only: bool | None = None, *args: Any, **kwargs: Any) -> None:
        type(trainer).save_checkpoint(trainer, filepath, weights_only, *args, **kwargs)
        if trainer.is_global_zero and not weights_only:
            draft = note.with_suffix(".new")
            draft.write_text(str(filepath))
            draft.replace(note)

    trainer.save_checkpoint = save_and_note


@functools.lru_cache(maxsize=None)
def make_fit_resume(trainer_class: Any) -> None:
    """A callback runs too late to choose the checkpoint."""
    plain_fit = trainer_class.fit
    numbers: Iterator[int] = itertools.count()

    @functools.wraps(plain_fit)
    def fit(trainer: Any, *args: Any, **kwargs: Any) -> Any:
        note = note_for_fit(next(numbers))
        call = inspect.signature(plain_fit).bind(trainer, *args, **kwargs)
        if not is_restart():
            note.unlink(missing_ok=True)
        elif note.exists():
            call.arguments["ckpt_path"] = note.read_text()
        elif trainer.is_global_zero:
            print("trainrun: this job has saved no checkpoint yet, so it starts as it did at first", file=sys.stderr)
        trainer.trainrun_note = note
        note_checkpoints(trainer, note)
        return plain_fit(*call.args, **call.kwargs)

    trainer_class.fit = fit


class SaveOnWarning:
    def __init__(self) -> None:
        self.warned = False
        self.last_step = -1

    def on_signal(self, *_: Any) -> None:
        self.warned = True

    def on_train_start(self, trainer: Any, _module: Any) -> None:
        self.last_step = trainer.global_step
        # Preemption sends TERM. Lightning puts the earlier handlers back when the fit ends.
        for number in (signal.SIGUSR1, signal.SIGTERM):
            signal.signal(number, self.on_signal)

    def on_train_batch_end(self, trainer: Any, *_: Any) -> None:
        # A checkpoint holds no accumulated gradients.
        if trainer.global_step == self.last_step:
            return
        self.last_step = trainer.global_step
        if trainer.strategy.reduce_boolean_decision(self.warned, all=False):
            name = f"requeue-{trainer.trainrun_note.name}.ckpt"
            trainer.save_checkpoint(os.path.join(trainer.default_root_dir, name))
            sys.exit(STATUS_SAVED)


def callbacks_for(package_name: str) -> list[Any]:
    package = importlib.import_module(package_name)
    make_fit_resume(package.Trainer)
    if "TRAINRUN_LIGHTNING_REQUEUES" not in os.environ:
        return []
    return [type("SaveOnWarning", (SaveOnWarning, package.Callback), {})()]


def for_lightning() -> list[Any]:
    return callbacks_for("lightning.pytorch")


def for_pytorch_lightning() -> list[Any]:
    return callbacks_for("pytorch_lightning")
