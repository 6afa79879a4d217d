/* The ranks' processes: starting, signalling and reaping them. Each leads a process group of its own. */
#ifndef TRAINRUN_RUN_RANKS_H
#define TRAINRUN_RUN_RANKS_H

#include <sys/types.h>

#include "output.h"

enum rank_state { RANK_UNSTARTED, RANK_RUNNING, RANK_ENDED };

struct rank_process {
    enum rank_state state;
    pid_t pid;
    int status;  /* as a shell gives it: 128 + signal for a signal */
    int signal;  /* that killed it, or 0 */
    bool forced; /* it was still running when we sent SIGKILL */
    double started, ended;
};

struct ranks {
    const struct supervision *job;
    struct rank_process *items; /* in the order of job->ranks */
    size_t running;
    size_t *endings; /* indexes, in the order in which the ranks ended */
    size_t ended;

    bool share_stdin;
    struct start_notes *notes;
};

/* `share_stdin` is false where not even the job's stdin_rank may read it. */
bool ranks_init(struct ranks *ranks, const struct supervision *job, bool share_stdin, struct error *error);
/* On failure, the ranks that were started keep running. */
bool ranks_start(struct ranks *ranks, struct output *output, int attempt, struct error *error);
/* The errno with which exec refused a rank that has ended, or 0. */
int ranks_exec_problem(const struct ranks *ranks, size_t index);

/* Reaps every child that has ended, rank or not. `first` is the sender of the SIGCHLD, or 0. */
void ranks_reap(struct ranks *ranks, pid_t first);

/* Signals the ranks alone, and not their helpers. */
void ranks_signal(const struct ranks *ranks, int number);
/* Signals the ranks' groups, also of ranks that have ended. */
void ranks_signal_groups(const struct ranks *ranks, int number);
bool ranks_groups_alive(const struct ranks *ranks);
/* Asks what the ranks left behind to end. `sent` is the signal that their groups have had already, or 0. */
void ranks_dismiss_leftovers(const struct ranks *ranks, int sent);
/* Sends SIGKILL to the ranks and to every other child. */
void ranks_kill(struct ranks *ranks);

#endif
