version: 1
description: ResNet-50 as submitted to MLPerf Training v0.6, with MXNet and Horovod (NVIDIA)

# Numbers keep their spelling, as in the submission's logs.
options:
  preset:     {env: DGXSYSTEM, default: DGX1}
  gpus:       {flags: [], from: None if resized else tasks_per_node or machine_gpus}
  nodes:      {flags: [], from: None if resized else machine_nodes}
  batch_size: {flags: [--batch-size]}
  lr:         {keep_text: true}
  epochs:     {flags: [--num-epochs]}
  seed:       {env: SEED, default: 1, keep_text: true}
  precision:  {flags: [--dtype], default: float16, choices: {fp32: float32, fp16: float16}}
  layout:     {flags: [], default: NHWC}
  --input-layout:       &layout {default: "${layout}", choices: [NCHW, NHWC]}
  --conv-layout:        *layout
  --batchnorm-layout:   *layout
  --pooling-layout:     *layout
  --kv-store:           {default: horovod, help: "With any other, one process drives all the GPUs"}
  --network:            resnet-v1b-normconv-fl
  --optimizer:          sgdwfastlars
  --data-root:          {type: path, default: /data, help: Folder of RecordIO files}
  --warmup-epochs:      {type: int, min: 0}
  --eval-offset:        {type: int, min: 0}
  --fuse-bn-relu:       {type: int, default: 1}
  --fuse-bn-add-relu:   {type: int, default: 1}
  --conv-algo:          {type: int, default: 1}
  --force-tensor-core:  {type: int, default: 1}
  --custom-bn-off:      {type: int}
  --verbose:            {type: int}
  --batchnorm-mom:      {type: float, default: 0.9, keep_text: true}
  --batchnorm-eps:      {type: float, default: 1e-5, keep_text: true}
  --dali-threads:       {type: int, min: 1, default: 3, env: DALI_THREADS, keep_text: true}
  --dali-prefetch-queue: {type: int, min: 1}
  --dali-cache-size:    {type: int, min: 0}
  --dali-roi-decode:    {type: int, keep_text: true}
  tasks_per_node: {flags: [], type: int, min: 1, env: SLURM_NTASKS_PER_NODE}
  machine_gpus:   {flags: [], type: int}
  machine_nodes:  {flags: [], type: int}
  streams: {flags: []}
  groups:  {flags: []}
  margin:  {flags: []}

presets:
  DGX1: &single
    {machine_nodes: 1, machine_gpus: 8, batch_size: 208, lr: 5, warmup_epochs: 5, eval_offset: 3, epochs: 72,
     dali_prefetch_queue: 5, dali_cache_size: 0, dali_roi_decode: 1, streams: 1, groups: 20, margin: 32}
  DGX2: {<<: *single, machine_gpus: 16, lr: 10}
  DGX1_multi: &multi
    {machine_nodes: 130, machine_gpus: 8, batch_size: 52, lr: 38, warmup_epochs: 25, eval_offset: 1, epochs: 90,
     dali_prefetch_queue: 3, dali_cache_size: 6144, dali_roi_decode: "${env.DALI_ROI_DECODE or 0}",
     streams: 2, groups: 16, margin: 64}
  DGX2_multi:
    {<<: *multi, machine_nodes: 96, machine_gpus: 16, batch_size: 39, lr: 40.7, warmup_epochs: 33, margin: 32}
  DGX2_multi_32x16x65:
    {<<: *multi, machine_nodes: 32, machine_gpus: 16, batch_size: 65, lr: 31.2, eval_offset: 3, epochs: 77,
     margin: 32, network: resnet-v1b-fl}

let:
  # A rank that is told another number per node takes the job's size as it finds it.
  resized: is_rank and tasks_per_node != None
  listed_gpus: tasks_per_node if resized else gpus
  horovod: kv_store == 'horovod'
  # Unless --bind is given, ranks get the CPUs, memory and adapter that they have on the preset's machine.
  hard_wired: horovod and bind == None
  machines:
    DGX1: {gpus: 8, cores: 40, adapters: [0, 1, 2, 3]}
    DGX2: {gpus: 16, cores: 48, adapters: [1, 2, 3, 4, 7, 8, 9, 10]}
  machine: machines[preset[:4]]
  first_core: local_rank * machine.cores // machine.gpus
  last_core: first_core + machine.cores // machine.gpus - 1

refuse:
  - if: horovod and (precision != 'float16' or input_layout != 'NHWC')
    message: under Horovod the worker takes only fp16 input in NHWC, not ${precision} in ${input_layout}
  - if: not horovod and processes > 1
    message: with --kv-store ${kv_store} one process drives every GPU, but this job has ${processes}
  - if: hard_wired and gpus > machine.gpus
    message: |
      the CPU numbers of the preset ${preset} cover ${machine.gpus} ranks per node, not ${gpus}
      add --bind numa, --bind cores or --bind none

