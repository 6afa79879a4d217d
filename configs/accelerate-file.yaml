version: 1
description: An accelerate config file, as defaults for the settings and as the variables that it stands for

options:
  --config_file, --config-file:
    default: ${usual_file if exists(usual_file) else ''}
    help: An accelerate config, as for `accelerate launch`
  gpus:       {flags: [], default: "${config.num_processes // machines if config.get('num_processes', 0) > 0 else None}"}
  nodes:      {flags: [], default: "${config.num_machines}"}
  grad_accum: {flags: [], default: "${None if str(zero.get('gradient_accumulation_steps', 'auto')) == 'auto' else zero.gradient_accumulation_steps}"}
  precision:  {flags: [], default: "${config.mixed_precision if config.mixed_precision in ['fp16', 'bf16'] else None}"}

devices: ${'cpu' if config.use_cpu or kind == 'MULTI_CPU' else None if gpu_ids == 'all' else gpu_ids}

let:
  cache: env.XDG_CACHE_HOME or join_path(env.HOME or '/', '.cache')
  usual_file: join_path(env.HF_HOME or join_path(cache, 'huggingface'), 'accelerate/default_config.yaml')
  nothing: {}
  config: load(config_file) if config_file else nothing
  kind: config.get('distributed_type', 'NO')
  machines: config.get('num_machines', 1)
  gpu_ids: str(config.get('gpu_ids', 'all'))
  dynamo: config.get('dynamo_config', nothing)
  fsdp: config.get('fsdp_config', nothing)
  zero: config.get('deepspeed_config', nothing)
  zero_file: load(zero.deepspeed_config_file) if zero.deepspeed_config_file else nothing
  uses_fsdp: kind == 'FSDP'
  uses_zero: kind == 'DEEPSPEED'
  sets_dynamo: not uses_zero

  # The sections and keys that are honoured below, or that only say how accelerate itself would start ranks.
  known_keys:
    config: [
      compute_environment, distributed_type, mixed_precision, num_processes, num_machines, gpu_ids, use_cpu, debug,
      enable_cpu_affinity, main_process_port, dynamo_config, fsdp_config, deepspeed_config, ipex_config,
      rdzv_backend, same_network, main_training_function, downcast_bf16, tpu_use_sudo]
    dynamo_config: [
      dynamo_backend, dynamo_mode, dynamo_use_fullgraph, dynamo_use_dynamic, dynamo_use_regional_compilation]
    fsdp_config: [
      fsdp_version, fsdp_sharding_strategy, fsdp_reshard_after_forward, fsdp_offload_params, fsdp_min_num_params,
      fsdp_auto_wrap_policy, fsdp_transformer_layer_cls_to_wrap, fsdp_backward_prefetch, fsdp_state_dict_type,
      fsdp_forward_prefetch, fsdp_use_orig_params, fsdp_cpu_ram_efficient_loading, fsdp_sync_module_states,
      fsdp_activation_checkpointing, fsdp_ignored_modules]
    deepspeed_config: [
      zero_stage, gradient_accumulation_steps, gradient_clipping, offload_optimizer_device, offload_param_device,
      zero3_init_flag, zero3_save_16bit_model, deepspeed_config_file, deepspeed_moe_layer_cls_names,
      deepspeed_multinode_launcher]
    ipex_config: []

