/* An attempt goes down the list of states, skipping those that it does not need. The first thing to go wrong
 * sets the verdict, and only a scheduler's warning can still turn into something else. */
#include "supervisor.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "attempt.h"
#include "children.h"
#include "system.h"
#include "trainrun/arena.h"
#include "trainrun/cgroup.h"

enum state {
    STATE_RUNNING,       /* the deadline is the next look for a hang */
    STATE_CHECKPOINTING, /* the scheduler's warning has come */
    STATE_STOPPING,      /* the ranks were asked to stop */
    STATE_CLEARING,      /* the ranks are gone, and what they left was asked to stop */
    STATE_KILLING,       /* SIGKILL for every process that turns up */
    STATE_DRAINING,      /* only output is left */
};

enum { POLL_SIGNALS, POLL_RELAY, POLL_OUTPUT, SIGNALS_PER_READ = 16 };

static const double DOUBT_SECONDS = 1;     /* for our copy of a signal to the whole srun step */
static const double SLOW_STOP_SECONDS = 2; /* before we say what we are waiting for */
static const double LEFTOVER_SECONDS = 2;  /* for a daemon to heed SIGTERM */
static const double READER_SECONDS = 2;    /* for a reader that holds up a requested stop */
static const double HURRIED_READER_SECONDS = 0.2;
static const double AFTER_WARNING_SECONDS =
    10; /* the most between SIGTERM and SIGKILL, once grace is spent */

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

bool supervisor_stops_on(int number)
{
    return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
}

int supervisor_stop_status(const struct supervision *job, int number)
{
    return job->srun_task && number == SIGTERM ? 1 : STATUS_SIGNAL + number;
}

static void enter(struct supervisor *self, enum state state, double seconds)
{
    self->state = state;
    self->deadline = system_now() + seconds;
    self->doubt_until = self->slow_stop_time = NEVER;
}

static void decide(struct supervisor *self, enum verdict verdict)
{
    self->attempt.verdict = verdict;
    self->attempt.decided = system_now();
}

static void stop_ranks(struct supervisor *self, int number, double seconds)
{
    ranks_signal_groups(&self->ranks, number);
    /* A stopped process cannot act on it. */
    ranks_signal_groups(&self->ranks, SIGCONT);
    self->sent = number;
    if (self->state >= STATE_STOPPING)
        return;
    enter(self, STATE_STOPPING, seconds);
    self->stop_seconds = seconds;
    self->slow_stop_time = system_now() + SLOW_STOP_SECONDS;
}

static void kill_everything(struct supervisor *self)
{
    if (self->state >= STATE_KILLING)
        return;
    enter(self, STATE_KILLING, KILL_WAIT_SECONDS);
    ranks_kill(&self->ranks);
}

static void drain(struct supervisor *self)
{
    enter(self, STATE_DRAINING, NEVER);
    output_disconnect(self->output);
}

/* ---- Ranks that end ---- */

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

