version: 1
description: Transformer for English-German translation, with TensorFlow on Gaudi (Habana)
extends: habana

options:
  --hvd_workers:     {type: int, help: "Workers per node (default: 1)"}
  gpus:              {flags: [], from: "None if hvd_workers == None or placed else max(hvd_workers, 1)"}
  -bs, --batch_size: {default: 4096, help: Tokens per batch on each worker}
  lr:                {flags: [-lrc, --learning_rate_constant], default: 2.0}
  precision:         {flags: [-d, --dtype], default: bf16, choices: [fp32, bf16]}
  seed:              {flags: [--random_seed]}
  -m, --model:       {default: big, choices: [tiny, base, big]}
  -s, --schedule:    {default: train, choices: [train, continuous_train_and_eval, calc_bleu]}
  -dd, --data_dir:   {type: path, default: /software/data/tf/data/wmt32k_packed/train}
  -od, --output_dir: {type: path, default: "./t2t_train/${problem}/transformer_${model}/bs${batch_size}"}
  -dff, --decode_from_file: {type: path, default: /software/data/tf/data/wmt32k_packed/val/wmt14.src.tok}
  -dtf, --decode_to_file:   {type: path, default: ./wmt14.tgt.tok}
  -cp, --checkpoint_path:   {type: path, help: Score only this checkpoint}
  --bf16_config_path:
    {type: path, default: "${normpath(join_path(dir, '../../common/bf16_config/transformer.json'))}"}
  --dump_config:               {type: path}
  --recipe_cache:              {type: path, default: /tmp/transformer_recipe_cache/}
  -ml, --max_length:           {type: int, default: 256}
  -ls, --log_steps:            {type: int, default: 1}
  -ss, --summary_steps:        {type: int, default: 1}
  -ts, --train_steps:          {type: int, default: 300000}
  -ef, --eval_freq:            {type: int, default: 1000}
  --num_gpus:                  {type: int, default: 1}
  --keep_checkpoint_max:       {type: int, default: 0}
  -c, --no_hpu:                false
  --optionally_use_dist_strat: false
  --deterministic_dataset:     false
  --no_dropout:                false
  --no_checkpoints:            false
  --keep_model_dir:            {default: false, help: Do not rename the old output folder aside}
  kubernetes_run:              {flags: []}

let:
  workers: hvd_workers
  log_name: "'demo_transformer_log'"
  problem: "'translate_ende_wmt32k_packed'"
  scoring: schedule == 'calc_bleu'
  distributed: world_size > 1 and not scoring
  uses_hosts: gpus > 1 and not scoring

  model_words:
    - --data_dir=${data_dir}
    - --problem=${problem}
    - --model=transformer
    - --hparams_set=transformer_${model}
  device_words:
    - --use_hpu=${not no_hpu}
    - --use_bf16=${precision == 'bf16'}
    - --bf16_config_path=${bf16_config_path}
  hparams:
    - batch_size=${batch_size}
    - max_length=${max_length}
    - learning_rate_constant=${scaled_lr}
    - no_data_parallelism=False
  no_dropout_hparams: [layer_prepostprocess_dropout=0.0, attention_dropout=0.0, relu_dropout=0.0]

  first_worker: join_path(output_dir, 'worker_0')
  checkpoint_dir: first_worker if exists(first_worker) else join_path(output_dir)
  checkpoints: >-
    [checkpoint_path] if checkpoint_path else
    [path.removesuffix('.meta') for path in glob(join_path(checkpoint_dir, 'model.ckpt-*.meta'))]
  eval_dir: join_path(output_dir, 'eval')
  sets_cache: scoring and 'TF_RECIPE_CACHE_PATH' not in env and recipe_cache != ''

refuse:
  - if: scoring and not checkpoints
    message: |
      there is no checkpoint to score in '${checkpoint_dir}'
      name the training run's folder with --output_dir, or one checkpoint with --checkpoint_path

env:
  TF_RECIPE_CACHE_PATH: {value: "${recipe_cache}", if: sets_cache}

clears:
  - if: sets_cache
    then: ${recipe_cache}
  - if: not scoring and not keep_model_dir and keep_checkpoint_max == 0
    then: ${output_dir}

steps:
  - if: scoring
    then:
      - for: checkpoint in checkpoints
        then:
          - run:
              - ${python} ${dir}/decoder.py ${model_words} --output_dir=${join_path(checkpoint_dir, 'decode')}
              - --checkpoint_path=${checkpoint}
              - --decode_from_file=${decode_from_file} --decode_to_file=${decode_to_file}
              - ${device_words} --recipe_cache=${recipe_cache}
          - run: ${python} ${dir}/compute_bleu.py --decoded_file=${decode_to_file}
            output: ${eval_dir}/${basename(checkpoint)}.bleu

command:
  - if: scoring
    then:
      - ${python} -c ${helper('report_bleu.py')} ${eval_dir}
      - for: checkpoint in checkpoints
        then: ${eval_dir}/${basename(checkpoint)}.bleu
    else:
      - ${python} ${dir}/trainer.py ${model_words}
      - --hparams=${','.join(hparams + (no_dropout_hparams if no_dropout else []))}
      - --output_dir=${output_dir} --worker_gpu=${num_gpus}
      - --optionally_use_dist_strat=${optionally_use_dist_strat} --keep_checkpoint_max=${keep_checkpoint_max}
      - --local_eval_frequency=${eval_freq} --train_steps=${train_steps} --log_step_count_steps=${log_steps}
      - --schedule=${schedule} --save_summary_steps=${summary_steps}
      - --deterministic_dataset=${deterministic_dataset or seed != None}
      - optional: --random_seed=${seed}
      - --use_horovod=${distributed} ${device_words} --no_checkpoints=${no_checkpoints}
      - optional: --dump_config=${dump_config}
      - --recipe_cache=${recipe_cache}

reads: ${data_dir}
writes: ${output_dir}