refuse:
  # `accelerate config` writes many keys with a value that asks for nothing.
  - for: section in known_keys
    then:
      - for: key in config if section == 'config' else config.get(section, nothing)
        if: key not in known_keys[section] and bool(config.get(key if section == 'config' else section + '.' + key))
        message: |
          trainrun cannot honour '${key}' in ${config_file}
          remove it; if it names hosts or ranks, those come from the job, --hosts, or --node-rank and --master-addr
  - if: config_file and 'distributed_type' not in config
    message: |
      ${config_file} has no 'distributed_type', so it is no accelerate config
      if --config_file is the script's own flag, put -- before the script
  - if: kind not in ['NO', 'MULTI_CPU', 'MULTI_GPU', 'FSDP', 'DEEPSPEED']
    message: trainrun cannot honour 'distributed_type' ${kind} in ${config_file}
  - if: config.get('compute_environment', 'LOCAL_MACHINE') != 'LOCAL_MACHINE'
    message: trainrun cannot honour 'compute_environment' ${config.compute_environment} in ${config_file}
  - if: not given('precision') and (config.mixed_precision or 'no') not in ['no', 'fp16', 'bf16']
    message: trainrun cannot honour 'mixed_precision' ${config.mixed_precision} in ${config_file}
  - if: config.get('num_processes', 0) > 0 and config.num_processes % machines != 0
    message: "'num_processes' in ${config_file} cannot be shared among ${machines} machines"
  - if: (uses_fsdp or uses_zero) and devices_are_cpu
    message: "'distributed_type' is ${kind} in ${config_file}, which accelerate would ignore on CPUs"
  - if: uses_fsdp and fsdp.get('fsdp_cpu_ram_efficient_loading', True) and not fsdp.get('fsdp_sync_module_states', True)
    message: "'fsdp_cpu_ram_efficient_loading' in ${config_file} needs 'fsdp_sync_module_states'"
  # accelerate lets a number in DeepSpeed's own file beat the plan's.
  - for: pair in [['train_micro_batch_size_per_gpu', batch_size], ['train_batch_size', global_batch_size],
                  ['gradient_accumulation_steps', grad_accum if batch_size or given('grad_accum') else None]]
    if: pair[1] != None and str(zero_file.get(pair[0], 'auto')) not in ['auto', str(pair[1])]
    message: |
      '${pair[0]}' is ${zero_file[pair[0]]} in ${zero.deepspeed_config_file}, but the plan has ${pair[1]}
      write "auto" there
  - if: scaled_lr != None and zero_file.get('optimizer.params.lr', 'auto') not in ['auto', scaled_lr]
    message: |
      the rate is ${zero_file.optimizer.params.lr} in ${zero.deepspeed_config_file}, but the plan has ${scaled_lr}
      write "auto" there
  - for: half in ['fp16', 'bf16']
    if: given('precision') and zero_file.get(half + '.enabled', 'auto') not in ['auto', precision == half]
    message: |
      '${half}.enabled' in ${zero.deepspeed_config_file} contradicts the precision that was given
      write "auto" there

warn:
  - if: (uses_fsdp or uses_zero) and lacks_gpus
    message: no GPU was found, and on CPUs accelerate ignores 'distributed_type' ${kind} in ${config_file}
  - if: config.enable_cpu_affinity
    message: "'enable_cpu_affinity' in ${config_file} has no effect, as under `accelerate launch`; use --bind numa"
  - if: uses_zero and dynamo.get('dynamo_backend', 'no').upper() != 'NO'
    message: "'dynamo_config' in ${config_file} has no effect with DeepSpeed, as under `accelerate launch`"

