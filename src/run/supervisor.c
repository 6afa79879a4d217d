/* The supervisor's loop: it waits for signals, output and deadlines, and runs one attempt after another. */
#include "supervisor.h"

#include <signal.h>

#include "supervisor_state.h"
#include "system.h"
#include "trainrun/base/arena.h"
#include "trainrun/machine/cgroup.h"

enum { POLL_SIGNALS, POLL_RELAY, POLL_OUTPUT };

/* The most between SIGTERM and SIGKILL, once a warning has used up the grace period. */
static const double AFTER_WARNING_SECONDS = 10;

static void look_for_hang(struct supervisor *self)
{
    state_restart_hang_timer(self, output_last_heard_any(self->output));
    if (system_now() < self->deadline)
        return;
    state_decide(self, VERDICT_HUNG);
    self->attempt.last_heard = arena_alloc(self->job->rank_count, sizeof(double));
    for (size_t i = 0; i < self->job->rank_count; i++)
        self->attempt.last_heard[i] = output_last_heard(self->output, i);
    state_stop_ranks(self, SIGTERM, self->job->grace);
}

static void on_deadline(struct supervisor *self)
{
    switch (self->state) {
    case STATE_RUNNING:
        look_for_hang(self);
        break;
    case STATE_CHECKPOINTING:
        state_stop_ranks(self, SIGTERM, earlier(self->job->grace, AFTER_WARNING_SECONDS));
        break;
    case STATE_TRACING:
        state_stop_ranks(self, SIGTERM, self->job->grace);
        break;
    case STATE_STOPPING:
    case STATE_CLEARING:
        self->attempt.allowed = self->stop_seconds;
        state_kill_everything(self);
        break;
    case STATE_KILLING:
        self->attempt.stuck = true;
        state_drain(self);
        break;
    case STATE_DRAINING:
        break;
    }
}

static void tell_of_slow_stop(struct supervisor *self)
{
    self->slow_stop_time = NEVER;
    double left = self->deadline - system_now();
    if (self->attempt.verdict == VERDICT_FAILED)
        output_notice(self->output, "rank %d failed; waiting up to %.0f s for the rest to stop",
                      self->job->ranks[self->attempt.culprit].rank, left);
    else if (!self->job->srun_task)
        output_notice(self->output, "waiting up to %.0f s for the job to stop%s", left,
                      self->interrupted ? "; another Ctrl-C kills it" : "");
}

/* A doubt holds up the state's own deadline, since a verdict is about to fall. */
static double next_deadline(const struct supervisor *self)
{
    return self->doubt_until != NEVER ? self->doubt_until : self->deadline;
}

static void advance(struct supervisor *self)
{
    endings_review(self);
    if (self->doubt_until == NEVER && system_now() >= self->deadline)
        on_deadline(self);
    if (system_now() >= self->slow_stop_time)
        tell_of_slow_stop(self);
}

/* While Ctrl-Z holds the job, the terminal is the shell's and no timer runs. */
static void handle_events(struct supervisor *self, double latest)
{
    struct pollfd *polls = self->polls;
    bool active = self->suspended_at == 0;
    polls[POLL_SIGNALS] = (struct pollfd){self->links.signals, POLLIN, 0};
    polls[POLL_RELAY] = (struct pollfd){self->links.relay, POLLIN, 0};
    double deadline = earlier(output_prepare(self->output, polls + POLL_OUTPUT), latest);
    deadline = earlier(deadline, earlier(next_deadline(self), self->slow_stop_time));
    size_t count = POLL_OUTPUT + (active ? output_poll_count(self->output) : 0);
    if (poll(polls, count, active ? system_timeout(deadline) : -1) < 0)
        return;
    if (polls[POLL_SIGNALS].revents)
        signals_read_own(self);
    if (polls[POLL_RELAY].revents)
        signals_read_relay(self);
    if (active)
        output_pump(self->output, polls + POLL_OUTPUT);
    if (self->suspended_at == 0)
        advance(self);
}

static void run_until_drained(struct supervisor *self)
{
    while (self->state != STATE_DRAINING || !output_is_drained(self->output) || self->suspended_at > 0)
        handle_events(self, NEVER);
}

static void run_attempt(struct supervisor *self, int number)
{
    self->attempt = (struct attempt){.number = number, .oom_kills = cgroup_oom_kills(self->job->machine)};
    self->judged = 0;
    self->sent = 0;
    state_enter(self, STATE_RUNNING, NEVER);
    if (!ranks_start(&self->ranks, self->output, number, &self->attempt.error)) {
        state_decide(self, VERDICT_BROKEN);
        state_stop_ranks(self, SIGTERM, self->job->grace);
    }
    state_restart_hang_timer(self, system_now());
    advance(self);
    run_until_drained(self);
}

static int attempt_status(const struct supervisor *self)
{
    switch (self->attempt.verdict) {
    case VERDICT_FAILED:
        return self->ranks.items[self->attempt.culprit].status;
    case VERDICT_HUNG:
        return STATUS_HANG;
    case VERDICT_STOPPED:
        return supervisor_stop_status(self->job, self->attempt.stop_signal);
    case VERDICT_BROKEN:
        return STATUS_INTERNAL;
    case VERDICT_FINISHED:
    case VERDICT_WARNED:
        break;
    }
    return 0;
}

static void conclude_attempt(struct supervisor *self)
{
    struct error error;
    output_say(self->output, attempt_report(&self->attempt, &self->ranks, self->output));
    if (self->job->record_dir &&
        !attempt_record(&self->outcome, &self->attempt, &self->ranks, attempt_status(self), &error))
        output_notice(self->output, "warning: %s", error.message);
    /* A request to stop that came meanwhile must be seen before a restart. */
    handle_events(self, 0);
    run_until_drained(self);
}

static bool may_restart(const struct supervisor *self)
{
    const struct attempt *attempt = &self->attempt;
    if (attempt->number >= self->job->max_restarts || self->requests || self->warning_came || attempt->stuck)
        return false;
    return attempt->verdict == VERDICT_HUNG ||
           (attempt->verdict == VERDICT_FAILED && !ranks_exec_problem(&self->ranks, attempt->culprit));
}

int supervisor_run(const struct supervision *job, struct supervisor_links links, bool *warned)
{
    struct supervisor self = {.job = job, .links = links, .output = output_new(job)};
    struct error error;
    if (!ranks_init(&self.ranks, job, links.share_stdin, &error))
        return error_print(&error);
    self.polls = arena_alloc(POLL_OUTPUT + output_poll_limit(self.output), sizeof *self.polls);
    for (int number = 0;; number++) {
        run_attempt(&self, number);
        conclude_attempt(&self);
        if (!may_restart(&self))
            break;
        output_notice(self.output, "restart %d of %d", number + 1, job->max_restarts);
    }
    *warned = self.attempt.verdict == VERDICT_WARNED;
    return attempt_status(&self);
}
