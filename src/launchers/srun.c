/* Every count is spelled out: what srun inherits from the allocation differs between Slurm versions. */
#include "trainrun/launchers.h"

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

bool launcher_srun(const struct job *job, struct engine_command *command, struct error *error)
{
    struct words *words = &command->words;
    if (job->uneven && job->hosts_given)
        return FAIL(error, "srun cannot give named hosts unequal numbers of ranks") ||
               HELP(error, "add --launcher mpirun");
    words_add(words, "srun");
    add_layout(job, words);
    if (job->wants_gpus && !job->around->slurm_job)
        words_add(words, text_format("--gpus-per-node=%d", job->gpus));
    /* Ranks that each see only their own GPU cannot use LOCAL_RANK as a device, nor reach their peers'. */
    if (job->around->gpus_per_task && !job->uneven) {
        WORDS_ADD(words,
                  text_format("--gpus-per-node=%d",
                              job->around->gpus_per_node ? job->around->gpus_per_node : job->gpus),
                  "--gpu-bind=none");
        table_set(command->env, "SLURM_GPUS_PER_TASK", NULL);
        table_set(command->env, "SLURM_TRES_PER_TASK", NULL);
    }
    /* After `sbatch --export=NONE`, a step would lose the variables that we set. */
    WORDS_ADD(words, "--kill-on-bad-exit=1", "--export=ALL");
    /* The wrong plug-in gives separate worlds of one rank, and status 0. */
    bool mpich = job->library ? job->library == MPI_LIBRARY_MPICH : job->flavor == MPI_FLAVOR_HYDRA;
    if (job->needs_mpi)
        words_add(words, mpich ? "--mpi=pmi2" : "--mpi=pmix");
    words_extend(words, job->extra);
    return true;
}
