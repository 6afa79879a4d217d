#include "blame.h"

#include <signal.h>
#include <string.h>

const char *const blame_lost_peer_phrases[] = {"closed by peer", "reset by peer", "remote process exited",
                                               NULL};

bool blame_claims_checkpoint(struct ending ending)
{
    return !ending.by_signal && (ending.status == STATUS_SIGNAL + SIGUSR1 || blame_was_terminated(ending));
}

bool blame_was_terminated(struct ending ending)
{
    return ending.status == STATUS_SIGNAL + SIGTERM;
}

bool blame_is_own_fault(struct ending ending)
{
    return !ending.lost_peer && !blame_was_terminated(ending);
}

static bool mentions(const char *text, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (strcasestr(text, *phrases))
            return true;
    return false;
}

const char *blame_likely_cause(int status, const struct evidence *evidence)
{
    const char *words = evidence->last_words;
    if (evidence->oom_killed && (status == STATUS_SIGNAL + SIGKILL || mentions(words, LIST_OF("killed"))))
        return "the host ran out of memory (the cgroup's oom_kill count rose); ask for more memory, or use "
               "fewer loader workers";
    if (mentions(words, LIST_OF("CUDA out of memory", "CUDA error: out of memory", "HIP out of memory",
                                "CUDA_ERROR_OUT_OF_MEMORY")))
        return "the GPU ran out of memory; lower the batch size, and keep the global batch with --grad-accum";
    if (mentions(words, LIST_OF("address already in use", "EADDRINUSE")))
        return "a port is in use, perhaps by another job; choose another with --master-port";
    if (status == STATUS_SIGNAL + SIGBUS ||
        mentions(words, LIST_OF("bus error", "shared memory", "/dev/shm")))
        return evidence->shm_advice;
    return NULL;
}
