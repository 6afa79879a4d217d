/* What the coordinator hears, and what it answers. */
#ifndef TRAINRUN_JOB_EVENTS_H
#define TRAINRUN_JOB_EVENTS_H

#include <stdbool.h>
#include <stddef.h>

struct ending {
    size_t index; /* among the job's ranks */
    int status;   /* as a shell gives it */
    bool by_signal;
    bool lost_peer;  /* its last words say that another rank went away */
    bool never_ran;  /* its program could not be run */
    bool unprompted; /* its agent had no order to stop yet, however late we hear of it */
};

enum event_kind {
    /* From the agents. */
    EVENT_STARTED,      /* again when ranks that waited for their imports have their pids */
    EVENT_NOT_STARTED,  /* `status` is the job's */
    EVENT_LOST,         /* an agent is gone, and its ranks with it; `status` is the job's */
    EVENT_RANK_ENDED,   /* `ending` */
    EVENT_RANKS_GONE,   /* after the last ending, and any signal that came with it */
    EVENT_HEARD,        /* the answer to COMMAND_LISTEN: `seconds` is when any rank last wrote */
    EVENT_INSPECTED,    /* the answer to COMMAND_INSPECT */
    EVENT_SLOW_STOP,    /* it may take `seconds` more */
    EVENT_IDLE,         /* no process and no output is left, unless one is `stuck` beyond our reach; after the
                           report, `out_of_memory` says whether the culprit's device was */
    EVENT_STEP_STOPPED, /* `signal` came to an agent from the scheduler, and not to us */
    /* The answers to COMMAND_PLAN. */
    EVENT_PLANNED, /* `is_free` where the attempt counts as no restart */
    EVENT_NOT_PLANNED,
    /* From outside. */
    EVENT_STOP,      /* `signal` asks for it; `from_user` unless it only came to the whole step or group */
    EVENT_ABANDONED, /* the process that the user started is gone */
    EVENT_WARNING,   /* SIGUSR1 */
    EVENT_RESUMED,   /* after `seconds` of suspension, which may be 0 */
    EVENT_DEADLINE,  /* the coordinator's own has come */
    EVENT_COUNT,
};

struct event {
    enum event_kind kind;
    struct ending ending;
    int signal, status;
    bool from_user, stuck, out_of_memory, is_free;
    double seconds;
};

struct listener {
    void (*tell)(void *context, struct event event);
    void *context;
};

enum command_kind {
    COMMAND_PLAN, /* the next attempt, if there is to be one */
    COMMAND_START,
    COMMAND_STOP, /* with `signal`, and SIGKILL after `seconds` */
    COMMAND_KILL,
    COMMAND_CLEAR,
    COMMAND_LISTEN,
    COMMAND_INSPECT,      /* collect the ranks' stacks */
    COMMAND_HURRY_OUTPUT, /* give up on a reader after `seconds`, or once it takes nothing for `patience` */
    COMMAND_TELL_WAIT,    /* say that we wait for up to `seconds` */
    COMMAND_TELL_PAUSE,   /* say that the restart comes in `seconds` */
    COMMAND_REPORT,       /* the attempt is over */
};

struct command {
    enum command_kind kind;
    int signal;
    double seconds, patience;
};

/* The answer to one event, to be carried out in order. */
struct commands {
    struct command items[8];
    size_t count;
};

#endif
