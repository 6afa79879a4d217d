/* `mpirun` is three programs that reject or misread each other's flags. Open MPI 4 and 5 agree on the
 * two-dash spellings used here. */
#include "trainrun/launchers/launchers.h"

#include <string.h>

#include "trainrun/base/number.h"

static bool user_gave(const struct job *job, const char *option)
{
    for (size_t i = 0; i < job->extra.count; i++) {
        const char *word = job->extra.items[i];
        if (*word == '-' && text_starts_with(word + strspn(word, "-"), option))
            return true;
    }
    return false;
}

static bool user_binds(const struct job *job)
{
    if (user_gave(job, "map-by") && strcasestr(words_join(job->extra, " "), ":pe="))
        return true;
    return user_gave(job, "bind-to") || user_gave(job, "cpu-set") || user_gave(job, "cpu-list") ||
           user_gave(job, "rankfile");
}

void mpirun_add_exports(struct words *words, struct words names)
{
    for (size_t i = 0; i < names.count; i++)
        WORDS_ADD(words, "-x", names.items[i]);
}

/* NULL for this machine, unless a step of a larger Slurm job must be kept on it. */
static const char *host_list(const struct job *job)
{
    if (job->hosts.count)
        return launcher_host_list(job->hosts);
    return job->around->slurm_job ? text_format("localhost:%d", job->gpus) : NULL;
}

static void add_open_mpi(const struct job *job, struct words *words)
{
    words_add(words, "--allow-run-as-root");
    if (host_list(job))
        WORDS_ADD(words, "-H", host_list(job));
    /* Ranks are counted by devices, so Open MPI's count of cores or Slurm tasks must not refuse them. */
    words_add(words, "--oversubscribe");
    /* Its default would confine each rank, with all its loader threads, to one core. */
    if (!user_binds(job))
        WORDS_ADD(words, "--bind-to", "none");
    if (!user_gave(job, "map-by") && !user_gave(job, "rankfile"))
        WORDS_ADD(words, "--map-by", "slot");
    /* Ranks on this machine get the whole environment anyway. */
    if (job->hosts.count)
        mpirun_add_exports(words, job->exported);
}

bool launcher_mpirun(const struct job *job, struct engine_command *command, struct error *error)
{
    bool hydra = job->flavor == MPI_FLAVOR_HYDRA;
    if (job->binds && user_binds(job))
        return FAIL(error, "--bind and mpirun's own binding flag would both bind the ranks") ||
               HELP(error, "keep one of the two");
    if (job->world_size > 1 && job->library == (hydra ? MPI_LIBRARY_OPENMPI : MPI_LIBRARY_MPICH)) {
        FAIL(error,
             "the worker is linked to %s, but the mpirun on PATH is %s's, so each rank would train alone",
             hydra ? "Open MPI" : "MPICH", hydra ? "MPICH" : "Open MPI");
        return HELP(error, "put the worker's own mpirun first on PATH");
    }
    WORDS_ADD(&command->words, "mpirun", "-np", number_format_int(job->world_size));
    if (!hydra)
        add_open_mpi(job, &command->words);
    else if (host_list(job))
        WORDS_ADD(&command->words, "-hosts", host_list(job));
    words_extend(&command->words, job->extra);
    return true;
}
