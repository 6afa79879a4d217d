"""A plain DistributedDataParallel script with no set-up of its own. Its one word is the number of steps."""

import sys
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
if dist.get_rank() == 0:
    print(f"ranks {dist.get_world_size()}", flush=True)
for step in range(1, int(sys.argv[1]) + 1):
    optimizer.zero_grad()
    model(torch.randn(8, 64)).sum().backward()
    optimizer.step()
    if dist.get_rank() == 0:
        print(f"step {step}", flush=True)
    time.sleep(0.05)
