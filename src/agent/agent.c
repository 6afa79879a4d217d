#include "trainrun/agent/agent.h"

#include <signal.h>

#include "ranks.h"
#include "trainrun/agent/inquiry.h"
#include "trainrun/agent/python_folder.h"
#include "trainrun/base/arena.h"
#include "trainrun/machine/cgroup.h"
#include "trainrun/process/children.h"
#include "trainrun/process/clock.h"
#include "warm.h"

/* An attempt goes down this list, skipping what it does not need. */
enum phase {
    PHASE_WARMING, /* the ranks wait for their imports */
    PHASE_RUNNING,
    PHASE_STOPPING, /* the ranks were asked to stop */
    PHASE_CLEARING, /* the ranks are gone, and what they left was asked to stop */
    PHASE_KILLING,  /* SIGKILL for every process that turns up */
    PHASE_DRAINING, /* only output is left */
};

static const double LEFTOVER_SECONDS = 2; /* for a daemon to heed SIGTERM */

struct agent {
    struct agent_setup setup;
    struct ranks ranks;
    struct results result;
    long oom_kills; /* the cgroup's count at the start of the attempt */
    int attempt, log_number;

    struct warm *warm;     /* or NULL */
    unsigned held_signals; /* a bit for each that came for the ranks while they waited */
    enum { LATE_NONE, LATE_STARTED, LATE_FAILED } late_start;

    enum phase phase;
    double deadline;     /* of the phase */
    double stop_seconds; /* how long PHASE_STOPPING lasts */
    double slow_at;      /* when a stop counts as slow */
    int sent;            /* the latest stop signal that the ranks' groups got, or 0 */
    double warned_until; /* the end of the grace after the scheduler's warning, or 0 */
    double suspended_at; /* 0 while they are not */
    bool polls_output;   /* in this round */

    size_t endings_taken;
    bool gone_taken;
};

static void enter(struct agent *agent, enum phase phase, double seconds)
{
    agent->phase = phase;
    agent->deadline = clock_now() + seconds;
    agent->slow_at = NEVER;
}

struct agent *agent_new(const struct agent_setup *setup)
{
    struct agent *agent = NEW(struct agent);
    agent->setup = *setup;
    const struct config *config = &setup->work->config;
    const char *stack_folder =
        python_folder_serves_stacks(setup->work, setup->ranks) ? setup->python_folder : NULL;
    agent->warm = config->warm.value && setup->python_folder ? warm_new(setup, stack_folder) : NULL;
    agent->ranks = ranks_new(setup->ranks, config, agent->warm ? warm_spawner(agent->warm) : setup->spawner,
                             setup->shares_stdin ? config->stdin_rank.value : -1);
    agent->ranks.stack_folder = stack_folder;
    return agent;
}

static bool start_ranks(struct agent *agent)
{
    enter(agent, PHASE_RUNNING, NEVER);
    return ranks_start(&agent->ranks, agent->setup.output, agent->attempt, agent->log_number,
                       &agent->result.trouble);
}

bool agent_start(struct agent *agent, struct rank_plans ranks, int attempt, int log_number)
{
    ranks_reset(&agent->ranks, ranks);
    agent->result = (struct results){agent->ranks.items, ranks.count, .troubled_node = -1};
    agent->oom_kills = cgroup_oom_kills(agent->setup.machine);
    agent->attempt = attempt;
    agent->log_number = log_number;
    agent->sent = 0;
    agent->warned_until = 0;
    agent->held_signals = 0;
    agent->endings_taken = 0;
    agent->gone_taken = false;
    const int *streams =
        agent->warm ? ranks_connect_first(&agent->ranks, agent->setup.output, log_number) : NULL;
    if (streams)
        warm_begin(agent->warm, ranks, attempt, streams);
    if (!streams || warm_awaited(agent->warm) < 0)
        return start_ranks(agent);
    enter(agent, PHASE_WARMING, NEVER);
    return true;
}

static void start_late(struct agent *agent)
{
    agent->late_start = start_ranks(agent) ? LATE_STARTED : LATE_FAILED;
    /* This round's polls lack the new pipes. */
    agent->polls_output = false;
}

