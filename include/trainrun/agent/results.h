/* How one attempt went, as data. */
#ifndef TRAINRUN_AGENT_RESULTS_H
#define TRAINRUN_AGENT_RESULTS_H

#include <sys/types.h>

#include "trainrun/base/error.h"
#include "trainrun/machine/shm.h"

/* A lost rank went with its agent, so nobody knows how it ended. */
enum rank_state { RANK_UNSTARTED, RANK_RUNNING, RANK_ENDED, RANK_LOST };

struct rank_result {
    int rank, local_rank;
    const char *host; /* NULL where its agent never reported */
    int node;         /* among the nodes of the attempt */
    const char *program;
    enum rank_state state;
    pid_t pid;
    int status;       /* as a shell gives it: 128 + signal for a signal */
    int signal;       /* that killed it, or 0 */
    int exec_problem; /* the errno with which exec refused it, or 0 */
    bool forced;      /* it was still running when we sent SIGKILL */
    double started, ended;
    double last_heard; /* as of the latest agent_listen; 0 for never */
    const char *stack; /* where it was when it was last asked, as in stack_text.h; or NULL */
};

struct results {
    const struct rank_result *ranks;
    size_t count;
    struct error trouble;  /* why a rank could not be started, or was lost */
    int troubled_node;     /* where that was, or -1 */
    double allowed;        /* the seconds from the request to stop until SIGKILL, where it came to that */
    const char *stuck_on;  /* a host on which something outlived SIGKILL, or NULL */
    const char *silent_on; /* another host whose agent never answered the order to stop, or NULL */
};

/* What a node can say about the failure of one of its ranks. */
struct evidence {
    const char *last_words; /* the end of its stderr, with secrets hidden */
    const char *log_path;   /* or NULL */
    bool oom_killed;        /* the kernel killed some process of the node's for lack of memory */
    const char *shm_advice; /* where /dev/shm is too small */
};

#endif
