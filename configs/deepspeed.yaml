version: 1
description: A script that calls deepspeed.initialize, with a filled-in copy of its JSON
extends: framework
imports: deepspeed

options:
  --deepspeed_config, --deepspeed-config: {type: path, help: "DeepSpeed's JSON, which is read and never changed"}
  precision: {flags: [], choices: [fp32, fp16, bf16]}

# The file's numbers count as given, so the arithmetic checks them and fills in the others.
set:
  batch_size:        ${fixed.train_micro_batch_size_per_gpu}
  global_batch_size: ${fixed.train_batch_size}
  grad_accum:        ${fixed.gradient_accumulation_steps}

let:
  nothing: {}
  theirs: load(deepspeed_config) if deepspeed_config else nothing
  fixed:
    train_micro_batch_size_per_gpu: ${None if theirs.train_micro_batch_size_per_gpu in ['auto'] else theirs.train_micro_batch_size_per_gpu}
    train_batch_size: ${None if theirs.train_batch_size in ['auto'] else theirs.train_batch_size}
    gradient_accumulation_steps: ${None if theirs.gradient_accumulation_steps in ['auto'] else theirs.gradient_accumulation_steps}
  # These schedulers replace the optimizer's rate with their own.
  warms_up: theirs.get('scheduler.type') in ['WarmupLR', 'WarmupDecayLR']
  ours:
    train_micro_batch_size_per_gpu: ${batch_size}
    train_batch_size: ${global_batch_size}
    gradient_accumulation_steps: ${grad_accum if batch_size or given('grad_accum') else None}
    optimizer: {params: {lr: "${scaled_lr if theirs.optimizer else None}"}}
    scheduler: {params: {warmup_max_lr: "${scaled_lr if warms_up else None}"}}
    fp16: {enabled: "${precision == 'fp16' if precision else None}"}
    bf16: {enabled: "${precision == 'bf16' if precision else None}"}
  keys: [train_micro_batch_size_per_gpu, train_batch_size, gradient_accumulation_steps,
         optimizer.params.lr, scheduler.params.warmup_max_lr, fp16.enabled, bf16.enabled]
  filled: merge(theirs, ours)
  # Jobs with other numbers may share the folder.
  copy: "'.trainrun/deepspeed-' + str(checksum(filled)) + '.json' if deepspeed_config else None"

refuse:
  - if: not deepspeed_config and (batch_size or given('grad_accum') or given('lr') or precision)
    message: |
      the batch, the rate and the precision go into DeepSpeed's JSON, but none is named
      add --deepspeed_config FILE, with no -- before it
  - for: key in keys
    if: ours.get(key) != None and theirs.get(key, 'auto') not in ['auto', ours.get(key)]
    message: |
      '${key}' is ${theirs.get(key)} in ${deepspeed_config}, but the plan has ${ours.get(key)}
      remove it there, or write "auto"
  - for: key in keys
    if: filled.get(key) in ['auto']
    message: |
      '${key}' is "auto" in ${deepspeed_config}, but no setting gives it a value
      give the batch, the rate or the precision before the recipe's name
  - if: given('lr') and not warms_up and (not theirs.optimizer or theirs.get('scheduler.type') in ['OneCycle', 'LRRangeTest'])
    message: |
      --lr would be lost: ${deepspeed_config} has no 'optimizer', or a 'scheduler' with rates of its own
      give the rate where the script or the scheduler reads it
  - if: precision and (theirs.get('bfloat16.enabled') or theirs.get('amp.enabled') or theirs.get('torch_autocast.enabled'))
    message: ${deepspeed_config} sets the precision under 'bfloat16', 'amp' or 'torch_autocast', and --precision sets it too

files:
  - if: deepspeed_config
    path: ${copy}
    json: ${filled}

command:
  - ${program} --local_rank=${local_rank} ${rest}
  - optional: --deepspeed_config ${copy}
