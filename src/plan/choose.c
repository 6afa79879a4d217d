/* Which launcher starts the ranks. Being placed already beats any choice, so nothing is spawned twice. */
#include "planner.h"

static bool is_engine(enum launcher launcher)
{
    return launcher >= LAUNCHER_MPIRUN;
}

static bool contradicts(struct planner *planner, const char *flag, const char *fix)
{
    FAIL(planner->error, "%s contradicts where this runs: this is %s already", flag,
         planner->around.description);
    return HELP(planner->error, "%s", fix);
}

static bool as_rank(struct planner *planner, enum launcher asked)
{
    const char *fix = "leave it out, or run trainrun once for the whole job instead of once per rank";
    const char *flag = supervision_flag(planner) ? supervision_flag(planner) : torchrun_flag(planner, false);
    if (asked > LAUNCHER_NONE)
        return contradicts(planner, text_format("--launcher %s", launcher_names[asked]), fix);
    planner->is_rank = true;
    planner->job->launcher = LAUNCHER_NONE;
    return !flag || contradicts(planner, flag, fix);
}

static bool as_node(struct planner *planner, enum launcher asked, bool rendezvous)
{
    struct job *job = planner->job;
    const struct surroundings *around = &planner->around;
    if (around->engine == RANKS_SLURM && job->gpus == 1 && asked <= LAUNCHER_NONE && !rendezvous &&
        !supervision_flag(planner))
        return as_rank(planner, asked);
    job->node_rank = around->node_rank;
    if (job->node_rank < 0 && !rendezvous)
        return FAIL(planner->error, "this is %s, but nothing says which of the nodes", around->description) ||
               HELP(planner->error, "add --node-rank");
    if (job->node_rank >= job->nodes && !job->elastic_nodes)
        return FAIL(planner->error, "this is node %d, but the job has %d", job->node_rank, job->nodes) ||
               HELP(planner->error, "nodes count from 0; give their number with --nodes");
    if ((asked == LAUNCHER_NONE && job->gpus > 1) || (is_engine(asked) && asked != LAUNCHER_TORCHRUN))
        return contradicts(planner, text_format("--launcher %s", launcher_names[asked]),
                           "leave it out, or run trainrun once for the whole job");
    job->launcher = asked ? asked : rendezvous ? LAUNCHER_TORCHRUN : LAUNCHER_LOCAL;
    return true;
}

static enum launcher by_the_table(const struct planner *planner)
{
    const struct job *job = planner->job;
    if (planner->around.standing == STANDING_ALLOCATION)
        return LAUNCHER_SRUN;
    if (job->hosts_given)
        return LAUNCHER_MPIRUN;
    if (job->world_size == 1)
        return LAUNCHER_NONE;
    return job->needs_mpi ? LAUNCHER_MPIRUN : LAUNCHER_LOCAL;
}

static bool check_coverage(struct planner *planner, bool rendezvous)
{
    const struct job *job = planner->job;
    const char *name = launcher_names[job->launcher];
    bool in_allocation = planner->around.standing == STANDING_ALLOCATION;
    /* With a rendezvous, the user starts one trainrun on each node. */
    if (job->launcher == LAUNCHER_SRUN || (job->launcher == LAUNCHER_TORCHRUN && rendezvous &&
                                           !(in_allocation && job->nodes > 1) && !job->hosts_given))
        return true;
    if (job->nodes > 1 && !job->hosts.count && !in_allocation)
        return FAIL(planner->error, "%d nodes were asked for, but no hosts are known", job->nodes) ||
               HELP(planner->error,
                    "add --nodes 1, or --hosts or --hostfile, run in a Slurm job (see --sbatch), or run "
                    "this on each node with --node-rank and --master-addr");
    if (job->launcher == LAUNCHER_MPIRUN || job->launcher == LAUNCHER_HOROVODRUN ||
        (job->nodes == 1 && !job->hosts_given))
        return true;
    FAIL(planner->error, "the launcher '%s' starts ranks on this machine only, but the job has %d %s", name,
         job->nodes, job->hosts_given ? "named hosts" : "nodes");
    return HELP(planner->error, in_allocation
                                    ? "use --launcher srun, run this command under srun, or add --nodes 1"
                                    : "use --launcher mpirun");
}

static bool as_parent(struct planner *planner, enum launcher asked, enum launcher recipes, bool rendezvous)
{
    struct job *job = planner->job;
    job->launcher = asked        ? asked
                    : rendezvous ? LAUNCHER_TORCHRUN
                    : recipes    ? recipes
                                 : by_the_table(planner);
    if (job->launcher == LAUNCHER_NONE && job->world_size == 1 && !asked && supervision_flag(planner))
        job->launcher = LAUNCHER_LOCAL;
    if (job->launcher == LAUNCHER_TORCHRUN && job->nodes == 1 && !rendezvous)
        job->node_rank = 0;
    if (job->launcher <= LAUNCHER_LOCAL && planner->around.standing == STANDING_ALLOCATION &&
        !planner->around.batch_script)
        planner_note(planner,
                     "warning: the launcher '%s' runs on this machine, which may not belong to %s; to use "
                     "its node, put srun first",
                     launcher_names[job->launcher], planner->around.description);
    return check_coverage(planner, rendezvous);
}