/* Ranks that are stopped as they start end as they would have done during their own imports. */
static void cut_warming_short(struct agent *agent)
{
    if (agent->phase != PHASE_WARMING)
        return;
    warm_give_up(agent->warm);
    start_late(agent);
}

static void hear_from_warm(struct agent *agent)
{
    warm_hear(agent->warm);
    if (warm_awaited(agent->warm) >= 0)
        return;
    start_late(agent);
    for (int signal = 1; agent->held_signals >> signal; signal++)
        if (agent->held_signals >> signal & 1)
            ranks_signal(&agent->ranks, signal);
}

void agent_inspect(struct agent *agent)
{
    struct rank_result *ranks = agent->ranks.items;
    if (agent->phase != PHASE_WARMING) {
        inquiry_collect_stacks(ranks, agent->result.count, true);
        return;
    }
    /* The ranks are all where their imports are. */
    struct rank_result server = {ranks[0].rank, .state = RANK_RUNNING, .pid = warm_server(agent->warm)};
    inquiry_collect_stacks(&server, 1, true);
    for (size_t i = 0; i < agent->result.count; i++)
        ranks[i].stack = server.stack;
}

void agent_stop(struct agent *agent, int signal, double seconds)
{
    cut_warming_short(agent);
    ranks_signal_groups(&agent->ranks, signal);
    /* A stopped process cannot act on it. */
    ranks_signal_groups(&agent->ranks, SIGCONT);
    agent->sent = signal;
    if (agent->phase != PHASE_RUNNING)
        return;
    enter(agent, PHASE_STOPPING, seconds);
    agent->stop_seconds = seconds;
    agent->slow_at = clock_now() + SLOW_STOP_SECONDS;
}

void agent_kill(struct agent *agent)
{
    if (agent->phase >= PHASE_KILLING)
        return;
    cut_warming_short(agent);
    enter(agent, PHASE_KILLING, KILL_WAIT_SECONDS);
    ranks_kill(&agent->ranks);
}

/* After a stop or the warning, the ranks' own groups keep the rest of the grace period: the trainer may be
 * the child of a script that the signal has killed. */
static void shorten_wait_for_leftovers(struct agent *agent)
{
    double seconds = clock_earlier(agent->setup.work->config.grace.value, LEFTOVER_SECONDS);
    double deadline = clock_now() + seconds;
    bool may_be_saving = (agent->sent || agent->warned_until > deadline) && ranks_groups_alive(&agent->ranks);
    if (may_be_saving)
        deadline = agent->sent ? NEVER : agent->warned_until;
    agent->deadline = clock_earlier(agent->deadline, deadline);
}

void agent_clear(struct agent *agent)
{
    if (agent->phase >= PHASE_CLEARING)
        return;
    /* A stop's deadline goes on running. */
    agent->phase = PHASE_CLEARING;
    ranks_dismiss_leftovers(&agent->ranks, agent->sent);
    shorten_wait_for_leftovers(agent);
}

void agent_notify(struct agent *agent, int signal)
{
    const struct config *config = &agent->setup.work->config;
    if (signal == SIGUSR1 && config->requeue.value && agent->warned_until == 0)
        agent->warned_until = clock_now() + config->grace.value;
    if (agent->phase == PHASE_WARMING)
        agent->held_signals |= 1U << signal;
    ranks_signal(&agent->ranks, signal);
}

void agent_suspend(struct agent *agent)
{
    ranks_signal_groups(&agent->ranks, SIGSTOP);
    agent->suspended_at = clock_now();
}

double agent_resume(struct agent *agent)
{
    if (!agent_is_suspended(agent))
        return 0;
    double seconds = clock_now() - agent->suspended_at;
    ranks_signal_groups(&agent->ranks, SIGCONT);
    agent->deadline += seconds;
    agent->suspended_at = 0;
    return seconds;
}

