"""Trains a tiny random GPT-2 on made-up tokens with the Trainer. Its flags are those of TrainingArguments."""

import gc
import os
import signal
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported after the group exists, it would keep that alive.
from transformers import (GPT2Config, GPT2LMHeadModel, HfArgumentParser, Trainer, TrainerCallback, TrainingArguments,
                          set_seed)

VOCABULARY, LENGTH, SAMPLES = 32, 8, 64


class SaveOnWarning(TrainerCallback):
    """On SIGUSR1, saves a checkpoint after the current step and exits, so that --requeue loses nothing."""

    def __init__(self) -> None:
        self.warned = self.leaving = False
        signal.signal(signal.SIGUSR1, lambda *_: setattr(self, "warned", True))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # The signal reaches the ranks at different moments, and all must save at the same step.
        warned = torch.tensor(int(self.warned), device=args.device)
        if dist.is_initialized():
            dist.all_reduce(warned)
        self.leaving = bool(warned)
        control.should_save |= self.leaving

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.leaving:
            if dist.is_initialized():
                dist.barrier()
            # The rest of the script would take the model for finished.
            os._exit(0)


def main() -> None:
    [arguments] = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
    set_seed(arguments.seed)
    # With no dropout, the result does not depend on how the batch is split.
    config = GPT2Config(vocab_size=VOCABULARY, n_positions=LENGTH, n_embd=16, n_layer=1, n_head=2, bos_token_id=0,
                        eos_token_id=0, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
    data = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(VOCABULARY, (SAMPLES, LENGTH))]
    trainer = Trainer(GPT2LMHeadModel(config), arguments, train_dataset=data, callbacks=[SaveOnWarning()])
    trainer.accelerator.print(f"ranks {arguments.world_size}")
    trainer.train(resume_from_checkpoint=arguments.resume_from_checkpoint)
    trainer.save_model()


if __name__ == "__main__":
    main()
    # With gloo, PyTorch can deadlock at the exit if the model outlives the process group.
    gc.collect()
    if dist.is_initialized():
        dist.destroy_process_group()