static bool check_mpi(struct planner *planner, enum launcher asked)
{
    const struct job *job = planner->job;
    bool no_world = job->launcher == LAUNCHER_LOCAL || job->launcher == LAUNCHER_TORCHRUN ||
                    (job->launcher == LAUNCHER_NONE && !planner->is_rank &&
                     (job->nodes > 1 || planner_option(planner, "mpi")));
    if (!job->needs_mpi || job->world_size == 1 || !no_world || (asked && !planner->mpi_declared))
        return true;
    FAIL(planner->error, "the worker needs MPI, and under the launcher '%s' each rank would train alone",
         launcher_names[job->launcher]);
    return HELP(planner->error, planner->around.standing == STANDING_NODE
                                    ? "start one task per rank, or run trainrun once for the whole job"
                                    : "use --launcher mpirun");
}

/* Restarts and the hang timeout need one supervisor for all the ranks of a node. */
static bool choose_tasks(struct planner *planner)
{
    struct job *job = planner->job;
    struct hosts granted = planner->around.hosts;
    const char *whole_node = planner_flag(planner, "max_restarts") ? planner_flag(planner, "max_restarts")
                                                                   : planner_flag(planner, "hang_timeout");
    if (whole_node && (job->uneven || (job->needs_mpi && job->world_size > 1)))
        return FAIL(planner->error, "%s needs one task per node, but srun must start a task per rank for %s",
                    whole_node, job->uneven ? "nodes of unequal size" : "an MPI worker");
    bool laid_out = granted.count && granted.items[0].slots == job->gpus;
    job->task_per_node = job->gpus > 1 && !job->uneven && !job->needs_mpi && (whole_node || !laid_out);
    return true;
}

bool resolve_launcher(struct planner *planner)
{
    static const struct option name_spec = {"launcher", .choices = launcher_names},
                               mpi_spec = {"mpi", .type = OPTION_BOOL};
    struct job *job = planner->job;
    struct setting world;
    const char *named, *mpi, *flag = planner_option(planner, "launcher");
    if (!setting_final(planner, "world_size", &world) ||
        !planner_text(planner, planner->recipe->launcher, &name_spec, &named) ||
        !planner_text(planner, planner->recipe->mpi, &mpi_spec, &mpi))
        return false;
    enum launcher asked = flag ? (enum launcher)text_index(flag, launcher_names) : LAUNCHER_AUTO;
    enum launcher recipes = named ? (enum launcher)text_index(named, launcher_names) : LAUNCHER_AUTO;
    planner->mpi_declared = planner_option(planner, "mpi") || text_equal(mpi, "True");
    job->needs_mpi =
        planner->mpi_declared || (!mpi && (recipes == LAUNCHER_MPIRUN || recipes == LAUNCHER_HOROVODRUN));
    /* `--launcher auto` asks for the table's choice in place of the recipe's. */
    if (flag)
        recipes = LAUNCHER_AUTO;

    enum standing standing = planner->around.standing;
    bool rendezvous = uses_rendezvous(planner);
    bool lone_node =
        standing == STANDING_NODE && job->nodes == 1 && planner->around.node_rank == 0 && job->needs_mpi;
    bool ok = standing == STANDING_RANK                 ? as_rank(planner, asked)
              : standing == STANDING_NODE && !lone_node ? as_node(planner, asked, rendezvous)
                                                        : as_parent(planner, asked, recipes, rendezvous);
    if (!ok || !check_mpi(planner, asked))
        return false;
    const char *foreign = torchrun_flag(planner, false)             ? torchrun_flag(planner, false)
                          : job->elastic_nodes && !planner->is_rank ? "a range of nodes"
                                                                    : NULL;
    if (foreign && job->launcher != LAUNCHER_TORCHRUN)
        return FAIL(planner->error, "%s needs the real torchrun, but the launcher is '%s'", foreign,
                    launcher_names[job->launcher]) ||
               HELP(planner->error, "leave it out, or add --launcher torchrun");
    if (planner_option(planner, "launcher_arg") && !is_engine(job->launcher) &&
        !planner->request->for_batch_script)
        return FAIL(planner->error, "--launcher-arg has no engine to go to: the launcher is '%s'",
                    launcher_names[job->launcher]);
    return job->launcher != LAUNCHER_SRUN || choose_tasks(planner);
}
