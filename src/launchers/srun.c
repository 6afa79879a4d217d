/* Every count is spelled out: what srun inherits from the allocation differs between Slurm versions. */
#include "trainrun/launchers/launchers.h"

#include "trainrun/base/env.h"

/* The CPUs that the job holds on a node, shared among the step's tasks; 0 where Slurm does not say. */
static int cpus_per_task(const struct job *job, int tasks_per_node, bool *overcommits)
{
    const struct surroundings *around = job->around;
    int granted = around->cpus_per_node;
    if (around->cpus_per_task) {
        /* Nodes may hold unequal numbers of tasks, each with its own CPUs. */
        if (job->uneven)
            return around->cpus_per_task;
        int tasks = MAX_SLOTS;
        for (size_t i = 0; i < around->hosts.count; i++)
            if (around->hosts.items[i].slots < tasks)
                tasks = around->hosts.items[i].slots;
        granted = around->cpus_per_task * (tasks && around->hosts.count ? tasks : 1);
    }
    *overcommits = granted && granted < tasks_per_node && !job->uneven;
    return granted && granted < tasks_per_node ? 1 : granted / tasks_per_node;
}

int srun_cpus_per_rank(const struct job *job)
{
    bool overcommits;
    return cpus_per_task(job, job->gpus, &overcommits);
}

static void add_layout(const struct job *job, struct words *words)
{
    int tasks_per_node = job->task_per_node ? 1 : job->gpus;
    words_add(words, text_format("--nodes=%d", job->nodes));
    words_add(words, text_format("--ntasks=%d", job->task_per_node ? job->nodes : job->world_size));
    if (!job->uneven)
        words_add(words, text_format("--ntasks-per-node=%d", tasks_per_node));
    bool overcommits = false;
    int cpus = cpus_per_task(job, tasks_per_node, &overcommits);
    if (cpus)
        words_add(words, text_format("--cpus-per-task=%d", cpus));
    if (overcommits)
        words_add(words, "--overcommit");
    if (job->hosts_given) {
        struct words names = {0};
        for (size_t i = 0; i < job->hosts.count; i++)
            words_add(&names, job->hosts.items[i].name);
        words_add(words, text_format("--nodelist=%s", words_join(names, ",")));
    }
}

/* Every task sees all of its node's GPUs: with only its own, a rank can neither use LOCAL_RANK as a device
 * nor reach its peers'. Not by --gpu-bind=none, with which Slurm 22.05 gives the tasks no GPU at all. */
static void add_gpus(const struct job *job, struct engine_command *command)
{
    const struct surroundings *around = job->around;
    int gpus = around->slurm_job ? around->gpus_per_node : job->wants_gpus ? job->gpus : 0;
    if (!gpus || job->uneven)
        return;
    /* An exclusive job holds more GPUs than it asked for, but its steps inherit only the request. */
    words_add(&command->words, text_format("--gpus-per-node=%d", gpus));
    for (const char *const *name =
             LIST_OF("SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_TRES_BIND");
         *name; name++)
        if (env_get(command->inherited, *name))
            table_set(command->env, *name, NULL);
}

bool launcher_srun(const struct job *job, struct engine_command *command, struct error *error)
{
    struct words *words = &command->words;
    if (job->uneven && job->hosts_given)
        return FAIL(error, "srun cannot give named hosts unequal numbers of ranks") ||
               HELP(error, "add --launcher mpirun");
    words_add(words, "srun");
    add_layout(job, words);
    add_gpus(job, command);
    /* After `sbatch --export=NONE`, a step would lose the variables that we set. */
    WORDS_ADD(words, "--kill-on-bad-exit=1", "--export=ALL");
    /* The wrong plug-in gives separate worlds of one rank, and status 0. */
    bool mpich = job->library ? job->library == MPI_LIBRARY_MPICH : job->flavor == MPI_FLAVOR_HYDRA;
    if (job->needs_mpi)
        words_add(words, mpich ? "--mpi=pmi2" : "--mpi=pmix");
    words_extend(words, job->extra);
    return true;
}
