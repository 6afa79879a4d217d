version: 1
description: A script that uses an Accelerator, with the variables of `accelerate launch`
extends: [framework, accelerate-file]
imports: accelerate

options:
  precision: {flags: [], choices: {fp32: "no", fp16: fp16, bf16: bf16}}

let:
  # accelerate knows nothing of these four, so they go to the script as flags.
  added:
    - [--batch-size, "${batch_size}"]
    - [--lr,         "${scaled_lr}"]
    - [--epochs,     "${epochs}"]
    - [--seed,       "${seed}"]
  accumulates: bool(batch_size) or grad_accum > 1 or given('grad_accum')
  script_line: "' '.join(rest).replace('=', ' ').replace('_', '-') + ' '"

refuse:
  - if: "'--mixed-precision' in script_flags and given('precision')"
    message: the precision is ${precision}, but the script's words hold --mixed_precision too
  - if: >-
      '--gradient-accumulation-steps' in script_flags and accumulates and
      '--gradient-accumulation-steps ' + str(grad_accum) + ' ' not in script_line
    message: |
      the accumulation is ${grad_accum}, but the script's words hold --gradient_accumulation_steps too
      make the two agree; for a script that uses the Transformers Trainer, use the recipe 'transformers'

command:
  - ${program} ${rest}
  - for: flag in added
    optional: ${flag}

env:
  ACCELERATE_MIXED_PRECISION: ${precision or 'no'}
  ACCELERATE_GRADIENT_ACCUMULATION_STEPS: ${grad_accum if accumulates else zero.gradient_accumulation_steps}
  # Without it, each rank on a CPU is a world of its own.
  ACCELERATE_USE_CPU: {default: "True", if: devices_are_cpu or (lacks_gpus and world_size > 1)}
