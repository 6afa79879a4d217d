/* Everything that is decided about a running job: who is to blame, whether it hangs, whether to restart, and
 * the exit status. It is a pure state machine: events and the time go in, and commands come out. */
#ifndef TRAINRUN_JOB_COORDINATOR_H
#define TRAINRUN_JOB_COORDINATOR_H

#include "trainrun/config/config.h"
#include "trainrun/job/events.h"

/* The first thing to go wrong sets it. A request to stop can still replace FINISHED, WARNED and LOST, a
 * failure WARNED, and LOST what merely follows from it. */
enum verdict {
    VERDICT_FINISHED, /* nothing has gone wrong */
    VERDICT_FAILED,   /* a rank failed */
    VERDICT_HUNG,     /* all ranks fell silent */
    VERDICT_STOPPED,  /* a signal asked us to stop */
    VERDICT_WARNED,   /* the scheduler's warning came */
    VERDICT_BROKEN,   /* a rank could not be started */
    VERDICT_LOST,     /* an agent went away with its ranks */
};

struct attempt {
    int number; /* from 0 */
    enum verdict verdict;
    double decided;        /* when the verdict fell */
    struct ending culprit; /* VERDICT_FAILED */
    int stop_signal;       /* VERDICT_STOPPED */
    int status;            /* VERDICT_BROKEN and VERDICT_LOST */
};

enum state {
    STATE_STARTING,
    STATE_RUNNING,          /* the deadline is the next look for a hang */
    STATE_EXPECTING_SIGNAL, /* ranks act as if the step had been signalled, and our copy may be on its way */
    STATE_CHECKPOINTING,    /* the scheduler's warning has come */
    STATE_TRACING,          /* a rank failed because it lost a peer, which may be about to end too */
    STATE_INSPECTING,       /* the job hangs, and no rank may be stopped before all have given their stacks */
    STATE_ENDING,           /* the verdict stands, and the processes are going */
    STATE_REPORTING,
    STATE_PAUSING, /* before a restart */
    STATE_PLANNING,
    STATE_READY,   /* the next attempt is planned */
    STATE_CLOSING, /* there is none, and the reason is on its way out */
    STATE_DONE,
    STATE_COUNT,
};

/* The part of the job that a coordinator sees. */
struct charge {
    size_t ranks; /* no attempt has more */
    /* Many jobs print on rank 0 alone, so without it, silence says nothing. */
    bool has_rank_0;
    bool in_step; /* the scheduler signals each process of the ranks' step by itself */
    bool is_task; /* we are one task of that step, which ends with the highest status among them */
};

/* Callers only read it. */
struct coordinator {
    const struct config *config;
    struct charge charge;

    enum state state;
    double deadline; /* when EVENT_DEADLINE is due, or NEVER */
    struct attempt attempt;

    /* Of this attempt. */
    struct ending *endings;
    size_t ended, judged;
    bool ranks_gone;
    double started;
    double checkpoint_deadline;
    bool signal_overdue; /* STATE_EXPECTING_SIGNAL ran out */
    bool step_stopped;   /* the scheduler is ending the step, and no lost agent explains why */
    bool agent_lost;
    bool shrinks_batch; /* the next attempt is to have a smaller one */

    /* Of the job. */
    unsigned stop_requests; /* a bit for each signal that has asked */
    bool interrupted;       /* Ctrl-C was pressed once */
    bool was_cut_short;     /* by a request that came between two attempts */
    bool warning_came;
    bool warned_after_verdict; /* so the attempt's failure is not one to save */
    bool restarts_by_requeue;
    int restarts; /* those that count against --max-restarts */
    double pause; /* before the next restart, if this attempt fails at once too */
};

/* Returns the commands that begin the job. */
struct commands coordinator_init(struct coordinator *coordinator, const struct config *config,
                                 struct charge charge);
struct commands coordinator_handle(struct coordinator *coordinator, struct event event, double now);

bool coordinator_has_restart(const struct coordinator *coordinator);
/* From TERM to KILL, where the scheduler's warning has used up the grace. */
double coordinator_grace_after_warning(const struct config *config);

/* The exit status, as things stand. */
int coordinator_status(const struct coordinator *coordinator);
/* Whether a stop by this signal is worth neither a message nor a status of its own. For a task, TERM is how
 * the scheduler ends the other tasks after one has failed, and that one's status must win. */
bool coordinator_stop_is_quiet(bool is_task, int signal);
int coordinator_stop_status(bool is_task, int signal);

#endif
