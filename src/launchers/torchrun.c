/* The real torchrun, for what needs its rendezvous. Flags have underscores, which every version reads. */
#include "trainrun/launchers/launchers.h"

bool launcher_torchrun(const struct job *job, struct engine_command *command, struct error *error)
{
    (void)error;
    struct words *words = &command->words;
    words_add(words, "torchrun");
    words_add(words, job->elastic_nodes ? text_format("--nnodes=%s", job->elastic_nodes)
                                        : text_format("--nnodes=%d", job->nodes));
    words_add(words, text_format("--nproc_per_node=%d", job->gpus));
    if (job->node_rank >= 0)
        words_add(words, text_format("--node_rank=%d", job->node_rank));
    /* Left to itself, torchrun looks up this machine's name, and takes a port that another job may have. */
    if (job->master_addr)
        words_add(words, text_format("--master_addr=%s", job->master_addr));
    if (job->master_port)
        words_add(words, text_format("--master_port=%s", job->master_port));
    words_extend(words, job->extra);
    words_add(words, "--no_python");
    return true;
}
