#include "supervisor_state.h"

#include <signal.h>

#include "children.h"
#include "system.h"

static const double SLOW_STOP_SECONDS = 2; /* before we say what we are waiting for */

void state_enter(struct supervisor *self, enum state state, double seconds)
{
    self->state = state;
    self->deadline = system_now() + seconds;
    self->doubt_until = self->slow_stop_time = NEVER;
}

void state_decide(struct supervisor *self, enum verdict verdict)
{
    self->attempt.verdict = verdict;
    self->attempt.decided = system_now();
}

void state_stop_ranks(struct supervisor *self, int number, double seconds)
{
    ranks_signal_groups(&self->ranks, number);
    /* A stopped process cannot act on it. */
    ranks_signal_groups(&self->ranks, SIGCONT);
    self->sent = number;
    if (self->state >= STATE_STOPPING)
        return;
    state_enter(self, STATE_STOPPING, seconds);
    self->stop_seconds = seconds;
    self->slow_stop_time = system_now() + SLOW_STOP_SECONDS;
}

void state_kill_everything(struct supervisor *self)
{
    if (self->state >= STATE_KILLING)
        return;
    state_enter(self, STATE_KILLING, KILL_WAIT_SECONDS);
    ranks_kill(&self->ranks);
}

void state_drain(struct supervisor *self)
{
    state_enter(self, STATE_DRAINING, NEVER);
    output_disconnect(self->output);
}

void state_restart_hang_timer(struct supervisor *self, double from)
{
    if (self->state == STATE_RUNNING && self->job->hang_timeout > 0)
        self->deadline = from + self->job->hang_timeout;
}
