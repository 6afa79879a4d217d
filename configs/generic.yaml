version: 1
description: Any script or program, with the settings that were given as flags after its words

options:
  batch_size:     {flags: []}
  grad_accum:     {flags: []}
  model_parallel: {flags: []}
  lr:             {flags: []}
  precision:      {flags: []}
  layout:         {flags: []}
  epochs:         {flags: []}
  seed:           {flags: []}
unknown: forward

let:
  added:
    - [--batch-size, "${batch_size}"]
    - [--grad-accum, "${grad_accum if grad_accum > 1 else None}"]
    - [--lr, "${scaled_lr}"]
    - [--precision, "${precision}"]
    - [--layout, "${layout}"]
    - [--epochs, "${epochs}"]
    - [--seed, "${seed}"]
  typed_flags: "[word.split('=')[0].replace('_', '-') for word in rest if word.startswith('--')]"

refuse:
  - if: not program and not rest
    message: name the script or program to run
  - for: flag in added
    if: flag[1] != None and flag[0] in typed_flags
    message: |
      the worker's words already hold ${flag[0]}, which trainrun would add too
      give it once: either before the script or program, or after it

command:
  - ${program} ${rest}
  - for: flag in added
    optional: ${flag}

env:
  OMP_NUM_THREADS: {default: "${cpus_per_rank}"}
