#include "trainrun/job/coordinator.h"

#include <signal.h>

#include "blame.h"
#include "trainrun/agent/stack_text.h"
#include "trainrun/base/arena.h"
#include "trainrun/process/clock.h"

static const double EXPECTING_SECONDS = 1;  /* for our copy of a signal to the whole step */
static const double TRACING_SECONDS = 3;    /* for a lost peer to finish exiting */
static const double STEP_KILL_SECONDS = 10; /* for an engine to end once its step has been killed */
static const double INSPECTING_SECONDS = STACKS_SECONDS + 5;
static const double AFTER_WARNING_SECONDS =
    10; /* the most from TERM to KILL, once a warning used up the grace */
/* How long a reader that takes nothing may hold up a requested stop. */
static const double READER_SECONDS = 2, HURRIED_READER_SECONDS = 0.2;
/* An attempt that ends this soon has failed at once. The pause after each further one doubles. */
static const double AT_ONCE_SECONDS = 5, FIRST_PAUSE_SECONDS = 0.25, LONGEST_PAUSE_SECONDS = 30;

/* One event being handled. */
struct turn {
    struct coordinator *self;
    struct event event;
    double now;
    struct commands commands;
};

static void command(struct turn *turn, struct command next)
{
    turn->commands.items[turn->commands.count++] = next;
}

static void enter(struct turn *turn, enum state state, double seconds)
{
    turn->self->state = state;
    turn->self->deadline = turn->now + seconds;
}

static void decide(struct turn *turn, enum verdict verdict)
{
    turn->self->attempt.verdict = verdict;
    turn->self->attempt.decided = turn->now;
}

static double grace(const struct turn *turn)
{
    return turn->self->config->grace.value;
}

static double hang_timeout(const struct turn *turn)
{
    double seconds = turn->self->config->hang_timeout.value;
    return seconds > 0 && turn->self->charge.has_rank_0 ? seconds : NEVER;
}

static void stop_ranks(struct turn *turn, int signal, double seconds)
{
    command(turn, (struct command){COMMAND_STOP, signal, .seconds = seconds});
    if (turn->self->state < STATE_ENDING)
        enter(turn, STATE_ENDING, NEVER);
}

static void begin_attempt(struct turn *turn, int number)
{
    struct coordinator *self = turn->self;
    self->attempt = (struct attempt){.number = number};
    self->ended = self->judged = 0;
    self->ranks_gone = self->signal_overdue = self->step_stopped = self->agent_lost = false;
    self->started = turn->now;
    enter(turn, STATE_STARTING, NEVER);
    command(turn, (struct command){.kind = COMMAND_START});
}

/* Endings */

static bool is_judging(const struct coordinator *self)
{
    return self->state == STATE_RUNNING || self->state == STATE_CHECKPOINTING || self->state == STATE_TRACING;
}

static bool may_yet_be_warned(const struct coordinator *self)
{
    return self->config->requeue.value && self->state == STATE_RUNNING;
}

/* A scheduler signals the processes of a step one by one, so a rank may act on a signal before we have ours.
 */
static bool waits_for_signal(struct turn *turn)
{
    if (!turn->self->charge.in_step || turn->self->signal_overdue)
        return false;
    enter(turn, STATE_EXPECTING_SIGNAL, EXPECTING_SECONDS);
    return true;
}

static void accuse(struct turn *turn, struct ending ending)
{
    decide(turn, VERDICT_FAILED);
    turn->self->attempt.culprit = ending;
    /* After the warning, the others may be saving, and keep their time for that. */
    if (turn->self->state == STATE_CHECKPOINTING)
        return;
    if (ending.lost_peer)
        enter(turn, STATE_TRACING, TRACING_SECONDS);
    else
        stop_ranks(turn, SIGTERM, grace(turn));
}

static bool was_killed(struct ending ending)
{
    return ending.by_signal && ending.status == STATUS_SIGNAL + SIGKILL;
}

static bool is_excused(const struct coordinator *self, struct ending ending)
{
    if (ending.status == 0)
        return true;
    if (self->state == STATE_TRACING)
        return !blame_is_own_fault(ending);
    return self->state == STATE_CHECKPOINTING &&
           (blame_follows_warning(ending) || self->attempt.verdict == VERDICT_FAILED ||
            (self->agent_lost && was_killed(ending)));
}

