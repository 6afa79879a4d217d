"""Fits a small network to made-up data through LightningCLI."""

import gc
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported after the group exists, it would keep that alive.
from lightning.pytorch import LightningDataModule, LightningModule
from lightning.pytorch.cli import LightningCLI


class Network(LightningModule):
    def __init__(self, lr: float = 0.1) -> None:
        super().__init__()
        self.lr = lr
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))

    def training_step(self, batch: Any) -> Any:
        features, targets = batch
        return torch.nn.functional.mse_loss(self.layers(features), targets)

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD(self.parameters(), self.lr)


class Sums(LightningDataModule):
    def __init__(self, batch_size: int = 8) -> None:
        super().__init__()
        self.batch_size = batch_size

    def train_dataloader(self) -> Any:
        inputs = torch.randn(64, 4, generator=torch.Generator().manual_seed(0))
        data = torch.utils.data.TensorDataset(inputs, inputs.sum(1, keepdim=True))
        # A sampler of our own gives the same order on any number of ranks, one included.
        sampler = torch.utils.data.DistributedSampler(data, self.trainer.world_size, self.trainer.global_rank)
        return torch.utils.data.DataLoader(data, self.batch_size, sampler=sampler)


def main() -> None:
    # The network saves no hyperparameters, and support for that would need a newer jsonargparse than 4.37.
    LightningCLI(Network, Sums, seed_everything_default=1, trainer_defaults={"max_epochs": 2},
                 load_from_checkpoint_support=False)


if __name__ == "__main__":
    main()
    # With gloo, PyTorch can deadlock at the exit if the model outlives the process group.
    gc.collect()
    if dist.is_initialized():
        dist.destroy_process_group()
