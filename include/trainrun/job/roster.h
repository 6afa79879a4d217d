/* What the head knows of its agents and their ranks. Messages go in, and events come out. Like the
 * coordinator, it touches no process and reads no clock. */
#ifndef TRAINRUN_JOB_ROSTER_H
#define TRAINRUN_JOB_ROSTER_H

#include "trainrun/agent/results.h"
#include "trainrun/job/coordinator.h"
#include "trainrun/link/message.h"
#include "trainrun/output/console.h"

/* One stream of an agent's. */
struct voice {
    struct speaker speaker;
    char open_tag[LONGEST_TAG]; /* of its unfinished line */
};

struct roster_setup {
    size_t most_ranks;
    const char *engine; /* its name */
    bool in_step; /* a signal to an agent is the scheduler's, and not the engine's answer to a failure */
    const struct attempt *attempt; /* the coordinator's */
    struct listener listener;
};

/* Callers only read it, and set the fields that say so. */
struct roster {
    struct roster_setup setup;
    struct member **members; /* by first rank; they serve every attempt */
    struct rank_result *ranks;
    int first_port;
    struct table stacks; /* each distinct text, to itself */

    struct tally {
        struct results results;
        size_t greeted, finished; /* agents; a lost one counts as finished */
        size_t inspected;         /* agents too */
        size_t ended;             /* ranks */
        bool lingers;             /* an agent waits for the release; the caller clears it */
        bool wants_input;         /* the same */
        double last_heard;        /* from any rank, or 0 */
        double stop_ordered;      /* the caller sets it */
        bool trouble_is_vague;
        bool has_evidence;
        size_t evidence_of;
        struct evidence evidence;
    } tally; /* of this attempt */
};

void roster_init(struct roster *roster, const struct roster_setup *setup);
void roster_begin(struct roster *roster, size_t ranks);
/* False where this sender cannot have said that. */
bool roster_take(struct roster *roster, uint32_t sender, const struct message *message, double now);
/* The sender has written, on this one of its streams. NULL where it is no agent of this attempt. */
struct voice *roster_hear(struct roster *roster, uint32_t sender, bool is_stderr, double now);

/* Whether an agent is left that nobody has told to stop. */
bool roster_has_agents_at_work(const struct roster *roster);

/* Nothing more can be trusted to arrive. */
void roster_break(struct roster *roster, const char *what);
/* Where we had to end the engine: an agent on another host that is not done may still have its ranks. */
void roster_note_silent(struct roster *roster, const char *own_host);
/* The engine has ended and all that it said is read. `status` is 0 where it tells nothing. */
void roster_close(struct roster *roster, int status);

#endif
