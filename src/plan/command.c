/* The words that are run: the worker's, and before them an engine's and our stage's where they are needed. */
#include "planner.h"

#include "trainrun/deferred.h"
#include "trainrun/env.h"
#include "trainrun/file.h"
#include "trainrun/number.h"
#include "trainrun/path.h"

enum { MAX_WORDS_ON_A_NODE = 1000000 };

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

/* Fills in the CPU share, and moves the variables that differ between ranks to the stage. */
static void split_env(struct planner *planner, bool has_stage)
{
    struct plan *plan = planner->plan;
    const char *values[DEFERRED_COUNT] = {0};
    int cpus =
        table_get(&planner->recipe->mentions, "cpus_per_rank") ? known_cpus_per_rank(planner, has_stage) : 0;
    values[DEFERRED_CPUS_PER_RANK] = cpus ? number_format_int(cpus) : NULL;
    planner->stage.worker = plan->worker;
    if (!deferred_any())
        return;
    struct table shared = {0};
    for (size_t i = 0; i < plan->env.count; i++) {
        const char *value = deferred_fill(plan->env.entries[i].value, values);
        table_set(deferred_per_rank(value) ? &planner->stage.env : &shared, plan->env.entries[i].key, value);
    }
    plan->env = shared;
    planner->stage.worker = plan->worker = deferred_fill_words(plan->worker, values);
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

static struct seat own_seat(const struct planner *planner)
{
    const struct job *job = planner->job;
    int node_rank = job->node_rank > 0 ? job->node_rank : 0;
    struct seat seat = {
        node_rank * job->gpus, 0, job->gpus, job->gpus, job->world_size, node_rank, job->nodes, NULL, NULL};
    if (planner->is_rank)
        seat = seat_of_task(&planner->around, 1);
    else if (job->launcher == LAUNCHER_NONE && job->gpus > 1)
        seat = (struct seat){0, 0, 1, 1, 1, 0, 1, NULL, NULL};
    seat.master_addr = job->master_addr;
    seat.master_port = master_port_of(planner);
    return seat;
}

static void warn_of_lone_ranks(struct planner *planner)
{
    const struct table *env = &planner->env;
    bool has_pmi =
        env_get(env, "PMI_RANK") || env_get(env, "PMIX_RANK") || env_get(env, "OMPI_COMM_WORLD_RANK");
    if (planner->is_rank && planner->job->needs_mpi && planner->job->world_size > 1 && !has_pmi &&
        planner->around.rank == 0)
        planner_note(
            planner,
            "warning: the worker needs MPI, but %s shows no MPI world, so each rank may train alone%s",
            planner->around.description,
            planner->around.engine == RANKS_SLURM ? "; give srun --mpi=pmix or --mpi=pmi2" : "");
}

static bool start_ranks_ourselves(struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct seat seat = own_seat(planner);
    bool drives_all = plan->job.launcher == LAUNCHER_NONE && !planner->is_rank && plan->job.gpus > 1;
    if (drives_all && planner->stage.bind)
        return FAIL(planner->error, "--bind places ranks, but here one process drives all %d devices",
                    plan->job.gpus);
    if ((double)seat.count * (double)plan->worker.count > MAX_WORDS_ON_A_NODE)
        return FAIL(planner->error, "%d ranks of %zu words each are past the limit of %d words", seat.count,
                    plan->worker.count, MAX_WORDS_ON_A_NODE);
    split_env(planner, true);
    warn_of_lone_ranks(planner);
    /* A default of ours gives way to the recipe's variables too. */
    struct table env = {0};
    struct machine machine = planner->machine;
    table_update(&env, &planner->env);
    table_update(&env, &plan->env);
    machine.env = &env;
    if (!ranks_lay_out(&planner->stage, &seat, &machine, &planner->devices, &plan->ranks, &plan->notes,
                       planner->error))
        return false;
    struct rank_plan *first = &plan->ranks.items[0];
    struct table shared = seat_env(&seat, &planner->stage, &env);
    plan->argv = first->argv;
    plan->worker_starts_here = true;
    if (plan->job.launcher == LAUNCHER_LOCAL) {
        table_update(&plan->env, &shared);
        return true;
    }
    plan->worker =
        (struct words){first->argv.items + first->argv.count - plan->worker.count, plan->worker.count};
    /* One process that drives several devices is no rank, and may start its own. */
    for (size_t i = 0; i < first->env.count; i++) {
        const char *name = first->env.entries[i].key;
        bool asked = text_starts_with(name, "MASTER_") &&
                     (planner_option(planner, "master_addr") || planner_option(planner, "master_port"));
        if (!drives_all || asked || !(table_get(&shared, name) || text_ends_with(name, "RANK")))
            table_set(&plan->env, name, first->env.entries[i].value);
    }
    first->env = (struct table){0};
    plan->claimed_port = plan->job.world_size > 1 && !drives_all ? plan->claimed_port : 0;
    return true;
}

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
        if (deferred_per_rank(words.items[i]) || launcher_misreads(planner->job->launcher, words.items[i]))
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

static bool start_engine(struct planner *planner)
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
    if (job->launcher == LAUNCHER_TORCHRUN && !env_get(&planner->env, "PYTHONUNBUFFERED"))
        table_set(&plan->env, "PYTHONUNBUFFERED", "1");
    if (job->launcher == LAUNCHER_TORCHRUN)
        job->master_port = master_port_of(planner);
    if (job->hosts.count)
        job->exported = remote_variables(planner);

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
    if (!(plan->job.launcher <= LAUNCHER_LOCAL ? start_ranks_ourselves(planner) : start_engine(planner)))
        return false;
    list_needs(planner);
    return true;
}