/* Returns false where the ending must be judged again later. */
static bool judge(struct turn *turn, struct ending ending)
{
    if (is_excused(turn->self, ending))
        return true;
    /* One that lost a peer gets its own wait, in STATE_TRACING. */
    bool warning_explains =
        may_yet_be_warned(turn->self) && blame_follows_warning(ending) && !ending.lost_peer;
    if ((blame_was_terminated(ending) || warning_explains) && waits_for_signal(turn))
        return false;
    accuse(turn, ending);
    return true;
}

static void review_endings(struct turn *turn)
{
    struct coordinator *self = turn->self;
    while (is_judging(self) && self->judged < self->ended && judge(turn, self->endings[self->judged]))
        self->judged++;
    if (!is_judging(self) || !self->ranks_gone)
        return;
    /* Ranks that all exited with 0 may have done so because of the warning. */
    if (may_yet_be_warned(self) && waits_for_signal(turn))
        return;
    command(turn, (struct command){.kind = COMMAND_CLEAR});
    enter(turn, STATE_ENDING, NEVER);
}

/* The cells of the table */

static void run(struct turn *turn)
{
    enter(turn, STATE_RUNNING, hang_timeout(turn));
    review_endings(turn);
}

/* When one of its tasks dies, the scheduler stops the others, whose ranks may have missed their peers first.
 */
static bool follows_from_elsewhere(const struct coordinator *self)
{
    if (self->attempt.verdict == VERDICT_STOPPED)
        return !self->stop_requests;
    return self->attempt.verdict == VERDICT_FAILED && !blame_is_own_fault(self->attempt.culprit);
}

static void give_up_start(struct turn *turn)
{
    const struct coordinator *self = turn->self;
    if (self->attempt.verdict != VERDICT_FINISHED && !follows_from_elsewhere(self))
        return;
    decide(turn, VERDICT_BROKEN);
    turn->self->attempt.status = turn->event.status;
    if (self->state < STATE_ENDING)
        stop_ranks(turn, SIGTERM, grace(turn));
}

/* The scheduler kills a whole step when it loses a node, and we may hear of a healthy rank first. */
static bool all_were_killed(const struct turn *turn)
{
    const struct attempt *attempt = &turn->self->attempt;
    return turn->self->charge.in_step && attempt->verdict == VERDICT_FAILED && was_killed(attempt->culprit) &&
           turn->now - attempt->decided < STEP_KILL_SECONDS;
}

/* After the warning the job is requeued all the same, and the others may be saving. */
static void lose_agent(struct turn *turn)
{
    struct coordinator *self = turn->self;
    enum verdict verdict = self->attempt.verdict;
    if (verdict == VERDICT_FINISHED || verdict == VERDICT_LOST || follows_from_elsewhere(self) ||
        all_were_killed(turn)) {
        decide(turn, self->warning_came ? VERDICT_WARNED : VERDICT_LOST);
        self->attempt.status = turn->event.status;
    }
    self->agent_lost = true;
    self->step_stopped = false;
    if (self->state < STATE_ENDING && self->attempt.verdict == VERDICT_LOST)
        stop_ranks(turn, SIGTERM, grace(turn));
}

static void note_step_stop(struct turn *turn)
{
    struct coordinator *self = turn->self;
    if (self->step_stopped || self->agent_lost)
        return;
    self->step_stopped = true;
    if (self->attempt.verdict == VERDICT_FINISHED || self->attempt.verdict == VERDICT_WARNED) {
        decide(turn, VERDICT_STOPPED);
        self->attempt.stop_signal = turn->event.signal;
    }
    stop_ranks(turn, turn->event.signal, grace(turn));
}

static void note_ending(struct turn *turn)
{
    struct coordinator *self = turn->self;
    struct ending ending = turn->event.ending;
    self->endings[self->ended++] = ending;
    /* News of the real cause may have queued behind its node's output. */
    bool is_late_cause = ending.unprompted && ending.status && blame_is_own_fault(ending);
    if (self->state == STATE_ENDING && self->attempt.verdict == VERDICT_FAILED &&
        self->attempt.culprit.lost_peer && is_late_cause)
        self->attempt.culprit = ending;
    review_endings(turn);
}