double agent_listen(struct agent *agent)
{
    for (size_t i = 0; i < agent->result.count; i++)
        agent->ranks.items[i].last_heard = output_last_heard(agent->setup.output, i);
    return output_last_heard_any(agent->setup.output);
}

static bool has_just_gone(const struct agent *agent)
{
    return agent->phase != PHASE_WARMING && !agent->ranks.running && !agent->gone_taken;
}

double agent_before_wait(struct agent *agent, struct pollfd *polls, size_t *count)
{
    agent->polls_output = !agent_is_suspended(agent);
    *count = agent->polls_output ? AGENT_POLLS + output_poll_count(agent->setup.output) : 0;
    if (!agent->polls_output)
        return NEVER;
    polls[0] = (struct pollfd){agent->phase == PHASE_WARMING ? warm_awaited(agent->warm) : -1, POLLIN, 0};
    bool has_news = has_just_gone(agent) || agent->late_start || agent->endings_taken < agent->ranks.ended;
    double deadline = has_news ? 0 : clock_earlier(agent->deadline, agent->slow_at);
    return clock_earlier(deadline, output_prepare(agent->setup.output, polls + AGENT_POLLS));
}

void agent_reap(struct agent *agent, pid_t first)
{
    ranks_reap(&agent->ranks, first);
    if (agent->phase == PHASE_CLEARING)
        shorten_wait_for_leftovers(agent);
    else if (agent->phase == PHASE_KILLING)
        children_kill(0);
}

void agent_carry_output(struct agent *agent, const struct pollfd *polls)
{
    if (!agent->polls_output)
        return;
    output_pump(agent->setup.output, polls + AGENT_POLLS);
    if (agent->phase == PHASE_WARMING && polls[0].revents && !agent_is_suspended(agent))
        hear_from_warm(agent);
}

static void drain(struct agent *agent)
{
    enter(agent, PHASE_DRAINING, NEVER);
    output_disconnect(agent->setup.output);
}

void agent_advance(struct agent *agent)
{
    if (agent->phase == PHASE_STOPPING && !agent->ranks.running)
        agent_clear(agent);
    if ((agent->phase == PHASE_CLEARING || agent->phase == PHASE_KILLING) && !children_exist())
        drain(agent);
    if (clock_now() < agent->deadline)
        return;
    if (agent->phase == PHASE_KILLING) {
        agent->result.stuck_on = machine_host_name();
        drain(agent);
    } else {
        agent->result.allowed = agent->stop_seconds;
        agent_kill(agent);
    }
}

bool agent_take_late_start(struct agent *agent, bool *succeeded)
{
    bool is_news = agent->late_start != LATE_NONE;
    *succeeded = agent->late_start == LATE_STARTED;
    agent->late_start = LATE_NONE;
    return is_news;
}

bool agent_take_ending(struct agent *agent, size_t *index)
{
    if (agent->endings_taken == agent->ranks.ended)
        return false;
    *index = agent->ranks.endings[agent->endings_taken++];
    return true;
}

bool agent_take_ranks_gone(struct agent *agent)
{
    if (!has_just_gone(agent))
        return false;
    agent->gone_taken = true;
    return true;
}

bool agent_take_slow_stop(struct agent *agent, double *seconds_left)
{
    if (clock_now() < agent->slow_at)
        return false;
    agent->slow_at = NEVER;
    *seconds_left = agent->deadline - clock_now();
    return true;
}

bool agent_is_suspended(const struct agent *agent)
{
    return agent->suspended_at > 0;
}

bool agent_is_idle(const struct agent *agent)
{
    return agent->phase == PHASE_DRAINING && output_is_drained(agent->setup.output);
}

const struct results *agent_result(const struct agent *agent)
{
    return &agent->result;
}

struct evidence agent_evidence(const struct agent *agent, size_t index)
{
    return (struct evidence){
        .last_words = output_last_words(agent->setup.output, index),
        .log_path = output_log_path(agent->setup.output, index),
        .oom_killed = agent->oom_kills >= 0 && cgroup_oom_kills(agent->setup.machine) > agent->oom_kills,
        .shm_advice = shm_advice(agent->setup.machine),
    };
}
