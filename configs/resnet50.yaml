version: 1
description: ResNet-50 v1.5 on ImageNet, with MXNet and Horovod (NVIDIA)

options:
  gpus:       {flags: [-n, --ngpus], default: 1}
  batch_size: {default: 192}
  epochs:     {flags: [-e, --num-epochs], default: 90}
  lr:         {flags: [-l, --lr], default: 0.256, scaling: linear, reference_batch: 256}
  precision:  {flags: [--dtype], default: float16, choices: {fp32: float32, fp16: float16}}
  layout:     {flags: []}
  seed:       {flags: []}
  --data-root:
    {type: path, default: /data/imagenet/train-val-recordio-passthrough, help: Folder of RecordIO files}
  --kv-store:
    {default: horovod, choices: [device, horovod], help: "With 'device', one process drives all the GPUs"}
  --data-backend:
    {default: dali-gpu, choices: [dali-gpu, dali-cpu, mxnet, synthetic], help: Input pipeline}
  --launcher:
    {default: horovod, choices: [horovod, slurm], help: What starts the ranks}
unknown: forward

let:
  half: precision == 'float16'
  channels: 4 if half and data_backend != 'mxnet' else 3
  inner_layout: layout or ('NHWC' if half else None)
  started_by: >-
    'none' if kv_store == 'device' else
    'horovodrun' if launcher == 'horovod' else
    'srun' if in_allocation or nodes > 1 else 'none'

refuse:
  - if: kv_store == 'device' and processes > 1
    message: |
      with --kv-store device one process drives every GPU, but this job has ${processes}
      use --kv-store horovod

warn:
  - if: kv_store == 'horovod' and launcher == 'horovod' and processes < world_size
    message: one process is started, though the job is planned for ${world_size}

python: python
launcher: ${started_by}
mpi: ${kv_store == 'horovod'}

command:
  - ${python} ${dir}/train.py
  - --data-train ${join_path(data_root, 'train.rec')} --data-train-idx ${join_path(data_root, 'train.idx')}
  - --data-val ${join_path(data_root, 'val.rec')} --data-val-idx ${join_path(data_root, 'val.idx')}
  - --dtype ${precision} --image-shape ${channels},224,224
  # The fused operators exist for NHWC only.
  - if: half and inner_layout == 'NHWC'
    then: --fuse-bn-relu 1 --fuse-bn-add-relu 1
  - if: inner_layout
    then:
      - --input-layout NCHW
      - --conv-layout ${inner_layout} --batchnorm-layout ${inner_layout} --pooling-layout ${inner_layout}
  - --kv-store ${kv_store} --data-backend ${data_backend} --lr ${scaled_lr}
  # The worker divides the batch among all ranks itself.
  - --gpus ${','.join(range(gpus))} --batch-size ${global_batch_size} --num-epochs ${epochs}
  - optional: --seed ${seed}
  - ${rest}

reads:
  - for: name in ['train.rec', 'train.idx', 'val.rec', 'val.idx']
    if: data_backend != 'synthetic'
    then: ${join_path(data_root, name)}

env:
  MXNET_UPDATE_ON_KVSTORE: 0
  MXNET_EXEC_ENABLE_ADDTO: 1
  MXNET_USE_TENSORRT: 0
  MXNET_GPU_WORKER_NTHREADS: 2
  MXNET_GPU_COPY_NTHREADS: 1
  MXNET_OPTIMIZER_AGGREGATION_SIZE: 60
  MXNET_HOROVOD_NUM_GROUPS: 16
  MXNET_EXEC_BULK_EXEC_MAX_NODE_TRAIN_FWD: 999
  MXNET_EXEC_BULK_EXEC_MAX_NODE_TRAIN_BWD: 25
  MXNET_ENABLE_CUDA_GRAPHS: 1
  MXNET_ASYNC_GPU_ENGINE: 1
  MXNET_CUDNN_AUTOTUNE_DEFAULT: 0
  HOROVOD_CYCLE_TIME: 0.1
  HOROVOD_FUSION_THRESHOLD: 67108864
  HOROVOD_ENABLE_ASYNC_COMPLETION: 1
  HOROVOD_BATCH_D2D_MEMCOPIES: 1
  HOROVOD_GROUPED_ALLREDUCES: 1
  OMP_NUM_THREADS: 1