env:
  MASTER_PORT: ${config.main_process_port}
  ACCELERATE_DEBUG_MODE: {value: "true", if: config.debug}
  KMP_BLOCKTIME: {default: "1", if: config.use_cpu}

  ACCELERATE_DYNAMO_BACKEND:                  {if: sets_dynamo, value: "${dynamo.get('dynamo_backend', 'no').upper()}"}
  ACCELERATE_DYNAMO_MODE:                     {if: sets_dynamo, value: "${dynamo.get('dynamo_mode', 'default')}"}
  ACCELERATE_DYNAMO_USE_FULLGRAPH:            {if: sets_dynamo, value: "${dynamo.get('dynamo_use_fullgraph', False)}"}
  ACCELERATE_DYNAMO_USE_DYNAMIC:              {if: sets_dynamo, value: "${dynamo.get('dynamo_use_dynamic', False)}"}
  ACCELERATE_DYNAMO_USE_REGIONAL_COMPILATION: {if: sets_dynamo, value: "${dynamo.get('dynamo_use_regional_compilation', False)}"}

  ACCELERATE_USE_FSDP:            {if: uses_fsdp, value: "true"}
  FSDP_VERSION:                   {if: uses_fsdp, value: "${fsdp.get('fsdp_version', 1)}"}
  FSDP_SHARDING_STRATEGY:         {if: uses_fsdp, value: "${fsdp.get('fsdp_sharding_strategy', 'FULL_SHARD')}"}
  FSDP_MIN_NUM_PARAMS:            {if: uses_fsdp, value: "${fsdp.get('fsdp_min_num_params', 100000000)}"}
  FSDP_AUTO_WRAP_POLICY:          {if: uses_fsdp, value: "${fsdp.fsdp_auto_wrap_policy}"}
  FSDP_TRANSFORMER_CLS_TO_WRAP:   {if: uses_fsdp, value: "${fsdp.fsdp_transformer_layer_cls_to_wrap}"}
  FSDP_BACKWARD_PREFETCH:         {if: uses_fsdp, value: "${fsdp.fsdp_backward_prefetch}"}
  FSDP_STATE_DICT_TYPE:           {if: uses_fsdp, value: "${fsdp.fsdp_state_dict_type}"}
  FSDP_IGNORED_MODULES:           {if: uses_fsdp, value: "${fsdp.fsdp_ignored_modules}"}
  FSDP_RESHARD_AFTER_FORWARD:     {if: uses_fsdp, value: "${str(fsdp.get('fsdp_reshard_after_forward', True)).lower()}"}
  FSDP_OFFLOAD_PARAMS:            {if: uses_fsdp, value: "${str(fsdp.get('fsdp_offload_params', False)).lower()}"}
  FSDP_FORWARD_PREFETCH:          {if: uses_fsdp, value: "${str(fsdp.get('fsdp_forward_prefetch', False)).lower()}"}
  FSDP_USE_ORIG_PARAMS:           {if: uses_fsdp, value: "${str(fsdp.get('fsdp_use_orig_params', True)).lower()}"}
  FSDP_CPU_RAM_EFFICIENT_LOADING: {if: uses_fsdp, value: "${str(fsdp.get('fsdp_cpu_ram_efficient_loading', True)).lower()}"}
  FSDP_SYNC_MODULE_STATES:        {if: uses_fsdp, value: "${str(fsdp.get('fsdp_sync_module_states', True)).lower()}"}
  FSDP_ACTIVATION_CHECKPOINTING:  {if: uses_fsdp, value: "${str(fsdp.get('fsdp_activation_checkpointing', False)).lower()}"}

  ACCELERATE_USE_DEEPSPEED:                      {if: uses_zero, value: "true"}
  ACCELERATE_DEEPSPEED_ZERO_STAGE:               {if: uses_zero, value: "${zero.zero_stage}"}
  ACCELERATE_DEEPSPEED_CONFIG_FILE:              {if: uses_zero, value: "${zero.deepspeed_config_file}"}
  ACCELERATE_DEEPSPEED_MOE_LAYER_CLS_NAMES:      {if: uses_zero, value: "${zero.deepspeed_moe_layer_cls_names}"}
  ACCELERATE_GRADIENT_CLIPPING:                  {if: uses_zero, value: "${zero.gradient_clipping}"}
  ACCELERATE_DEEPSPEED_OFFLOAD_OPTIMIZER_DEVICE: {if: uses_zero, value: "${zero.offload_optimizer_device}"}
  ACCELERATE_DEEPSPEED_OFFLOAD_PARAM_DEVICE:     {if: uses_zero, value: "${zero.offload_param_device}"}
  ACCELERATE_DEEPSPEED_ZERO3_INIT:
    {if: uses_zero and zero.zero3_init_flag != None, value: "${str(zero.zero3_init_flag).lower()}"}
  ACCELERATE_DEEPSPEED_ZERO3_SAVE_16BIT_MODEL:
    {if: uses_zero and zero.zero3_save_16bit_model != None, value: "${str(zero.zero3_save_16bit_model).lower()}"}
  ACCELERATE_CONFIG_DS_FIELDS:
    if: uses_zero
    value: ${','.join([key for key in zero] + (['mixed_precision'] if config.mixed_precision != None and not given('precision') else []))}
  PYTHONPATH: {if: uses_zero, prepend: "${realpath('.')}"}
