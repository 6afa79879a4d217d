version: 1
description: How the habana-* recipes scale out; extend it, and define log_name and a command

options:
  --kubernetes_run: {type: bool, bare: True, default: false, help: An outer mpirun has started one trainrun per rank}
  map_by:           {flags: [], env: MPI_MAP_BY, default: socket, choices: [socket, slot, none]}
  cores_per_worker: {flags: [], env: MPI_PE, type: int, min: 0}

let:
  log_name: "'training_run_log'"
  # The count in the launcher's own words. Under Kubernetes it may be per node or in all.
  workers: None
  placed: kubernetes_run and is_rank
  distributed: world_size > 1
  uses_hosts: gpus > 1 and not kubernetes_run
  starts_mpirun: distributed and engine == 'mpirun'
  tmp: join_path(env.HOME, 'tmp')

  listed_hosts: env.MULTI_HLS_IPS.split(',') if env.MULTI_HLS_IPS else []
  host_names: "[name.strip() for name in listed_hosts]"
  # MULTI_HLS_IPS reaches the files as it was typed.
  node_names: listed_hosts if host_names == hosts else hosts
  multi_node: bool(hosts) and not (in_allocation and nodes == 1 and not listed_hosts)

  # Two threads per core are assumed, unless the ranks are mapped by slot.
  cores: >-
    0 if bind or map_by == 'none' else
    cores_per_worker if cores_per_worker != None else
    cpu_count // gpus // (2 if map_by == 'socket' else 1)

  api_variables: [HABANA_HCCL_COMM_API, HABANA_NCCL_COMM_API]
  apis: "[env[name].lower() if name in env else '1' for name in api_variables]"
  uses_hcl: distributed and any(api in ['0', 'false'] for api in apis)
  writes_hcl: uses_hcl and not env.HCL_CONFIG_PATH and not kubernetes_run
  lists_ranks: multi_node and not hierarchical
  hierarchical: env.HOROVOD_HIERARCHICAL_ALLREDUCE == '1'
  hcl_path: >-
    env.HCL_CONFIG_AUTOGEN_PATH or
    join_path(tmp, 'hcl_config_' + str(world_size if lists_ranks else gpus) + '.json')
  hcl_port: env.HCL_PORT if 'HCL_PORT' in env else '53432'

  network: env.MPI_TCP_INCLUDE or (local_address and local_address + '/24')
  ssh_port: "'-p' + (env.DOCKER_SSHD_PORT or '3022')"
  remote_words: >-
    (['--mca', 'plm_rsh_args'] if mpi_flavor == 'openmpi4' else ['--prtemca', 'plm_ssh_args']) + [ssh_port]
    + (['--mca', 'btl_tcp_if_include', network] if network else [])
  prefix_words: "['--prefix', env.MPI_ROOT] if env.MPI_ROOT else []"
  forwarded_parts: [PATH, LD_, TF_, TPC_, GC_, HABANA, HBN, HOROVOD, SYN, HCL, HCCL, NCCL, LOG_LEVEL, ENABLE_]
  forwarded: >-
    [name for name in worker_env
     if name in ['VIRTUAL_ENV', 'MULTI_HLS_IPS'] or any(part in name for part in forwarded_parts)]

refuse:
  - if: placed and workers not in [None, gpus, world_size]
    message: ${workers} workers were asked for, but this job has ${world_size}, with ${gpus} per node
  - if: uses_hosts and not all(host_names)
    message: MULTI_HLS_IPS is '${env.MULTI_HLS_IPS}', which has an empty entry
  - if: distributed and not kubernetes_run and env.OMPI_COMM_WORLD_SIZE != None
    message: |
      this is already inside an MPI job
      start trainrun without mpirun, or add --kubernetes_run
  - if: distributed and not kubernetes_run and not env.HOME
    message: HOME is not set, and the logs and host files go to $HOME/tmp
  - if: starts_mpirun and mpi_flavor == 'hydra'
    message: |
      scaling out needs Open MPI 4 or 5, but the mpirun on PATH is Hydra (MPICH)
      put Open MPI first on PATH
  - for: i in range(len(apis))
    if: distributed and apis[i] not in ['0', '1', 'false', 'true']
    message: ${api_variables[i]} is '${env[api_variables[i]]}', but must be 0, 1, false or true
  - if: distributed and env.HCL_CONFIG_PATH and not readable(env.HCL_CONFIG_PATH)
    message: HCL_CONFIG_PATH names '${env.HCL_CONFIG_PATH}', which cannot be read
  - if: uses_hcl and kubernetes_run and not env.HCL_CONFIG_PATH
    message: with --kubernetes_run and the HCL API, HCL_CONFIG_PATH must name the job's HCL file
  - if: writes_hcl and not hcl_port.strip().replace('_', '').replace('+', '').isdigit()
    message: HCL_PORT is '${hcl_port}', but must be a port number
  - if: writes_hcl and nodes > 1 and engine != 'mpirun'
    message: |
      only mpirun can put the HCL file on every host
      set HCL_CONFIG_PATH to a file that all hosts can read
  - if: starts_mpirun and world_size != nodes * gpus
    message: every host must have the same number of workers

warn:
  - if: distributed and not kubernetes_run and processes < world_size
    message: one process is started, though the job is planned for ${world_size}
  - if: listed_hosts and not distributed
    message: MULTI_HLS_IPS has no effect with a single worker

hosts: ${host_names if uses_hosts and all(host_names) else None}
launcher: ${'mpirun' if distributed and not kubernetes_run else 'auto' if in_allocation and world_size == 1 else 'none'}
mpi: ${distributed}

engine_words:
  mpirun:
    - --allow-run-as-root --tag-output --merge-stderr-to-stdout
    # With this flag, Open MPI 5 loses all output.
    - if: mpi_flavor == 'openmpi4'
      then: --output-filename ${tmp}/${log_name}
    - if: cores
      then: --bind-to core --map-by ${map_by}:PE=${cores}
    - if: not cores and (bind or map_by == 'none' or cores_per_worker == 0)
      then: --bind-to none
    - if: not multi_node and core_count and gpus > core_count
      then: --oversubscribe
    - -np ${world_size}
    - if: multi_node
      then:
        - ${remote_words} ${'-hostfile' if mpi_flavor == 'openmpi4' else '--hostfile'} ${tmp}/hostfile
        - ${prefix_words}
        # A secret goes by name, which keeps its value out of the command line.
        - for: name in forwarded
          if: looks_secret(name, worker_env[name])
          then: -x ${name}
          else: -x ${name}=${worker_env[name]}

env:
  HCL_CONFIG_PATH: {value: "${hcl_path}", if: writes_hcl}

folders:
  - if: starts_mpirun
    then: ${tmp}

files:
  - if: starts_mpirun and multi_node
    path: ${tmp}/hostfile
    text: ${''.join(name + ' slots=' + str(gpus) + '\n' for name in node_names)}
  - if: writes_hcl and lists_ranks
    path: ${hcl_path}
    json:
      HCL_PORT: ${int(hcl_port)}
      HCL_RANKS: ${[name for name in node_names for _ in range(gpus)]}
  - if: writes_hcl and not lists_ranks
    path: ${hcl_path}
    json:
      HCL_PORT: ${int(hcl_port)}
      HCL_COUNT: ${gpus}

# Every host must have the same files at the same paths.
steps:
  - if: starts_mpirun and multi_node and writes_hcl
    run:
      - mpirun --allow-run-as-root --tag-output ${remote_words} ${prefix_words}
      - --hostfile ${tmp}/hostfile --map-by ppr:1:node --bind-to none ${write_files}
