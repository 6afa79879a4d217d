version: 1
description: DenseNet on ImageNet, with Keras on Gaudi (Habana)
extends: habana

# The worker reads the same options, so it gets them as typed and applies the defaults itself.
options:
  --num_workers_per_hls: {type: int, help: "Workers per node (default: 1)"}
  gpus:         {flags: [], from: "None if num_workers_per_hls == None or placed else max(num_workers_per_hls, 1)"}
  --batch_size: 256
  --epochs:     90
  --seed:
  lr:           {flags: [--initial_lr], default: 0.1}
  precision:    {flags: [--dtype], default: bf16, choices: [fp32, bf16]}
  --optimizer:                   {default: sgd, choices: [sgd, adam, rmsprop]}
  --model:                       {default: densenet121, choices: [densenet121, densenet161, densenet169]}
  --dataset_dir:                 {type: path, default: /data/imagenet/tf_records}
  --model_dir:                   {type: path, default: ./}
  --train_subset:                train
  --val_subset:                  validation
  --resume_from_checkpoint_path: {type: path}
  --evaluate_checkpoint_path:    {type: path}
  --dump_config:                 {type: path}
  --inputs:
  --hls_type:                    HLS1
  --steps_per_epoch:             {type: int}
  --validation_steps:            {type: int}
  --resume_from_epoch:           {type: int, default: 0}
  --warmup_epochs:               {type: int, default: 5}
  --save_summary_steps:          {type: int}
  --dropout_rate:                {type: float, default: 0.0}
  --weight_decay:                {type: float, default: 0.0001}
  --run_on_hpu:                  false
  --use_hpu_strategy:            false
  --deterministic:               false
  --kubernetes_run:              {type: switch}
  # `trainrun -n 8` alone says nothing about how the workers cooperate.
  adds_strategy: {flags: [], type: bool, default: "${not given('num_workers_per_hls')}"}
abbreviations: false

let:
  workers: num_workers_per_hls
  log_name: "'demo_densenet_log'"

warn:
  - if: distributed and not (use_hpu_strategy or adds_strategy)
    message: without --use_hpu_strategy, each of the ${world_size} workers trains alone

command:
  - ${python} ${dir}/train.py
  - if: distributed and not given('num_workers_per_hls')
    then: --num_workers_per_hls ${gpus}
  - if: distributed and adds_strategy and not use_hpu_strategy
    then: --use_hpu_strategy
  - ${args}

reads: ${dataset_dir}
writes: ${model_dir}
