"""Fits a small network to made-up data in a plain loop with an Accelerator."""

import argparse
import gc

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported after the group exists, it would keep that alive.
from accelerate import Accelerator
from accelerate.utils import set_seed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--save", default="weights.pt")
    options = parser.parse_args()

    # The precision and the accumulation come from its variables.
    accelerator = Accelerator()
    set_seed(options.seed)
    inputs = torch.randn(64, 4)
    data = torch.utils.data.TensorDataset(inputs, inputs.sum(1, keepdim=True))
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    model, optimizer, loader = accelerator.prepare(model, torch.optim.SGD(model.parameters(), options.lr),
                                                   torch.utils.data.DataLoader(data, options.batch_size))
    for epoch in range(options.epochs):
        for features, targets in loader:
            with accelerator.accumulate(model):
                loss = torch.nn.functional.mse_loss(model(features), targets)
                accelerator.backward(loss)
                optimizer.step()
                optimizer.zero_grad()
        accelerator.print(f"epoch {epoch} on {accelerator.num_processes} ranks: loss {loss.item():.4f}")
    accelerator.save(accelerator.get_state_dict(model), options.save)


if __name__ == "__main__":
    main()
    # With gloo, PyTorch can deadlock at the exit if the model outlives the process group.
    gc.collect()
    if dist.is_initialized():
        dist.destroy_process_group()
