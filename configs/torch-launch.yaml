version: 1
description: A script written for torch.distributed.launch, which expects --local-rank
extends: [generic, framework]

options:
  --rank-flag: {default: local-rank, help: "The flag's name; before PyTorch 2.0 it was local_rank"}

command:
  - ${program} --${rank_flag}=${local_rank} ${rest}
  - for: flag in added
    optional: ${flag}