warn:
  - if: horovod and processes < world_size
    message: one process is started, though the job is planned for ${world_size}
  - if: listed_gpus != gpus
    message: SLURM_NTASKS_PER_NODE is ${listed_gpus}, but this node has ${gpus} ranks
  - for: name in ['BATCHSIZE', 'LR']
    if: name in env
    message: the variable ${name} has no effect; give --batch-size or --lr
  - if: hard_wired and not hosts and cpu_count < 2 * machine.cores
    message: >-
      the preset ${preset} binds to ${2 * machine.cores} CPUs, but this machine has ${cpu_count};
      add --bind numa, --bind cores or --bind none

python: python
cwd: ${dir}
mpi: ${horovod}
launcher: ${'auto' if horovod else 'none'}
launcher_args:
  - if: engine == 'mpirun' and env.DEBUG != '0'
    then: ${'-l' if mpi_flavor == 'hydra' else '--tag-output'}

per_rank:
  before:
    - if: hard_wired
      then:
        - numactl --physcpubind=${first_core}-${last_core},${first_core + machine.cores}-${last_core + machine.cores}
        - --membind=${2 * local_rank // machine.gpus}
  env:
    OMPI_MCA_btl_openib_if_include: {value: "mlx5_${machine.adapters[local_rank // 2]}", if: hard_wired}

command:
  - ${python} train_imagenet.py --gpus ${','.join(range(listed_gpus))}
  # Under Horovod the worker's batch is per GPU; otherwise it divides it among its GPUs.
  - --batch-size ${batch_size if horovod else global_batch_size} --kv-store ${kv_store} --lr ${scaled_lr}
  - --lr-step-epochs pow2 --lars-eta 0.001 --label-smoothing 0.1 --wd 0.0002
  - --warmup-epochs ${warmup_epochs} --eval-period 4 --eval-offset ${eval_offset}
  - --optimizer ${optimizer} --network ${network} --num-layers 50 --num-epochs ${epochs}
  - --accuracy-threshold ${0.759 if optimizer in ['sgdwlars', 'sgdwfastlars'] else 0.749}
  - --seed ${seed} --dtype ${precision} --use-dali --disp-batches 20 --image-shape 4,224,224
  - --fuse-bn-relu ${fuse_bn_relu} --fuse-bn-add-relu ${fuse_bn_add_relu}
  - --min-random-area 0.05 --max-random-area 1.0 --conv-algo ${conv_algo} --force-tensor-core ${force_tensor_core}
  - --input-layout ${input_layout} --conv-layout ${conv_layout}
  - --batchnorm-layout ${batchnorm_layout} --pooling-layout ${pooling_layout}
  - --batchnorm-mom ${batchnorm_mom} --batchnorm-eps ${batchnorm_eps}
  - --data-train ${join_path(data_root, 'train.rec')} --data-train-idx ${join_path(data_root, 'train.idx')}
  - --data-val ${join_path(data_root, 'val.rec')} --data-val-idx ${join_path(data_root, 'val.idx')}
  - --dali-prefetch-queue ${dali_prefetch_queue} --dali-nvjpeg-memory-padding 256 --dali-threads ${dali_threads}
  - --dali-cache-size ${dali_cache_size} --dali-roi-decode ${dali_roi_decode}
  - optional:
      - --custom-bn-off ${custom_bn_off}
      - --verbose ${verbose}

reads:
  - for: name in ['train.rec', 'train.idx', 'val.rec', 'val.idx']
    then: ${join_path(data_root, name)}

env:
  NGPUS: ${listed_gpus}
  HOROVOD_CYCLE_TIME: 0.1
  HOROVOD_FUSION_THRESHOLD: 67108864
  HOROVOD_NUM_STREAMS: ${streams}
  MXNET_HOROVOD_NUM_GROUPS: ${groups}
  MXNET_CUDNN_SUPPLY_NORMCONV_CONSTANTS: 1
  MXNET_EXEC_BULK_EXEC_MAX_NODE_TRAIN_FWD: 999
  MXNET_EXEC_BULK_EXEC_MAX_NODE_TRAIN_BWD: 25
  NHWC_BATCHNORM_LAUNCH_MARGIN: ${margin}
  # The submission's container image supplied the rest, so the user's own values win.
  NVIDIA_MXNET_VERSION:             {default: 19.05}
  MXNET_UPDATE_ON_KVSTORE:          {default: 0}
  MXNET_EXEC_ENABLE_ADDTO:          {default: 1}
  MXNET_USE_TENSORRT:               {default: 0}
  MXNET_GPU_WORKER_NTHREADS:        {default: 1}
  MXNET_GPU_COPY_NTHREADS:          {default: 1}
  MXNET_CUDNN_AUTOTUNE_DEFAULT:     {default: 0}
  MXNET_OPTIMIZER_AGGREGATION_SIZE: {default: 54}
  NCCL_SOCKET_IFNAME:               {default: "^docker0,bond0,lo"}
  NCCL_BUFFSIZE:                    {default: 2097152}
  NCCL_NET_GDR_READ:                {default: 1}
  NCCL_MAX_NRINGS:                  {default: 8}
  HOROVOD_BATCH_D2D_MEMCOPIES:      {default: 1}
  HOROVOD_GROUPED_ALLREDUCES:       {default: 1}
  OMP_NUM_THREADS:                  {default: 1}
  OPENCV_FOR_THREADS_NUM:           {default: 1}
