version: 1
description: A script that calls jax.distributed.initialize(), with a process for each GPU
extends: [generic, framework]
imports: jax

env:
  JAX_COORDINATOR_ADDRESS: ${master_addr}:${master_port}
  JAX_PLATFORMS: {value: cpu, if: devices_are_cpu}

# JAX has no variables of its own for a process's place. It reads Slurm's, before it looks for any cloud.
per_rank:
  env:
    SLURM_JOB_ID: {default: "0"}
    SLURM_STEP_NODELIST: {default: "${master_addr}", if: engine != 'srun'}
    SLURM_NTASKS: ${world_size}
    SLURM_PROCID: ${rank}
    SLURM_LOCALID: ${local_rank}