static void note_ranks_gone(struct turn *turn)
{
    turn->self->ranks_gone = true;
    review_endings(turn);
}

static void listen(struct turn *turn)
{
    turn->self->deadline = NEVER;
    command(turn, (struct command){.kind = COMMAND_LISTEN});
}

static void judge_silence(struct turn *turn)
{
    turn->self->deadline = turn->event.seconds + hang_timeout(turn);
    if (turn->now < turn->self->deadline)
        return;
    decide(turn, VERDICT_HUNG);
    enter(turn, STATE_INSPECTING, INSPECTING_SECONDS);
    command(turn, (struct command){.kind = COMMAND_INSPECT});
}

static void restart_hang_timer(struct turn *turn)
{
    enter(turn, STATE_RUNNING, hang_timeout(turn));
}

static void put_off_deadline(struct turn *turn)
{
    turn->self->deadline += turn->event.seconds;
    turn->self->checkpoint_deadline += turn->event.seconds;
}

static void stop_expecting(struct turn *turn)
{
    turn->self->signal_overdue = true;
    if (turn->self->warning_came)
        enter(turn, STATE_CHECKPOINTING, turn->self->checkpoint_deadline - turn->now);
    else
        enter(turn, STATE_RUNNING, NEVER); /* which the review ends at once */
    review_endings(turn);
}

static void note_warning(struct turn *turn)
{
    struct coordinator *self = turn->self;
    if (!self->config->requeue.value || self->warning_came)
        return;
    self->warning_came = true;
    self->warned_after_verdict = self->attempt.verdict != VERDICT_FINISHED;
}

/* The warning explains a lost peer too: another node may have had it first. */
static void checkpoint(struct turn *turn)
{
    struct coordinator *self = turn->self;
    if (!self->config->requeue.value || self->warning_came)
        return;
    self->warning_came = true;
    decide(turn, VERDICT_WARNED);
    enter(turn, STATE_CHECKPOINTING, grace(turn));
    self->checkpoint_deadline = self->deadline;
    review_endings(turn);
}

static void end_checkpoint(struct turn *turn)
{
    stop_ranks(turn, SIGTERM, coordinator_grace_after_warning(turn->self->config));
}

static void end_waiting(struct turn *turn)
{
    stop_ranks(turn, SIGTERM, grace(turn));
}

/* One request may come more than once, to each of our processes or to our pid and our group. */
static void obey_stop(struct turn *turn, int signal)
{
    struct coordinator *self = turn->self;
    if (self->stop_requests & 1U << signal)
        return;
    self->stop_requests |= 1U << signal;
    enum verdict verdict = self->attempt.verdict;
    /* A cancellation may kill the engine before it reaches us. */
    if (verdict == VERDICT_FINISHED || verdict == VERDICT_WARNED || verdict == VERDICT_LOST) {
        decide(turn, VERDICT_STOPPED);
        self->attempt.stop_signal = signal;
    }
    stop_ranks(turn, signal, grace(turn));
    command(turn, (struct command){COMMAND_HURRY_OUTPUT, .seconds = grace(turn) + READER_SECONDS,
                                   .patience = READER_SECONDS});
}

static void kill_at_once(struct turn *turn)
{
    command(turn, (struct command){.kind = COMMAND_KILL});
    command(turn, (struct command){COMMAND_HURRY_OUTPUT, .seconds = READER_SECONDS,
                                   .patience = HURRIED_READER_SECONDS});
}

static void stop(struct turn *turn)
{
    obey_stop(turn, turn->event.signal);
    if (turn->event.signal != SIGINT || !turn->event.from_user)
        return;
    if (turn->self->interrupted)
        kill_at_once(turn);
    turn->self->interrupted = true;
}

static void abandon(struct turn *turn)
{
    obey_stop(turn, SIGKILL);
    kill_at_once(turn);
}

/* In a step, every task would say so. A failure is news from this one alone. */
static void tell_wait(struct turn *turn)
{
    if (turn->self->attempt.verdict == VERDICT_FAILED || !turn->self->charge.is_task)
        command(turn, (struct command){COMMAND_TELL_WAIT, .seconds = turn->event.seconds});
}

