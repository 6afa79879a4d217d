"""Train a small ResNet on Fashion-MNIST with DistributedDataParallel, on CPU or CUDA.

It reads torchrun's variables, so it runs under trainrun, under torchrun, or alone.
USR1 saves a checkpoint; TERM saves one and exits with 143. The next run resumes from it.
"""

import argparse
import contextlib
import gzip
import math
import os
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

# Importing torch takes seconds, and either signal would kill the process meanwhile.
received: set[int] = set()
for handled in (signal.SIGUSR1, signal.SIGTERM):
    signal.signal(handled, lambda number, _: received.add(number))

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402
# This module's default arguments hold on to any process group that exists when it is imported, and
# DistributedDataParallel imports it. The group's threads would then outlive destroy_process_group, and one that
# frees a tensor while Python exits aborts the process.
import torch.distributed.nn  # noqa: E402
from torch import Tensor, nn  # noqa: E402

RANK = int(os.environ.get("RANK", 0))
WORLD_SIZE = int(os.environ.get("WORLD_SIZE", 1))
HALF_TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}
# What a checkpoint must share with the run that resumes it. The length of the run may change, and so may the
# split of the global batch.
SETTINGS = ("batch_size", "grad_accum", "lr", "precision", "layout", "seed", "synthetic")


def say(text: str) -> None:
    if RANK == 0:
        print(text, flush=True)


def refuse(text: str) -> NoReturn:
    print(f"torch_resnet: {text}", file=sys.stderr)
    sys.exit(2)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def rate(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=count, default=32, help="per device")
    parser.add_argument("--grad-accum", type=count, default=1)
    parser.add_argument("--lr", type=rate, default=0.05)
    parser.add_argument("--precision", choices=["fp32", "tf32", *HALF_TYPES], default="fp32")
    parser.add_argument("--layout", choices=["NCHW", "NHWC"], default="NCHW")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--epochs", type=count, default=1)
    parser.add_argument("--steps", type=count, help="stop after this many optimiser steps, earlier runs' included")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--synthetic", action="store_true", help="train on generated images")
    parser.add_argument("--checkpoint-dir", type=Path, default=Path("checkpoints"), help="one that all nodes share")
    parser.add_argument("--checkpoint-every", type=count, metavar="STEPS")
    return parser.parse_args()


def read_idx(path: Path, header_size: int) -> Tensor:
    try:
        return torch.frombuffer(bytearray(gzip.decompress(path.read_bytes())), dtype=torch.uint8)[header_size:]
    except (OSError, EOFError, ValueError) as error:
        refuse(f"cannot read {path}: {error}\nInstall the package dataset-fashion-mnist, or use --data or --synthetic.")


def load_data(flags: argparse.Namespace) -> tuple[Tensor, Tensor]:
    if flags.synthetic:
        labels = torch.randint(10, (60000,))
        noise = torch.randint(128, (len(labels), 1, 28, 28), dtype=torch.uint8)
        return noise + (labels * 14).byte().view(-1, 1, 1, 1), labels
    images = read_idx(flags.data / "train-images-idx3-ubyte.gz", 16)
    return images.view(-1, 1, 28, 28), read_idx(flags.data / "train-labels-idx1-ubyte.gz", 8).long()


def convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    # Unlike batch norm, group norm gives the same result however the batch is split.
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.GroupNorm(4, outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(inputs, outputs, 3, 2), nn.ReLU(), convolution(outputs, outputs, 3, 1))
        self.shortcut = convolution(inputs, outputs, 1, 2)

    def forward(self, images: Tensor) -> Tensor:
        return torch.relu(self.body(images) + self.shortcut(images))


def experiment_of(settings: dict[str, Any]) -> dict[str, Any]:
    split = ("batch_size", "grad_accum", "ranks")
    rest = {name: value for name, value in settings.items() if name not in split}
    return {"global batch": math.prod(settings[name] for name in split), **rest}


