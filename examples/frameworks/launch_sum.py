"""A script as they were written for torch.distributed.launch. It sums a number from each rank."""

import argparse

import torch
import torch.distributed as dist


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--local-rank", type=int, required=True)
    local_rank = parser.parse_args().local_rank
    device = torch.device("cuda", local_rank) if torch.cuda.is_available() else torch.device("cpu")
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    total = torch.tensor(dist.get_rank() + 1, device=device)
    dist.all_reduce(total)
    print(f"process {dist.get_rank()} of {dist.get_world_size()}: sum {total.item()}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