static void report(struct turn *turn)
{
    enter(turn, STATE_REPORTING, NEVER);
    command(turn, (struct command){.kind = COMMAND_REPORT});
}

static bool may_go_on(const struct coordinator *self, bool stuck)
{
    const struct attempt *attempt = &self->attempt;
    if (self->stop_requests || self->step_stopped || stuck)
        return false;
    return attempt->verdict == VERDICT_HUNG || attempt->verdict == VERDICT_LOST ||
           (attempt->verdict == VERDICT_FAILED && !attempt->culprit.never_ran);
}

static void end(struct turn *turn)
{
    enter(turn, STATE_DONE, NEVER);
}

static void end_on_request(struct turn *turn)
{
    turn->self->was_cut_short = true;
    end(turn);
}

static void plan(struct turn *turn)
{
    enter(turn, STATE_PLANNING, NEVER);
    command(turn, (struct command){.kind = COMMAND_PLAN});
}

/* The start waits for the next round, so that a signal that came meanwhile is seen first. */
static void get_ready(struct turn *turn)
{
    turn->self->restarts += !turn->event.is_free;
    enter(turn, STATE_READY, NEVER);
}

static void close_down(struct turn *turn)
{
    enter(turn, STATE_CLOSING, NEVER);
}

static void restart(struct turn *turn)
{
    begin_attempt(turn, turn->self->attempt.number + 1);
}

static bool failed_at_once(const struct coordinator *self)
{
    return self->attempt.verdict != VERDICT_HUNG && self->attempt.decided - self->started < AT_ONCE_SECONDS;
}

/* No time is left for the restart that was due, so the next job takes its place. One that always fails at
 * once would be requeued for ever. */
static void end_for_warning(struct turn *turn)
{
    turn->self->restarts_by_requeue = !failed_at_once(turn->self) && !turn->self->charge.is_task;
    end(turn);
}

/* A fault that is there from the start, such as a busy port, may need a while to pass. */
static double take_pause(struct coordinator *self)
{
    double pause = failed_at_once(self) ? self->pause : 0;
    self->pause = pause > 0 ? clock_earlier(2 * pause, LONGEST_PAUSE_SECONDS) : FIRST_PAUSE_SECONDS;
    return pause;
}

/* A smaller batch and the loss of a node need no restart to be left. Only the planner finds out about the
 * node. */
static void go_on_or_end(struct turn *turn)
{
    struct coordinator *self = turn->self;
    bool has_restart = coordinator_has_restart(self);
    self->shrinks_batch = self->config->fit_batch.value && turn->event.out_of_memory;
    if (!may_go_on(self, turn->event.stuck) ||
        !(has_restart || self->shrinks_batch || self->config->min_nodes.value)) {
        end(turn);
        return;
    }
    if (self->warning_came) {
        if (self->warned_after_verdict && (has_restart || self->attempt.verdict == VERDICT_LOST))
            end_for_warning(turn);
        else
            end(turn);
        return;
    }
    double pause = has_restart && !self->shrinks_batch ? take_pause(self) : 0;
    if (pause > 0) {
        enter(turn, STATE_PAUSING, pause);
        command(turn, (struct command){COMMAND_TELL_PAUSE, .seconds = pause});
    } else {
        plan(turn);
    }
}

static void warn_in_pause(struct turn *turn)
{
    if (turn->self->config->requeue.value)
        end_for_warning(turn);
}

typedef void handler(struct turn *turn);

/* What each event does in each state. Where a cell is empty, `in_any_state` applies, or else nothing happens.
 */
