/* The worker's words, and what holds for them whoever starts the ranks. */
#include "planner.h"

#include "trainrun/base/env.h"
#include "trainrun/base/number.h"
#include "trainrun/base/path.h"
#include "trainrun/base/placeholder.h"

/* The share of CPUs, where it can be told from here; 0 leaves it to the stage. */
static int known_cpus_per_rank(const struct planner *planner, bool has_stage)
{
    const struct surroundings *around = &planner->around;
    const struct job *job = planner->job;
    if (planner->is_rank && around->engine == RANKS_SLURM && around->cpus_per_task) {
        int usable = cpus_per_rank(&planner->machine, 1);
        return usable < around->cpus_per_task ? usable : around->cpus_per_task;
    }
    if (ranks_run_here(planner)) {
        int share = cpus_per_rank(&planner->machine,
                                  job->launcher == LAUNCHER_NONE && !planner->is_rank ? 1 : job->gpus);
        /* Where Slurm confines nothing, all the node's CPUs look usable. */
        int granted = around->standing == STANDING_ALLOCATION ? 0 : around->cpus_per_task;
        return granted && granted / job->gpus < share ? (granted > job->gpus ? granted / job->gpus : 1)
                                                      : share;
    }
    if (around->standing == STANDING_ALLOCATION && srun_cpus_per_rank(job))
        return srun_cpus_per_rank(job);
    return has_stage ? 0 : 1;
}

void split_env(struct planner *planner, bool has_stage)
{
    struct plan *plan = planner->plan;
    const char *values[PLACEHOLDER_COUNT] = {0};
    int cpus =
        table_get(&planner->recipe->mentions, "cpus_per_rank") ? known_cpus_per_rank(planner, has_stage) : 0;
    values[PLACEHOLDER_CPUS_PER_RANK] = cpus ? number_format_int(cpus) : NULL;
    planner->stage.worker = plan->worker;
    if (!placeholder_any())
        return;
    struct table shared = {0};
    for (size_t i = 0; i < plan->env.count; i++) {
        const char *value = placeholder_fill(plan->env.entries[i].value, values);
        table_set(placeholder_per_rank(value) ? &planner->stage.env : &shared, plan->env.entries[i].key,
                  value);
    }
    plan->env = shared;
    planner->stage.worker = plan->worker = placeholder_fill_words(plan->worker, values);
}

/* Another job's rank variables would make the new ranks, or the engine itself, misjudge where they are. */
static void drop_stale_variables(struct planner *planner)
{
    bool new_step = planner->job->launcher == LAUNCHER_SRUN;
    for (size_t i = 0; i < planner->env.count; i++) {
        const char *name = planner->env.entries[i].key;
        bool stale =
            text_index(name, LIST_OF("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE",
                                     "TORCHELASTIC_USE_AGENT_STORE", "TORCHELASTIC_ERROR_FILE")) >= 0;
        if ((stale || (new_step && (text_starts_with(name, "SLURM_CPU_BIND") ||
                                    text_starts_with(name, "SLURM_MEM_BIND")))) &&
            !env_get(&planner->plan->env, name))
            table_set(&planner->plan->env, name, NULL);
    }
}

/* A launch line that was pasted into a recipe would start every rank once per rank. */
static bool refuse_second_launcher(struct planner *planner)
{
    struct words worker = planner->plan->worker;
    const char *program =
        worker.count > 2 && text_equal(worker.items[1], "-m") ? worker.items[2] : path_name(worker.items[0]);
    const char *const *launchers =
        LIST_OF("torchrun", "torch.distributed.run", "torch.distributed.launch", "mpirun", "mpiexec",
                "horovodrun", "srun", "deepspeed", "accelerate");
    if (planner->job->launcher == LAUNCHER_NONE || planner->job->gpus == 1 ||
        text_index(program, launchers) < 0)
        return true;
    FAIL(planner->error, "the worker is the launcher '%s', so each of %d ranks would start a job of its own",
         program, planner->job->world_size);
    return HELP(planner->error,
                "run the training script itself, since trainrun starts the ranks; or add --launcher none");
}

static void list_needs(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct planned_value *python = table_get(&plan->values, "python");
    struct words worker = plan->worker;
    plan->needs.ranks = plan->job.gpus;
    words_add(&plan->needs.programs, worker.items[0]);
    if (planner->stage.extras_count && planner->stage.extras[0].before.count)
        words_add(&plan->needs.programs, planner->stage.extras[0].before.items[0]);
    bool interpreted = text_equal(worker.items[0], python->value.text) ||
                       text_starts_with(path_name(worker.items[0]), "python");
    if (interpreted && worker.count > 1 && text_ends_with(worker.items[1], ".py"))
        plan->needs.script = worker.items[1];
    plan->script_was_named = planner->request->target && planner->request->target_kind == TARGET_SCRIPT;
}

bool plan_command(struct planner *planner)
{
    struct plan *plan = planner->plan;
    if (!sequence_words(planner->recipe->command, &planner->scope, NULL, &plan->worker, planner->error))
        return false;
    export_settings(planner);
    planner->stage.watch = plan->watch;
    if (!plan->worker.count) {
        plan->job.launcher = LAUNCHER_NONE;
        return plan->step_count || FAIL(planner->error, "the recipe '%s' gives nothing to run", plan->recipe);
    }
    if (!refuse_second_launcher(planner))
        return false;
    if (!planner->is_rank)
        drop_stale_variables(planner);
    if (!(plan->job.launcher <= LAUNCHER_LOCAL ? plan_own_ranks(planner) : plan_engine(planner)))
        return false;
    list_needs(planner);
    return true;
}
