#include "link.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "blame.h"
#include "outcome.h"
#include "report.h"
#include "trainrun/agent/agent.h"
#include "trainrun/agent/rank_spawner.h"
#include "trainrun/agent/results.h"
#include "trainrun/base/env.h"
#include "trainrun/job/coordinator.h"
#include "trainrun/job/events.h"
#include "trainrun/output/output.h"
#include "trainrun/process/clock.h"
#include "trainrun/process/loop.h"
#include "trainrun/process/signals.h"

enum { POLL_RELAY, POLL_AGENT };
enum { SIGNALS_PER_READ = 16 };

struct link {
    const struct job *job;
    struct link_ends ends;
    struct coordinator coordinator;
    struct agent *agent;
    struct output *output;
    struct outcome outcome;
};

static void tell(struct link *link, struct event event);

static void start(struct link *link)
{
    int attempt = link->coordinator.attempt.number;
    if (attempt > 0)
        output_notice(link->output, "restart %d of %d", attempt, link->job->work->config.max_restarts.value);
    tell(link, (struct event){.kind = agent_start(link->agent, attempt) ? EVENT_STARTED : EVENT_NOT_STARTED});
}

static void tell_wait(const struct link *link, double seconds)
{
    const struct attempt *attempt = &link->coordinator.attempt;
    if (attempt->verdict == VERDICT_FAILED)
        output_notice(link->output, "rank %d failed; waiting up to %.0f s for the rest to stop",
                      link->job->ranks.items[attempt->culprit.index].rank, seconds);
    else
        output_notice(link->output, "waiting up to %.0f s for the job to stop%s", seconds,
                      link->coordinator.interrupted ? "; another Ctrl-C kills it" : "");
}

static void report(struct link *link)
{
    const struct attempt *attempt = &link->coordinator.attempt;
    const struct node_result *node = agent_result(link->agent);
    struct evidence evidence = {0};
    struct error error;
    if (attempt->verdict == VERDICT_FAILED)
        evidence = agent_evidence(link->agent, attempt->culprit.index);
    output_say(link->output,
               env_hide(report_attempt(&link->coordinator, node, &evidence), link->job->secrets));
    if (link->outcome.folder && !outcome_add_attempt(&link->outcome, &link->coordinator, node, &error))
        output_notice(link->output, "warning: %s", error.message);
}

static void carry_out(struct link *link, const struct command *command)
{
    switch (command->kind) {
    case COMMAND_START:
        start(link);
        break;
    case COMMAND_STOP:
        agent_stop(link->agent, command->signal, command->seconds);
        break;
    case COMMAND_KILL:
        agent_kill(link->agent);
        break;
    case COMMAND_CLEAR:
        agent_clear(link->agent);
        break;
    case COMMAND_LISTEN:
        tell(link, (struct event){EVENT_HEARD, .seconds = agent_listen(link->agent)});
        break;
    case COMMAND_HURRY_OUTPUT:
        output_limit_waiting(link->output, command->patience, clock_now() + command->seconds);
        break;
    case COMMAND_TELL_WAIT:
        tell_wait(link, command->seconds);
        break;
    case COMMAND_TELL_PAUSE:
        output_notice(link->output, "attempts are failing at once; waiting %g s before the next",
                      command->seconds);
        break;
    case COMMAND_REPORT:
        report(link);
        break;
    }
}

static void carry_out_all(struct link *link, struct commands commands)
{
    for (size_t i = 0; i < commands.count; i++)
        carry_out(link, &commands.items[i]);
}

static void tell(struct link *link, struct event event)
{
    carry_out_all(link, coordinator_handle(&link->coordinator, event, clock_now()));
}

static bool lost_peer(struct link *link, size_t index)
{
    if (link->job->ranks.world_size == 1)
        return false;
    /* A rank may end before we have read why. */
    output_catch_up(link->output, index);
    return blame_lost_peer(output_last_words(link->output, index));
}

static void tell_endings(struct link *link)
{
    for (size_t index; agent_take_ending(link->agent, &index);) {
        const struct rank_result *rank = &agent_result(link->agent)->ranks[index];
        struct ending ending = {index, rank->status, .by_signal = rank->signal,
                                .never_ran = rank->exec_problem};
        ending.lost_peer = rank->status && lost_peer(link, index);
        tell(link, (struct event){EVENT_RANK_ENDED, .ending = ending});
    }
}

static void resume(struct link *link)
{
    tell(link, (struct event){EVENT_RESUMED, .seconds = agent_resume(link->agent)});
}