static handler *const transitions[STATE_COUNT][EVENT_COUNT] = {
    [STATE_STARTING][EVENT_STARTED] = run,

    [STATE_RUNNING][EVENT_DEADLINE] = listen,
    [STATE_RUNNING][EVENT_HEARD] = judge_silence,
    [STATE_RUNNING][EVENT_RESUMED] = restart_hang_timer,
    [STATE_RUNNING][EVENT_WARNING] = checkpoint,

    [STATE_EXPECTING_SIGNAL][EVENT_WARNING] = checkpoint,
    [STATE_EXPECTING_SIGNAL][EVENT_DEADLINE] = stop_expecting,

    [STATE_CHECKPOINTING][EVENT_DEADLINE] = end_checkpoint,

    [STATE_TRACING][EVENT_DEADLINE] = end_waiting,
    [STATE_TRACING][EVENT_WARNING] = checkpoint,

    [STATE_INSPECTING][EVENT_INSPECTED] = end_waiting,
    [STATE_INSPECTING][EVENT_RANKS_GONE] = end_waiting,
    [STATE_INSPECTING][EVENT_DEADLINE] = end_waiting,

    [STATE_ENDING][EVENT_SLOW_STOP] = tell_wait,
    [STATE_ENDING][EVENT_IDLE] = report,

    [STATE_REPORTING][EVENT_IDLE] = go_on_or_end,

    [STATE_PAUSING][EVENT_DEADLINE] = plan,
    [STATE_PAUSING][EVENT_STOP] = end_on_request,
    [STATE_PAUSING][EVENT_ABANDONED] = end_on_request,
    [STATE_PAUSING][EVENT_WARNING] = warn_in_pause,

    [STATE_PLANNING][EVENT_PLANNED] = get_ready,
    [STATE_PLANNING][EVENT_NOT_PLANNED] = close_down,

    [STATE_READY][EVENT_IDLE] = restart,
    [STATE_READY][EVENT_STOP] = end_on_request,
    [STATE_READY][EVENT_ABANDONED] = end_on_request,
    [STATE_READY][EVENT_WARNING] = warn_in_pause,

    [STATE_CLOSING][EVENT_IDLE] = end,
};

static handler *const in_any_state[EVENT_COUNT] = {
    [EVENT_NOT_STARTED] = give_up_start,   [EVENT_LOST] = lose_agent,
    [EVENT_STEP_STOPPED] = note_step_stop, [EVENT_RANK_ENDED] = note_ending,
    [EVENT_RANKS_GONE] = note_ranks_gone,  [EVENT_STOP] = stop,
    [EVENT_ABANDONED] = abandon,           [EVENT_WARNING] = note_warning,
    [EVENT_RESUMED] = put_off_deadline,
};

struct commands coordinator_init(struct coordinator *coordinator, const struct config *config,
                                 struct charge charge)
{
    struct turn turn = {.self = coordinator};
    *coordinator =
        (struct coordinator){config, charge, .endings = arena_alloc(charge.ranks, sizeof(struct ending))};
    begin_attempt(&turn, 0);
    return turn.commands;
}

struct commands coordinator_handle(struct coordinator *coordinator, struct event event, double now)
{
    struct turn turn = {coordinator, event, .now = now};
    handler *handle = transitions[coordinator->state][event.kind];
    if (!handle)
        handle = in_any_state[event.kind];
    if (handle && coordinator->state != STATE_DONE)
        handle(&turn);
    return turn.commands;
}

bool coordinator_has_restart(const struct coordinator *coordinator)
{
    return coordinator->restarts < coordinator->config->max_restarts.value;
}

double coordinator_grace_after_warning(const struct config *config)
{
    return clock_earlier(config->grace.value, AFTER_WARNING_SECONDS);
}

bool coordinator_stop_is_quiet(bool is_task, int signal)
{
    return is_task && signal == SIGTERM;
}

int coordinator_stop_status(bool is_task, int signal)
{
    return coordinator_stop_is_quiet(is_task, signal) ? 1 : STATUS_SIGNAL + signal;
}

int coordinator_status(const struct coordinator *coordinator)
{
    const struct attempt *attempt = &coordinator->attempt;
    switch (attempt->verdict) {
    case VERDICT_FAILED:
        return attempt->culprit.status;
    case VERDICT_HUNG:
        return STATUS_HANG;
    case VERDICT_STOPPED:
        return coordinator_stop_status(coordinator->charge.is_task, attempt->stop_signal);
    case VERDICT_BROKEN:
    case VERDICT_LOST:
        return attempt->status;
    case VERDICT_FINISHED:
    case VERDICT_WARNED:
        break;
    }
    return 0;
}
