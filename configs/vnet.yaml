version: 1
description: V-Net medical image segmentation, with TensorFlow and Horovod (NVIDIA)

options:
  --data_dir:   {type: path, required: true, help: Folder of the data set}
  --model_dir:  {type: path, required: true, help: Folder for checkpoints}
  --gpus:       {required: true, choices: [1, 8]}
  --precision:  {required: true, choices: [fp32, fp16]}
  --batch_size: 1
  --epochs:     40
  lr:           {flags: [--base_lr], default: 0.0001}

let:
  # These one-dash spellings work on Open MPI 4 alone. Anywhere else, trainrun writes the line.
  classic_line: engine == 'mpirun' and mpi_flavor == 'openmpi4' and not hosts

warn:
  - if: processes < world_size
    message: one process is started, though the job is planned for ${world_size}

python: python
mpi: true
engine_words:
  mpirun:
    - if: classic_line
      then:
        - -np ${gpus} -H localhost:${gpus} -bind-to none -map-by slot
        - -x NCCL_DEBUG=INFO -x LD_LIBRARY_PATH -x PATH
        - -mca pml ob1 -mca btl ^openib --allow-run-as-root
env:
  NCCL_DEBUG: {value: INFO, if: world_size > 1 and not classic_line}

command:
  - ${python} ${dir}/main.py --data_dir ${data_dir} --model_dir ${model_dir}
  - --exec_mode train_and_evaluate --batch_size ${batch_size}
  - if: precision == 'fp16'
    then: --use_amp
  - --augment --train_epochs ${epochs} --train_split 0.9 --split_seed 42 --base_lr ${scaled_lr}

reads: ${data_dir}
writes: ${model_dir}
