"""Prints each checkpoint's BLEU score and the best, and writes them for TensorBoard.

usage: report_bleu.py EVENTS_FOLDER CHECKPOINT.bleu...
"""

import sys
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter


def read_score(path: Path) -> float:
    try:
        return float(path.read_text().split()[-1])
    except (IndexError, ValueError):
        sys.exit(f"{path} does not end with a score")


def scalar(tag: str, value: float, step: int) -> Event:
    return Event(wall_time=time.time(), step=step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=value)]))


def main() -> None:
    scores = [(read_score(path), path.stem) for path in map(Path, sys.argv[2:])]
    writer = EventFileWriter(sys.argv[1])
    for score, name in scores:
        step = name.rpartition("-")[2]
        writer.add_event(scalar("BLEU", score, int(step) if step.isdigit() else 0))
        print(f"BLEU {score} for {name}")
    best, name = max(scores)
    writer.add_event(scalar("accuracy", best, 0))
    writer.close()
    print(f"best BLEU {best} for {name}")


if __name__ == "__main__":
    main()
