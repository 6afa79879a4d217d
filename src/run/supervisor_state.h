/* The supervisor's state, and the steps that change it. An attempt goes down the list of states, skipping
 * those that it does not need. The first thing to go wrong sets the verdict, and only a scheduler's warning
 * can still turn into something else. */
#ifndef TRAINRUN_RUN_SUPERVISOR_STATE_H
#define TRAINRUN_RUN_SUPERVISOR_STATE_H

#include "attempt.h"
#include "supervisor.h"

enum state {
    STATE_RUNNING,       /* the deadline is the next look for a hang */
    STATE_CHECKPOINTING, /* the scheduler's warning has come */
    STATE_TRACING,       /* a rank failed because it lost a peer, which may be about to end too */
    STATE_STOPPING,      /* the ranks were asked to stop */
    STATE_CLEARING,      /* the ranks are gone, and what they left was asked to stop */
    STATE_KILLING,       /* SIGKILL for every process that turns up */
    STATE_DRAINING,      /* only output is left */
};

struct supervisor {
    const struct supervision *job;
    struct supervisor_links links;
    struct output *output;
    struct ranks ranks;
    struct pollfd *polls;
    struct cJSON *outcome;

    struct attempt attempt;
    enum state state;
    double deadline;       /* of the state */
    double stop_seconds;   /* how long STATE_STOPPING lasts */
    double slow_stop_time; /* when to say that it is slow */
    double doubt_until;    /* NEVER while there is no doubt */
    size_t judged;         /* how many of the ranks' endings */
    int sent;              /* the latest stop signal that the ranks' groups got, or 0 */

    unsigned requests; /* a bit for each stop signal that we have had */
    bool interrupted;  /* Ctrl-C was pressed once */
    bool warning_came;
    double suspended_at; /* 0 unless Ctrl-Z holds the job */
};

/* The state's deadline is `seconds` from now. */
void state_enter(struct supervisor *self, enum state state, double seconds);
void state_decide(struct supervisor *self, enum verdict verdict);
/* Sends the signal and, unless a stop is under way, gives the ranks `seconds`. */
void state_stop_ranks(struct supervisor *self, int number, double seconds);
void state_kill_everything(struct supervisor *self);
void state_drain(struct supervisor *self);
void state_restart_hang_timer(struct supervisor *self, double from);

/* After a SIGCHLD from `first`. */
void endings_collect(struct supervisor *self, pid_t first);
/* Moves on as far as the processes that have ended allow. */
void endings_review(struct supervisor *self);

/* For when the signalfd, or the relay, is readable. */
void signals_read_own(struct supervisor *self);
void signals_read_relay(struct supervisor *self);

#endif