static void judge_endings(struct supervisor *self)
{
    for (; self->state < STATE_STOPPING && self->judged < self->ranks.ended; self->judged++) {
        size_t index = self->ranks.endings[self->judged];
        const struct rank_process *process = &self->ranks.items[index];
        if (!process->status || (self->state == STATE_CHECKPOINTING && claims_checkpoint(process)))
            continue;
        bool signal_explains = process->status == STATUS_SIGNAL + SIGTERM ||
                               (awaits_warning(self) && claims_checkpoint(process));
        if (signal_explains && in_doubt(self))
            return;
        decide(self, VERDICT_FAILED);
        self->attempt.culprit = index;
        stop_ranks(self, SIGTERM, self->job->grace);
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
        enter(self, STATE_CLEARING, NEVER);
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

static void on_child(struct supervisor *self, pid_t first)
{
    ranks_reap(&self->ranks, first);
    judge_endings(self);
    if (self->state == STATE_CLEARING)
        shorten_wait_for_leftovers(self);
    else if (self->state == STATE_KILLING)
        children_kill(0);
}

/* ---- Signals ---- */

static void restart_hang_timer(struct supervisor *self, double from)
{
    if (self->state == STATE_RUNNING && self->job->hang_timeout > 0)
        self->deadline = from + self->job->hang_timeout;
}

static void suspend(struct supervisor *self)
{
    ranks_signal_groups(&self->ranks, SIGSTOP);
    self->suspended_at = system_now();
}

static void resume(struct supervisor *self)
{
    if (self->suspended_at > 0) {
        ranks_signal_groups(&self->ranks, SIGCONT);
        self->deadline += system_now() - self->suspended_at;
    }
    self->suspended_at = 0;
    restart_hang_timer(self, system_now());
}

/* One request may come more than once, to each of our processes or to our pid and our group. */
static void on_stop_request(struct supervisor *self, int number)
{
    if (self->requests & 1U << number)
        return;
    self->requests |= 1U << number;
    if (self->attempt.verdict == VERDICT_FINISHED || self->attempt.verdict == VERDICT_WARNED) {
        decide(self, VERDICT_STOPPED);
        self->attempt.stop_signal = number;
    }
    resume(self);
    stop_ranks(self, number, self->job->grace);
    output_limit_waiting(self->output, READER_SECONDS, system_now() + self->job->grace + READER_SECONDS);
}

static void stop_at_once(struct supervisor *self, int number)
{
    on_stop_request(self, number);
    kill_everything(self);
    output_limit_waiting(self->output, HURRIED_READER_SECONDS, system_now() + READER_SECONDS);
}

static void on_warning(struct supervisor *self)
{
    self->warning_came = true;
    if (self->state != STATE_RUNNING)
        return;
    decide(self, VERDICT_WARNED);
    enter(self, STATE_CHECKPOINTING, self->job->grace);
}

/* What may safely happen twice, for a signal that reaches both of our processes. */
static void on_signal(struct supervisor *self, int number)
{
    if (supervisor_stops_on(number))
        on_stop_request(self, number);
    else if (number == SIGUSR1 && self->job->requeue)
        on_warning(self);
    else if (number == SIGCONT)
        resume(self);
}

static void on_relayed_signal(struct supervisor *self, int number)
{
    on_signal(self, number);
    if (number == SIGUSR1 || number == SIGUSR2)
        ranks_signal(&self->ranks, number);
    else if (number == SIGTSTP)
        suspend(self);
    else if (number == SIGINT && self->interrupted)
        stop_at_once(self, number);
    self->interrupted |= number == SIGINT;
}

/* Endings come first: a rank that has failed already was not stopped by the signal. */
static void read_own_signals(struct supervisor *self)
{
    struct signalfd_siginfo infos[SIGNALS_PER_READ];
    ssize_t length = read(self->links.signals, infos, sizeof infos);
    size_t count = length > 0 ? (size_t)length / sizeof *infos : 0;
    for (size_t i = 0; i < count; i++)
        if (infos[i].ssi_signo == SIGCHLD)
            on_child(self, (pid_t)infos[i].ssi_pid);
    for (size_t i = 0; i < count; i++)
        on_signal(self, (int)infos[i].ssi_signo);
}

static void read_relay(struct supervisor *self)
{
    unsigned char numbers[SIGNALS_PER_READ];
    ssize_t count = read(self->links.relay, numbers, sizeof numbers);
    for (ssize_t i = 0; i < count; i++)
        on_relayed_signal(self, numbers[i]);
    if (count == 0 || (count < 0 && errno != EINTR)) {
        self->links.relay = -1;
        resume(self);
        stop_at_once(self, SIGKILL);
    }
}

/* ---- Time ---- */

static void look_for_hang(struct supervisor *self)
{
    restart_hang_timer(self, output_last_heard_any(self->output));
    if (system_now() < self->deadline)
        return;
    decide(self, VERDICT_HUNG);
    self->attempt.last_heard = arena_alloc(self->job->rank_count, sizeof(double));
    for (size_t i = 0; i < self->job->rank_count; i++)
        self->attempt.last_heard[i] = output_last_heard(self->output, i);
    stop_ranks(self, SIGTERM, self->job->grace);
}

static void on_deadline(struct supervisor *self)
{
    switch (self->state) {
    case STATE_RUNNING:
        look_for_hang(self);
        break;
    case STATE_CHECKPOINTING:
        stop_ranks(self, SIGTERM, earlier(self->job->grace, AFTER_WARNING_SECONDS));
        break;
    case STATE_STOPPING:
    case STATE_CLEARING:
        self->attempt.allowed = self->stop_seconds;
        kill_everything(self);
        break;
    case STATE_KILLING:
        self->attempt.stuck = true;
        drain(self);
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
    judge_endings(self);
    if (ranks_are_done(self))
        clear_leftovers(self);
    if ((self->state == STATE_CLEARING || self->state == STATE_KILLING) && !children_exist())
        drain(self);
    if (self->doubt_until == NEVER && system_now() >= self->deadline)
        on_deadline(self);
    if (system_now() >= self->slow_stop_time)
        tell_of_slow_stop(self);
}

/* ---- The loop ---- */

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
        read_own_signals(self);
    if (polls[POLL_RELAY].revents)
        read_relay(self);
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
    enter(self, STATE_RUNNING, NEVER);
    if (!ranks_start(&self->ranks, self->output, number, &self->attempt.error)) {
        decide(self, VERDICT_BROKEN);
        stop_ranks(self, SIGTERM, self->job->grace);
    }
    restart_hang_timer(self, system_now());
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
