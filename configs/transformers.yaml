version: 1
description: A script that gives its words to the Transformers Trainer
extends: framework
imports: transformers

options:
  --output_dir, --output-dir:                         {type: path, help: Where the Trainer saves; restarts resume from there}
  --resume_from_checkpoint, --resume-from-checkpoint: {type: path, help: The checkpoint that the first attempt starts from}

let:
  folders: "glob(join_path(output_dir, 'checkpoint-*')) if output_dir else []"
  # The Trainer writes this file last.
  checkpoints: "[folder for folder in folders if exists(join_path(folder, 'trainer_state.json'))]"
  resume_from: checkpoints[-1] if is_restart and checkpoints else resume_from_checkpoint

refuse:
  - if: >-
      may_restart and not is_restart and checkpoints and
      not (resume_from_checkpoint and realpath(resume_from_checkpoint) == realpath(checkpoints[-1]))
    message: |
      a restart would resume from '${checkpoints[-1]}', which is an earlier run's
      choose a new --output_dir, or go on with that run: --resume_from_checkpoint ${checkpoints[-1]}

warn:
  - if: may_restart and not output_dir
    message: without --output_dir, trainrun cannot name a checkpoint for a restart to resume from

command:
  - ${program} ${rest}
  - optional:
      - --output_dir ${output_dir}
      - --resume_from_checkpoint ${resume_from}
      - --per_device_train_batch_size ${batch_size}
      - --learning_rate ${scaled_lr}
      - --num_train_epochs ${epochs}
      - --seed ${seed}
  - if: batch_size or given('grad_accum')
    then: --gradient_accumulation_steps ${grad_accum}
  - if: precision
    then: --fp16 ${precision == 'fp16'} --bf16 ${precision == 'bf16'}
  - if: precision == 'tf32'
    then: --tf32 True
  - if: devices_are_cpu
    then: --use_cpu True

env:
  # Without it, each rank on a CPU is a world of its own.
  ACCELERATE_USE_CPU: {default: "True", if: lacks_gpus and world_size > 1}
