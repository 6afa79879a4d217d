version: 1
description: A script that uses MultiWorkerMirroredStrategy, with a worker for each GPU
extends: [generic, framework]
imports: tensorflow

env:
  TF_CONFIG: '{"cluster": {"worker": ${addresses}}, "task": {"type": "worker", "index": ${rank}}}'
  # A worker takes every GPU that it sees.
  CUDA_VISIBLE_DEVICES: {value: "${cuda_device}", if: not devices_are_cpu}
