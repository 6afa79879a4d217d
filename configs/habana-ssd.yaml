version: 1
description: SSD ResNet-34 object detection on COCO, with TensorFlow on Gaudi (Habana)
extends: [habana, habana-jemalloc]

# The worker reads the same options, so it gets them as typed and applies the defaults itself.
options:
  --hvd_workers:         {type: int, help: "Workers in all; above 1, the job scales out (default: 1)"}
  --num_workers_per_hls: {type: int, help: "Workers per node (default: --hvd_workers on one node, else 8)"}
  gpus:
    flags: []
    from: >-
      None if hvd_workers == None or placed else
      1 if hvd_workers <= 1 else
      max(num_workers_per_hls, 1) if num_workers_per_hls != None else
      8 if listed_hosts else hvd_workers
  -b, --batch_size: 128
  -e, --epochs:     {type: float, default: 50}
  lr:               {flags: [--base_lr], default: 0.003}
  precision:        {flags: [-d, --dtype], default: bf16, choices: [fp32, bf16]}
  --mode:                        {default: train, choices: [train, eval]}
  --inference:                   {type: path}
  --model_dir:                   {type: path, default: /tmp/ssd}
  --resnet_checkpoint:           {type: path, default: /data/ssd_r34-mlperf}
  --data_dir:                    {type: path, default: /data/coco2017/ssd_tf_records}
  --recipe_cache:                {type: path, default: /tmp/ssd_recipe_cache/}
  --k:                           {type: int, default: 0}
  --eval_samples:                {type: int, default: 5000}
  --num_examples_per_epoch:      {type: int, default: 117266}
  -s, --steps:                   {type: int, default: 0}
  -v, --log_step_count_steps:    {type: int, default: 1}
  --keep_ckpt_max:               {type: int, default: 20}
  --save_summary_steps:          {type: int, default: 1}
  --lr_warmup_epoch:             {type: float, default: 5.0}
  --weight_decay:                {type: float, default: 0.0005}
  -c, --save_checkpoints_epochs: {type: float, default: 5.0}
  --use_horovod:                 false
  --no_hpu:                      false
  --distributed_bn:              false
  --vis_dataloader:              false
  --profiling:                   false
  --use_cocoeval_cc:             false
  -f, --use_fake_data:           false
  --static:                      false

let:
  workers: hvd_workers
  log_name: "'demo_ssd'"
  distributed: world_size > 1 or (kubernetes_run and (hvd_workers or 1) > 1)

refuse:
  - if: (hvd_workers or 1) > 1 and not distributed
    message: --hvd_workers ${hvd_workers} needs at least 2 workers per node

warn:
  - if: (hvd_workers or 1) > 1 and hvd_workers != world_size and not kubernetes_run
    message: --hvd_workers is ${hvd_workers}, but ${nodes} nodes x ${gpus} workers make ${world_size}

command:
  - ${python} ${dir}/ssd.py
  - if: distributed
    then: --use_horovod
  - if: distributed and not given('hvd_workers')
    then: --hvd_workers ${world_size} --num_workers_per_hls ${gpus}
  - ${args}

reads: {if: not use_fake_data, then: "${data_dir}"}
writes: ${model_dir}
