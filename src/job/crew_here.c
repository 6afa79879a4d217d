/* The crew of one agent in this process: what it sees becomes events. */
#include "crew.h"

#include "blame.h"
#include "trainrun/agent/agent.h"
#include "trainrun/base/arena.h"

struct here {
    struct crew crew;
    struct crew_setup setup;
    struct agent *agent;
    struct output *output;
};

static struct agent *agent_of(const struct crew *crew)
{
    return ((const struct here *)crew)->agent;
}

static void tell(const struct crew *crew, struct event event)
{
    struct listener listener = ((const struct here *)crew)->setup.listener;
    listener.tell(listener.context, event);
}

static void tell_start(const struct crew *crew, bool succeeded)
{
    if (succeeded)
        tell(crew, (struct event){.kind = EVENT_STARTED});
    else
        tell(crew, (struct event){EVENT_NOT_STARTED, .status = STATUS_INTERNAL});
}

static void start(struct crew *crew, const struct job *job, int attempt, int log_number)
{
    tell_start(crew, agent_start(agent_of(crew), job->ranks, attempt, log_number));
}

static void inspect(struct crew *crew)
{
    agent_inspect(agent_of(crew));
    tell(crew, (struct event){.kind = EVENT_INSPECTED});
}

static bool lost_peer(const struct here *here, size_t index)
{
    if (here->setup.job->ranks.world_size == 1)
        return false;
    /* A rank may end before we have read why. */
    output_catch_up(here->output, index);
    return blame_lost_peer(output_last_words(here->output, index));
}

static void tell_endings(const struct crew *crew)
{
    bool succeeded;
    if (agent_take_late_start(agent_of(crew), &succeeded))
        tell_start(crew, succeeded);
    for (size_t index; agent_take_ending(agent_of(crew), &index);) {
        const struct rank_result *rank = &agent_result(agent_of(crew))->ranks[index];
        struct ending ending = {index, rank->status, .by_signal = rank->signal,
                                .never_ran = rank->exec_problem};
        ending.lost_peer = rank->status && lost_peer((const struct here *)crew, index);
        tell(crew, (struct event){EVENT_RANK_ENDED, .ending = ending});
    }
}

static void reap(struct crew *crew, pid_t first)
{
    agent_reap(agent_of(crew), first);
    tell_endings(crew);
}

static void advance(struct crew *crew)
{
    double seconds_left;
    tell_endings(crew);
    if (agent_take_ranks_gone(agent_of(crew)))
        tell(crew, (struct event){.kind = EVENT_RANKS_GONE});
    agent_advance(agent_of(crew));
    if (agent_take_slow_stop(agent_of(crew), &seconds_left))
        tell(crew, (struct event){EVENT_SLOW_STOP, .seconds = seconds_left});
}

static void stop(struct crew *crew, int signal, double seconds)
{
    agent_stop(agent_of(crew), signal, seconds);
}

static void kill_all(struct crew *crew)
{
    agent_kill(agent_of(crew));
}

static void clear(struct crew *crew)
{
    agent_clear(agent_of(crew));
}

static void notify(struct crew *crew, int signal)
{
    agent_notify(agent_of(crew), signal);
}

static void suspend(struct crew *crew)
{
    agent_suspend(agent_of(crew));
}

static double resume(struct crew *crew)
{
    return agent_resume(agent_of(crew));
}

static double listen(struct crew *crew)
{
    return agent_listen(agent_of(crew));
}

static double before_wait(struct crew *crew, struct pollfd *polls, size_t *count)
{
    return agent_before_wait(agent_of(crew), polls, count);
}

static void carry(struct crew *crew, const struct pollfd *polls)
{
    agent_carry_output(agent_of(crew), polls);
}

static bool is_suspended(const struct crew *crew)
{
    return agent_is_suspended(agent_of(crew));
}

static bool is_idle(const struct crew *crew)
{
    return agent_is_idle(agent_of(crew));
}

static const struct results *results(const struct crew *crew)
{
    return agent_result(agent_of(crew));
}

static struct evidence evidence(const struct crew *crew, size_t index)
{
    return agent_evidence(agent_of(crew), index);
}

struct crew *crew_here(const struct crew_setup *setup, struct sender *link, struct error *error)
{
    const struct job *job = setup->job;
    struct spawner *spawner = rank_spawner_by_exec(job->ranks.count, error);
    if (!spawner)
        return NULL;
    struct screen *screen = screen_new(output_burst(job->work), link);
    struct here *here = NEW(struct here);
    here->setup = *setup;
    here->output = output_new(job->work, job->ranks, job->secrets, screen);
    here->agent = agent_new(&(struct agent_setup){job->work, job->ranks, job->machine, here->output, spawner,
                                                  setup->shares_stdin, screen, setup->python_folder});
    here->crew = (struct crew){screen,  AGENT_POLLS + output_poll_limit(here->output),
                               start,   inspect,
                               stop,    kill_all,
                               clear,   notify,
                               suspend, resume,
                               listen,  before_wait,
                               reap,    carry,
                               advance, is_suspended,
                               is_idle, results,
                               evidence};
    return &here->crew;
}
