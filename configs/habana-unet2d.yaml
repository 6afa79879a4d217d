version: 1
description: U-Net 2D medical image segmentation, with TensorFlow on Gaudi (Habana)
extends: habana

# The worker reads the same options, so it gets them as typed and applies the defaults itself.
options:
  --hvd_workers:    {type: int, help: "Workers per node (default: 1)"}
  gpus:             {flags: [], from: "None if hvd_workers == None or placed else max(hvd_workers, 1)"}
  -b, --batch_size: 8
  lr:               {flags: [--learning_rate], default: 0.0001}
  precision:        {flags: [-d, --dtype], default: bf16, choices: [fp32, bf16]}
  --seed:           0
  --exec_mode:
    default: train_and_evaluate
    choices: [train, train_and_predict, predict, evaluate, train_and_evaluate]
  --data_dir:            {type: path, required: true}
  --model_dir:           {type: path, default: /tmp/unet2d}
  --log_dir:             {type: path, default: /tmp/unet2d}
  --dump_config:         {type: path}
  --bf16_config_path:    {type: path, default: "${dir}/../../common/bf16_config/unet.json"}
  --tf_verbosity:        {type: int, choices: [0, 1, 2, 3]}
  --fold:                {type: int}
  --max_steps:           {type: int, default: 6400}
  --log_every:           {type: int, default: 100}
  --evaluate_every:      {type: int, default: 0}
  --warmup_steps:        {type: int, default: 200}
  --weight_decay:        {type: float, default: 0.0005}
  --augment:             false
  --no-augment:          false
  --benchmark:           false
  --no-benchmark:        false
  --use_xla, --xla:      false
  --no_xla:              false
  --resume_training:     false
  --no_hpu:              false
  --synth_data:          false
  --disable_ckpt_saving: false
  --use_horovod:         false
  --tensorboard_logging: false
  --log_all_workers:     false

let:
  workers: hvd_workers
  log_name: "'demo_unet2d'"

command:
  - ${python} ${dir}/unet2d.py
  - if: distributed
    then: --use_horovod
  - if: distributed and not given('hvd_workers')
    then: --hvd_workers ${gpus}
  - ${args}

reads: {if: not synth_data, then: "${data_dir}"}
writes: ${model_dir}
