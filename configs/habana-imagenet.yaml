version: 1
description: What habana-resnext and habana-resnet-keras share
extends: [habana, habana-jemalloc]

options:
  --num_workers_per_hls: {type: int, help: "Workers per node (default: 1)"}
  gpus:       {flags: [], from: "None if num_workers_per_hls == None or placed else max(num_workers_per_hls, 1)"}
  batch_size: {flags: []}
  epochs:     {flags: []}
  precision:  {flags: [], choices: [fp32, bf16]}
  layout:     {flags: [], choices: {NCHW: channels_first, NHWC: channels_last}}
unknown: forward
# The workers have flags of their own that start with -h.
help_option: exact

let:
  workers: num_workers_per_hls
  rest_flags: "[word.split('=')[0] for word in rest]"
  no_preloading: >-
    '--noexperimental_preloading' in rest
    or any('--experimental_preloading=' + off in word.lower() for word in rest for off in ['false', '0'])

refuse:
  - if: batch_size != None and ('-bs' in rest_flags or '--batch_size' in rest_flags)
    message: the batch size is given both before the recipe and among the worker's words

env:
  HBN_TF_REGISTER_DATASETOPS: {value: 1, if: not no_preloading}
