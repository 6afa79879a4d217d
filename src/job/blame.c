#include "blame.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>

/* The error that ended a rank is among its last lines. An older one was survived. */
enum { LINES_OF_AN_ERROR = 20 };

static const char *const out_of_memory[] = {"CUDA out of memory", "CUDA error: out of memory",
                                            "HIP out of memory", "CUDA_ERROR_OUT_OF_MEMORY", NULL};

/* PyTorch follows an error with its C++ stack, which may be of any length. */
static bool is_stack_frame(const char *line)
{
    const char *mark = strchr(line, '#');
    return mark && isdigit((unsigned char)mark[1]);
}

static bool mentions(const char *text, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (strcasestr(text, *phrases))
            return true;
    return false;
}

static bool last_error_mentions(const char *last_words, const char *const *phrases)
{
    struct words lines = text_split(last_words, "\n");
    int seen = 0;
    for (size_t i = lines.count; i-- > 0 && seen < LINES_OF_AN_ERROR;) {
        if (mentions(lines.items[i], phrases))
            return true;
        seen += *lines.items[i] && !is_stack_frame(lines.items[i]);
    }
    return false;
}

bool blame_lost_peer(const char *last_words)
{
    return last_error_mentions(last_words,
                               LIST_OF("closed by peer", "reset by peer", "remote process exited"));
}

bool blame_ran_out_of_memory(const char *last_words)
{
    return last_error_mentions(last_words, out_of_memory);
}

bool blame_follows_warning(struct ending ending)
{
    bool exited_as_on_term = blame_was_terminated(ending) && !ending.by_signal;
    return ending.status == STATUS_SIGNAL + SIGUSR1 || exited_as_on_term || ending.lost_peer;
}

bool blame_was_terminated(struct ending ending)
{
    return ending.status == STATUS_SIGNAL + SIGTERM;
}

bool blame_is_own_fault(struct ending ending)
{
    return !ending.lost_peer && !blame_was_terminated(ending);
}

const char *blame_likely_cause(int status, const struct evidence *evidence)
{
    const char *words = evidence->last_words;
    if (evidence->oom_killed && (status == STATUS_SIGNAL + SIGKILL || mentions(words, LIST_OF("killed"))))
        return "the host ran out of memory (the cgroup's oom_kill count rose); ask for more memory, or use "
               "fewer loader workers";
    if (mentions(words, out_of_memory))
        return "the GPU ran out of memory; lower the batch size, and keep the global batch with "
               "--grad-accum, as --fit-batch does";
    if (mentions(words, LIST_OF("address already in use", "EADDRINUSE")))
        return "a port is in use, perhaps by another job; choose another with --master-port";
    if (status == STATUS_SIGNAL + SIGBUS ||
        mentions(words, LIST_OF("bus error", "shared memory", "/dev/shm")))
        return evidence->shm_advice;
    return NULL;
}
