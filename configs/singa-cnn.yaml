version: 1
description: Distributed CNNs on CIFAR or MNIST, with Apache SINGA

options:
  model:      {positional: true, choices: [resnet, xceptionnet, cnn, mlp]}
  data:       {positional: true, choices: [cifar10, cifar100, mnist]}
  gpus:       {flags: [-w, --world-size], default: 2}
  batch_size: 32
  lr:         {flags: [-l, --learning-rate], default: 0.005}
  epochs:     {flags: [-m, --max-epoch], default: 10}
  precision:  {flags: [-p], default: float32, choices: {fp32: float32, fp16: float16}}
  -d, --dist-option:
    default: plain
    choices: [plain, half, partialUpdate, sparseTopK, sparseThreshold]
    help: How gradients are exchanged
  -s, --sparsification: {type: float, min: 0, max: 1, default: 0.05}
  -g, --disable-graph:  false
  -v, --log-verbosity:  {type: int, default: 0}

let:
  # train_mpi.py ignores -p in its optimiser.
  needs_forks: precision != 'float32'
  forks: engine == 'none' and not is_rank

refuse:
  - if: dist_option == 'partialUpdate' and not disable_graph
    message: |
      partialUpdate does not work with the graph
      add -g
  - if: needs_forks and not forks
    message: |
      only train_multiprocess.py honours ${precision}, and it starts its own ranks on one machine
      run trainrun directly, with --launcher none

python: python
mpi: true
launcher: ${'none' if needs_forks else 'auto' if in_allocation else 'mpirun'}

# The scripts' defaults differ between SINGA's folders, so every value is passed.
command:
  - ${python} ${dir}/${'train_multiprocess.py' if forks else 'train_mpi.py'} ${model} ${data}
  - -p ${precision} -m ${epochs} -b ${batch_size} -l ${scaled_lr}
  - if: forks
    then: -w ${gpus}
  - -d ${dist_option} -s ${sparsification} -v ${log_verbosity}
  - if: disable_graph
    then: -g
