version: 1
description: ResNet-50 on ImageNet, with Keras on Gaudi (Habana)
extends: habana-imagenet

options:
  lr: {flags: []}
  # An option, so that a record keeps the rate on any number of workers.
  lars_rate: {flags: [], default: "${9.5 if distributed or num_workers_per_hls not in [None, 1] else 2.5}"}

let:
  log_name: "'demo_resnet_keras_log'"
  # The worker's words with `=` and blanks taken out, so that both forms of a flag look alike.
  packed: "''.join(' '.join(rest).replace('=', ' ').split())"
  uses_horovod: "'--use_horovod' in rest"
  uses_strategy: not uses_horovod and '--distribution_strategy' in packed
  hierarchical: "'--horovod_hierarchical_allreduce' in rest or env.HOROVOD_HIERARCHICAL_ALLREDUCE == '1'"
  lars_defaults:
    - [--base_learning_rate, "${None if lr != None else lars_rate}"]
    - [--warmup_epochs, 3]
    - [--lr_schedule, polynomial]
    - [--label_smoothing, 0.1]
    - [--weight_decay, 0.0001]
    - [--single_l2_loss_op]
  # `trainrun -n 8` alone says nothing about how the workers cooperate, so Horovod is chosen.
  adds_horovod: distributed and not uses_horovod and not uses_strategy and not given('num_workers_per_hls')

refuse:
  - if: lr != None and '--base_learning_rate' in rest_flags
    message: the rate is given both before the recipe and as --base_learning_rate
  - if: distributed and not (uses_horovod or uses_strategy or adds_horovod)
    message: |
      several workers would each train alone
      add --use_horovod or --distribution_strategy hpu
  - if: distributed and uses_strategy and '--distribution_strategyoff' in packed.lower()
    message: |
      with --distribution_strategy off, several workers would each train alone
      use --distribution_strategy hpu, or --use_horovod

env:
  HOROVOD_HIERARCHICAL_ALLREDUCE: {value: 1, if: "'--horovod_hierarchical_allreduce' in rest"}

command:
  - ${python} ${dir}/resnet_ctl_imagenet_main.py
  - if: adds_horovod
    then: --use_horovod
  - if: distributed and uses_strategy
    then: --use_tf_while_loop=False
  - optional:
      # A distribution strategy divides the batch itself.
      - --batch_size ${global_batch_size if uses_strategy else batch_size}
      - --base_learning_rate ${scaled_lr}
      - --train_epochs ${epochs}
      - --dtype ${precision}
      - --data_format ${layout}
  - ${rest}
  - if: "'--optimizerLARS' in packed"
    then:
      - for: flag in lars_defaults
        if: flag[0] not in rest_flags and '--no' + flag[0][2:] not in rest_flags
        optional: ${flag}
