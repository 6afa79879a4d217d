/* The words that go before the worker's: an engine's, and our stage's where one is needed. */
#include "planner.h"

#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/base/path.h"

static bool needs_escapes(const struct planner *planner)
{
    const struct stage *stage = &planner->stage;
    struct words words = {0};
    words_extend(&words, stage->worker);
    for (size_t i = 0; i < stage->extras_count; i++) {
        words_extend(&words, stage->extras[i].before);
        for (size_t j = 0; j < stage->extras[i].env.count; j++)
            words_add(&words, stage->extras[i].env.entries[j].value);
    }
    for (size_t i = 0; i < words.count; i++)
        if (placeholder_per_rank(words.items[i]) || launcher_misreads(planner->job->launcher, words.items[i]))
            return true;
    return stage->env.count;
}

static enum rank_engine rank_engine_of(const struct job *job)
{
    if (job->launcher == LAUNCHER_MPIRUN)
        return job->flavor == MPI_FLAVOR_HYDRA ? RANKS_HYDRA : RANKS_OPENMPI;
    return job->launcher == LAUNCHER_SRUN       ? RANKS_SLURM
           : job->launcher == LAUNCHER_TORCHRUN ? RANKS_TORCH
                                                : RANKS_ANY;
}

static void add_stage(struct planner *planner, bool own_words)
{
    const struct job *job = planner->job;
    struct stage *stage = &planner->stage;
    bool escapes = needs_escapes(planner);
    bool standard = own_words && (job->launcher == LAUNCHER_MPIRUN || job->launcher == LAUNCHER_SRUN);
    bool asked = planner_option(planner, "master_addr") || planner_option(planner, "master_port") ||
                 (job->launcher == LAUNCHER_SRUN && supervision_flag(planner));
    if (!standard && !escapes && !stage->bind && !stage->extras_count &&
        (!stage->devices || text_equal(stage->devices, "cpu")) &&
        !(asked && job->launcher != LAUNCHER_TORCHRUN)) {
        words_extend(&planner->plan->argv, stage->worker);
        return;
    }
    stage->engine = rank_engine_of(job);
    stage->ranks_per_task = job->task_per_node && own_words ? job->gpus : 1;
    stage->world_size = job->elastic_nodes ? 0 : job->world_size;
    stage->master_addr = job->master_addr;
    stage->master_port = master_port_of(planner);
    stage->sysroot = *planner->machine.sysroot ? path_absolute(planner->machine.sysroot) : "";

    words_extend(&planner->plan->argv, stage_encode(stage, planner->request->trainrun, escapes));
    planner->plan->worker_starts_here = ranks_run_here(planner);
}

/* The recipe's own words replace all of ours. Variables that they leave out must still reach other hosts. */
static void add_spelled_words(struct planner *planner, struct words spelled)
{
    const struct job *job = planner->job;
    struct words *argv = &planner->plan->argv;
    words_add(argv, launcher_names[job->launcher]);
    words_extend(argv, spelled);
    if (job->launcher == LAUNCHER_MPIRUN && job->flavor != MPI_FLAVOR_HYDRA && job->hosts.count)
        mpirun_add_exports(argv, unexported_variables(planner, spelled));
    words_extend(argv, job->extra);
}

/* What the engines need to know beyond the placement. */
static void brief_engine(struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct job *job = planner->job;
    const char *path =
        env_get(&plan->env, "PATH") ? env_get(&plan->env, "PATH") : env_get(&planner->env, "PATH");
    struct table search = {0};
    table_set(&search, "PATH", path);
    if (job->launcher == LAUNCHER_MPIRUN || job->launcher == LAUNCHER_SRUN)
        job->flavor = mpi_flavor(&search);
    const char *program = job->needs_mpi && job->launcher != LAUNCHER_HOROVODRUN
                              ? file_find_program(plan->worker.items[0], path)
                              : NULL;
    job->library = program ? mpi_library_of(program) : MPI_LIBRARY_UNKNOWN;
    if (job->launcher == LAUNCHER_TORCHRUN && !env_get(&planner->env, "PYTHONUNBUFFERED") &&
        !env_get(&plan->env, "PYTHONUNBUFFERED"))
        table_set(&plan->env, "PYTHONUNBUFFERED", "1");
    if (job->launcher == LAUNCHER_TORCHRUN)
        job->master_port = master_port_of(planner);
    if (job->hosts.count)
        job->exported = remote_variables(planner);
}

bool plan_engine(struct planner *planner)
{
    static bool (*const engines[])(const struct job *, struct engine_command *, struct error *) = {
        [LAUNCHER_MPIRUN] = launcher_mpirun,
        [LAUNCHER_HOROVODRUN] = launcher_horovodrun,
        [LAUNCHER_SRUN] = launcher_srun,
        [LAUNCHER_TORCHRUN] = launcher_torchrun,
    };
    struct plan *plan = planner->plan;
    struct job *job = planner->job;
    const struct sequence *lines = table_get(&planner->recipe->engine_words, launcher_names[job->launcher]);
    struct words spelled = {0};
    if ((lines && !sequence_words(*lines, &planner->scope, NULL, &spelled, planner->error)) ||
        !sequence_words(planner->recipe->launcher_args, &planner->scope, NULL, &job->extra, planner->error))
        return false;
    if (!planner->request->for_batch_script)
        words_extend(&job->extra, planner_option_all(planner, "launcher_arg"));
    split_env(planner, !spelled.count && job->launcher != LAUNCHER_HOROVODRUN);
    brief_engine(planner);

    struct engine_command command = {.inherited = &planner->env, .env = &plan->env};
    if (!spelled.count && !engines[job->launcher](job, &command, planner->error))
        return false;
    plan->argv = command.words;
    if (spelled.count)
        add_spelled_words(planner, spelled);
    plan->worker_starts_here = ranks_run_here(planner) && (planner->request->target || plan->clears.count);
    add_stage(planner, !spelled.count);
    return true;
}