class Trainer:
    def __init__(self, flags: argparse.Namespace, device: torch.device) -> None:
        self.flags, self.device, self.step = flags, device, 0
        self.settings = {name: getattr(flags, name) for name in SETTINGS} | {"ranks": WORLD_SIZE}
        self.path = flags.checkpoint_dir / "checkpoint.pt"
        self.layout = torch.channels_last if flags.layout == "NHWC" else torch.contiguous_format
        self.model = nn.Sequential(
            convolution(1, 16, 3, 1), nn.ReLU(), Block(16, 32), Block(32, 64),
            nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10),
        ).to(device, memory_format=self.layout)
        self.parallel = nn.parallel.DistributedDataParallel(self.model)
        self.optimiser = torch.optim.SGD(self.model.parameters(), flags.lr, momentum=0.9)
        self.scaler = torch.amp.GradScaler(device.type, init_scale=1024, enabled=flags.precision == "fp16")
        self.parts: dict[str, Any] = {"model": self.model, "optimiser": self.optimiser, "scaler": self.scaler}

    def total(self, *values: float) -> list[float]:
        sums = torch.tensor(values, dtype=torch.float64, device=self.device)
        dist.all_reduce(sums)
        return list(sums.tolist())

    def resume(self) -> None:
        if self.path.exists():
            try:
                saved = torch.load(self.path, map_location=self.device, weights_only=True)
                before = experiment_of(saved["settings"])
                changed = [f"{name} {before[name]}, not {value}"
                           for name, value in experiment_of(self.settings).items() if before[name] != value]
            except Exception as error:  # torch.load raises a different kind for each kind of damage
                refuse(f"cannot read {self.path}: {error}\nRemove it, or name another --checkpoint-dir.")
            if changed:
                refuse(f"{self.path} was made with {'; '.join(changed)}\nRemove it, or name another --checkpoint-dir.")
            for name, part in self.parts.items():
                part.load_state_dict(saved[name])
            self.step = saved["step"]
        if self.total(self.step)[0] != self.step * WORLD_SIZE:
            refuse(f"the ranks see different checkpoints: {self.path.parent} must be a folder that all nodes share")

    def save(self) -> None:
        """Every rank holds the same state, so rank 0 writes it and needs no peer to be alive."""
        if RANK != 0:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        with partial.open("wb") as file:
            state = {name: part.state_dict() for name, part in self.parts.items()}
            torch.save({**state, "step": self.step, "settings": self.settings}, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path)
        say(f"checkpoint at step {self.step}")

    def learn(self, images: Tensor, labels: Tensor) -> float:
        """Take one optimiser step on this rank's share of a global batch, and return that share's loss."""
        size, half = self.flags.batch_size, HALF_TYPES.get(self.flags.precision)
        images = (images.to(self.device) / 255).to(memory_format=self.layout)
        total = torch.zeros((), device=self.device)
        self.optimiser.zero_grad()
        for start in range(0, len(labels), size):
            with self.parallel.no_sync() if start + size < len(labels) else contextlib.nullcontext():
                with torch.autocast(self.device.type, half, enabled=half is not None):
                    scores = self.parallel(images[start:start + size])
                wanted = labels[start:start + size].to(self.device)
                loss = nn.functional.cross_entropy(scores.float(), wanted) / self.flags.grad_accum
                self.scaler.scale(loss).backward()
            total += loss.detach()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.step += 1
        return float(total)


def train(flags: argparse.Namespace, device: torch.device) -> int:
    torch.manual_seed(flags.seed)
    trainer = Trainer(flags, device)
    images, labels = load_data(flags)
    global_batch = flags.batch_size * flags.grad_accum * WORLD_SIZE
    if global_batch > len(labels):
        refuse(f"a global batch of {global_batch} is more than the {len(labels)} training images")
    trainer.resume()
    say(f"ranks {WORLD_SIZE}, global batch {global_batch}, rate {flags.lr}")
    if trainer.step:
        say(f"resumed from step {trainer.step}")

    per_epoch = len(labels) // global_batch
    last = min(flags.steps or math.inf, per_epoch * flags.epochs)
    order = None
    while trainer.step < last:
        epoch, position = divmod(trainer.step, per_epoch)
        if order is None or position == 0:
            order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(flags.seed + epoch))
        share = order[position * global_batch:(position + 1) * global_batch][RANK::WORLD_SIZE]
        loss = trainer.learn(images[share], labels[share])

        # Signals reach the ranks at different moments, or reach only one, so they are pooled with the loss.
        seen = set(received)
        received.difference_update(seen)
        loss, save, stop = trainer.total(loss, signal.SIGUSR1 in seen, signal.SIGTERM in seen)
        say(f"step {trainer.step} loss {loss / WORLD_SIZE:.6f}")
        if save or stop or (flags.checkpoint_every and trainer.step % flags.checkpoint_every == 0):
            trainer.save()
        if stop:
            # The first rank to leave may get the others killed, so none does until the file is written.
            trainer.total(0)
            return 128 + signal.SIGTERM
    say(f"finished at step {trainer.step}")
    return 0


def main() -> int:
    flags = parse_flags()
    device, backend = torch.device("cpu"), "gloo"
    if os.environ.get("TRAINRUN_DEVICES") != "cpu" and torch.cuda.is_available():
        # Slurm's --gpus-per-task shows each rank only its own device.
        index = int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()
        device, backend = torch.device("cuda", index), "nccl"
        torch.cuda.set_device(device)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = flags.precision == "tf32"
    torch.backends.cudnn.deterministic = True

    # A peer may never come, and a handler cannot end that wait. There is nothing to save yet, so TERM just kills.
    handler = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if signal.SIGTERM in received:
        return 128 + signal.SIGTERM
    dist.init_process_group(backend, store=None if WORLD_SIZE > 1 else dist.HashStore(),
                            rank=RANK, world_size=WORLD_SIZE)
    signal.signal(signal.SIGTERM, handler)
    try:
        return train(flags, device)
    except SystemExit as refusal:
        # Its traceback would keep the model alive, and with it the group's threads.
        return int(refusal.code or 0)
    finally:
        # Python drops its handlers as it exits, and a late USR1 would turn success into failure.
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        dist.destroy_process_group()


if __name__ == "__main__":
    sys.exit(main())
