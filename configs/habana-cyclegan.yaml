version: 1
description: CycleGAN image translation, with Keras on Gaudi (Habana)
extends: habana

# The worker reads the same options, so it gets them as typed and applies the defaults itself.
options:
  --hvd_workers:    {type: int, help: "Workers per node (default: 1)"}
  gpus:             {flags: [], from: "None if hvd_workers == None or placed else max(hvd_workers, 1)"}
  -b, --batch_size: 2
  -e, --epochs:     200
  precision:        {flags: [-d, --data_type], default: bf16, choices: [bf16, fp32]}
  --logdir:               {type: path, default: ./model_checkpoints/exp_alt_pool_no_tv}
  --dataset_dir:          {type: path, default: dataset}
  --hls_type:             HLS1
  --dumps_config:         {type: path}
  --buffer:               {type: int, default: 256}
  --steps_per_epoch:      {type: int}
  --resize:               {type: int, default: 286}
  --crop:                 {type: int, default: 256}
  --monitor_freq:         {type: int, default: 5}
  --save_freq:            {type: int, default: 1}
  --pool_size:            {type: int, default: 50}
  --cosine_decay_delay:   {type: int, default: 100}
  --warmup_epochs:        {type: int, default: 25}
  --generator_lr:         {type: float, default: 0.0004}
  --discriminator_lr:     {type: float, default: 0.0002}
  --log_all_workers:      false
  --use_hooks:            false
  --no_hpu:               false
  --use_horovod:          false
  --use_tf_instance_norm: false
  --restore:              false
  --no_train:             false
  --no_test:              false
  --no_lr_optimizer:      false
  --run_deterministic:    false

let:
  workers: hvd_workers
  log_name: "'cycle_gan'"

command:
  - ${python} ${dir}/cycle_gan.py
  - if: distributed
    then: --use_horovod
  - if: distributed and not given('hvd_workers')
    then: --hvd_workers ${gpus}
  - ${args}

writes: ${logdir}
