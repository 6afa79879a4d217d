"""Stands in for ResNet-50's train.py: checks what it is given, then runs a real Horovod allreduce."""

import argparse
import os
import socket

import horovod.torch as hvd
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int)
parser.add_argument("--lr", type=float)
parser.add_argument("--gpus")
parser.add_argument("--conv-layout")
options, _ = parser.parse_known_args()

hvd.init()
assert options.gpus == ",".join(map(str, range(hvd.local_size())))
assert options.lr == 0.256 * (options.batch_size / 256)
assert options.conv_layout == "NHWC"
assert (os.environ["HOROVOD_CYCLE_TIME"], os.environ["OMP_NUM_THREADS"]) == ("0.1", "1")
total = hvd.allreduce(torch.tensor(hvd.rank() + 1), op=hvd.Sum).item()
hosts = len(set(hvd.allgather_object(socket.gethostname())))
if hvd.rank() == 0:
    print(f"ranks {hvd.size()} on {hosts} hosts, global batch {options.batch_size}, sum {total}", flush=True)
