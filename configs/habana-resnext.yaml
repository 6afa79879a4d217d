version: 1
description: ResNeXt-101 on ImageNet, with TensorFlow on Gaudi (Habana)
extends: habana-imagenet

let:
  log_name: "'demo_resnext_log'"

command:
  - ${python} ${dir}/imagenet_main.py
  - if: distributed
    then: --use_horovod
  - optional:
      - --batch_size ${batch_size}
      - --train_epochs ${epochs}
      - --dtype ${precision}
      - --data_format ${layout}
  - ${rest}
