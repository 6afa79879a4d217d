/* What the end of a process means: which rank is to blame, and when an attempt is over. */
#include "supervisor_state.h"

#include <signal.h>

#include "children.h"
#include "system.h"

static const double DOUBT_SECONDS = 1;    /* for our copy of a signal to the whole srun step */
static const double TRACING_SECONDS = 3;  /* for a lost peer to finish exiting */
static const double LEFTOVER_SECONDS = 2; /* for a daemon to heed SIGTERM */

/* Slurm signals the processes of a step one by one, so a rank may act on a signal before we have ours. True
 * for a moment, in which ours can come. */
static bool in_doubt(struct supervisor *self)
{
    if (self->job->srun_task && self->doubt_until == NEVER)
        self->doubt_until = system_now() + DOUBT_SECONDS;
    return self->job->srun_task && system_now() < self->doubt_until;
}

static bool awaits_warning(const struct supervisor *self)
{
    return self->job->requeue && self->state == STATE_RUNNING;
}

static bool claims_checkpoint(const struct rank_process *process)
{
    return !process->signal &&
           (process->status == STATUS_SIGNAL + SIGUSR1 || process->status == STATUS_SIGNAL + SIGTERM);
}

static bool lost_its_peer(const struct supervisor *self, size_t index)
{
    static const char *const phrases[] = {"closed by peer", "reset by peer", "remote process exited", NULL};
    return output_last_words_hold(self->output, index, phrases);
}

/* A Python rank closes its connections well before it has exited, and a peer that fails of that can overtake
 * it. So a rank that says it lost a peer is blamed only until a better culprit turns up. */
static void blame(struct supervisor *self, size_t index)
{
    bool follows = lost_its_peer(self, index);
    if (self->state != STATE_TRACING)
        state_decide(self, VERDICT_FAILED);
    else if (follows || self->ranks.items[index].status == STATUS_SIGNAL + SIGTERM)
        return;
    self->attempt.culprit = index;
    if (follows)
        state_enter(self, STATE_TRACING, TRACING_SECONDS);
    else
        state_stop_ranks(self, SIGTERM, self->job->grace);
}

static void judge_endings(struct supervisor *self)
{
    for (; self->state < STATE_STOPPING && self->judged < self->ranks.ended; self->judged++) {
        size_t index = self->ranks.endings[self->judged];
        const struct rank_process *process = &self->ranks.items[index];
        if (!process->status || (self->state == STATE_CHECKPOINTING && claims_checkpoint(process)))
            continue;
        bool signal_explains = process->status == STATUS_SIGNAL + SIGTERM ||
                               (awaits_warning(self) && claims_checkpoint(process));
        if (signal_explains && self->state != STATE_TRACING && in_doubt(self))
            return;
        blame(self, index);
    }
}

/* The ranks' own groups keep the rest of the grace period: the trainer may be the child of a script. */
static void shorten_wait_for_leftovers(struct supervisor *self)
{
    if (!self->sent || !ranks_groups_alive(&self->ranks))
        self->deadline = earlier(self->deadline, system_now() + earlier(self->job->grace, LEFTOVER_SECONDS));
}

static void clear_leftovers(struct supervisor *self)
{
    if (self->state < STATE_STOPPING)
        state_enter(self, STATE_CLEARING, NEVER);
    self->state = STATE_CLEARING;
    ranks_dismiss_leftovers(&self->ranks, self->sent);
    shorten_wait_for_leftovers(self);
}

static bool ranks_are_done(struct supervisor *self)
{
    if (self->ranks.running || self->state > STATE_STOPPING)
        return false;
    if (self->state == STATE_STOPPING)
        return true;
    return self->judged == self->ranks.ended && !(awaits_warning(self) && in_doubt(self));
}

void endings_collect(struct supervisor *self, pid_t first)
{
    ranks_reap(&self->ranks, first);
    judge_endings(self);
    if (self->state == STATE_CLEARING)
        shorten_wait_for_leftovers(self);
    else if (self->state == STATE_KILLING)
        children_kill(0);
}

void endings_review(struct supervisor *self)
{
    judge_endings(self);
    if (ranks_are_done(self))
        clear_leftovers(self);
    if ((self->state == STATE_CLEARING || self->state == STATE_KILLING) && !children_exist())
        state_drain(self);
}
