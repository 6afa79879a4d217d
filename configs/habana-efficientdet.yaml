version: 1
description: EfficientDet object detection on COCO, with TensorFlow on Gaudi (Habana)
extends: habana

options:
  --use_horovod:    {type: int, bare: 8, help: Scale out to this many workers per node; 8 if no number follows}
  # The worker has no such flag.
  --kubernetes_run: {in_args: not distributed}
  gpus:             {flags: [], from: "None if use_horovod == None or placed else max(use_horovod, 1)"}
  batch_size:       {flags: []}
  epochs:           {flags: []}
  precision:        {flags: [], choices: [fp32, bf16]}
unknown: forward
# The worker prints its own flags.
help_option: forward

let:
  workers: use_horovod
  log_name: "'demo_efficientdet'"
  distributed: world_size > 1 or use_horovod != None

refuse:
  - if: batch_size != None and any(word.split('=')[0] == '--train_batch_size' for word in rest)
    message: the batch size is given both before the recipe and as --train_batch_size
  - if: use_horovod != None and use_horovod < 2 and not kubernetes_run
    message: |
      --use_horovod needs at least 2 workers, not ${use_horovod}
      leave it out for a single worker
  - if: precision == 'bf16' and any(word.split('=')[0] == '--hparams' for word in rest)
    message: |
      --hparams would replace the ones that select bf16
      leave --precision out, and add use_bfloat16=true to --hparams

command:
  - ${python} ${dir}/main.py
  - if: distributed and use_horovod == None
    then: --use_horovod ${gpus}
  - optional:
      - --train_batch_size ${batch_size}
      - --num_epochs ${epochs}
  - if: precision == 'bf16'
    then: --hparams num_classes=91,use_bfloat16=true
  - ${args}