/* What may safely happen twice, for a signal that reaches both of our processes. */
static void tell_signal(struct link *link, int number, bool from_user)
{
    if (signal_means(number, SIGNAL_STOP | SIGNAL_RESUME))
        resume(link);
    if (signal_means(number, SIGNAL_STOP))
        tell(link, (struct event){EVENT_STOP, .signal = number, .from_user = from_user});
    else if (number == SIGUSR1)
        tell(link, (struct event){.kind = EVENT_WARNING});
}

static void on_own_signal(void *context, struct loop_signal signal)
{
    struct link *link = context;
    if (signal.number == SIGCHLD) {
        agent_reap(link->agent, signal.sender);
        tell_endings(link);
    } else {
        tell_signal(link, signal.number, false);
    }
}

static void read_relay(struct link *link)
{
    unsigned char numbers[SIGNALS_PER_READ];
    ssize_t count = read(link->ends.relay, numbers, sizeof numbers);
    for (ssize_t i = 0; i < count; i++) {
        tell_signal(link, numbers[i], true);
        if (signal_means(numbers[i], SIGNAL_NOTIFY))
            agent_notify(link->agent, numbers[i]);
        else if (signal_means(numbers[i], SIGNAL_SUSPEND))
            agent_suspend(link->agent);
    }
    if (count == 0 || (count < 0 && errno != EINTR)) {
        link->ends.relay = -1;
        resume(link);
        tell(link, (struct event){.kind = EVENT_ABANDONED});
    }
}

/* EVENT_IDLE comes once in a round, so a signal that arrives during the report is seen before a restart. */
static void advance(struct link *link)
{
    double seconds_left;
    tell_endings(link);
    if (agent_take_ranks_gone(link->agent))
        tell(link, (struct event){.kind = EVENT_RANKS_GONE});
    if (clock_now() >= link->coordinator.deadline)
        tell(link, (struct event){.kind = EVENT_DEADLINE});
    agent_advance(link->agent);
    if (agent_take_slow_stop(link->agent, &seconds_left))
        tell(link, (struct event){EVENT_SLOW_STOP, .seconds = seconds_left});
    if (agent_is_idle(link->agent))
        tell(link, (struct event){EVENT_IDLE, .stuck = agent_result(link->agent)->stuck});
}

static double before_wait(void *context, struct pollfd *polls, size_t *count)
{
    struct link *link = context;
    double deadline = agent_before_wait(link->agent, polls + POLL_AGENT, count);
    polls[POLL_RELAY] = (struct pollfd){link->ends.relay, POLLIN, 0};
    *count += POLL_AGENT;
    if (agent_is_suspended(link->agent))
        return NEVER;
    bool awaits_idle = link->coordinator.state != STATE_PAUSING;
    return awaits_idle && agent_is_idle(link->agent) ? 0
                                                     : clock_earlier(deadline, link->coordinator.deadline);
}

static void after_wait(void *context, const struct pollfd *polls)
{
    struct link *link = context;
    if (polls[POLL_RELAY].revents)
        read_relay(link);
    agent_carry_output(link->agent, polls + POLL_AGENT);
    if (!agent_is_suspended(link->agent))
        advance(link);
}

static bool is_done(void *context)
{
    return ((const struct link *)context)->coordinator.state == STATE_DONE;
}

int link_run(const struct job *job, struct link_ends ends, bool *warned)
{
    struct error error;
    struct spawner *spawner = rank_spawner_by_exec(job->ranks.count, &error);
    if (!spawner)
        return error_print(&error);
    struct link link = {.job = job,
                        .ends = ends,
                        .output = output_new(job->work, job->ranks, job->secrets),
                        .outcome = {job->work->record_folder, job->secrets, NULL}};
    link.agent = agent_new(
        &(struct agent_setup){job->work, job->ranks, job->machine, link.output, spawner, ends.shares_stdin});
    struct charge charge = {job->ranks.count, .has_rank_0 = job->ranks.items[0].rank == 0,
                            .in_step = job->in_step};
    carry_out_all(&link, coordinator_init(&link.coordinator, &job->work->config, charge));
    loop_run(&(struct loop){.signals = ends.signals,
                            .context = &link,
                            .is_done = is_done,
                            .on_signal = on_own_signal,
                            .most_polls = POLL_AGENT + output_poll_limit(link.output),
                            .before_wait = before_wait,
                            .after_wait = after_wait});
    *warned = link.coordinator.attempt.verdict == VERDICT_WARNED;
    return coordinator_status(&link.coordinator);
}
