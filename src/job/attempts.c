#include "attempts.h"

#include <signal.h>

#include "blame.h"
#include "crew.h"
#include "outcome.h"
#include "progress.h"
#include "report.h"
#include "rerun.h"
#include "trainrun/base/file.h"
#include "trainrun/base/secret.h"
#include "trainrun/job/hang.h"
#include "trainrun/job/run_folder.h"
#include "trainrun/output/output.h"
#include "trainrun/process/clock.h"
#include "trainrun/process/loop.h"
#include "trainrun/process/signals.h"

enum { POLL_RELAY, POLL_CREW };

struct attempts {
    const struct job *first, *job; /* as it was first and last planned */
    struct relay_ends ends;
    struct coordinator coordinator;
    struct crew *crew;
    struct progress progress;
    int earlier;        /* the attempts that the run's folder held before a requeue or a re-run */
    bool out_of_memory; /* by the latest report */
};

static void tell(void *context, struct event event);

static void start(struct attempts *self)
{
    int attempt = self->coordinator.attempt.number;
    self->crew->start(self->crew, self->job, attempt, self->earlier + attempt);
}

static void tell_wait(const struct attempts *self, double seconds)
{
    const struct attempt *attempt = &self->coordinator.attempt;
    if (attempt->verdict == VERDICT_FAILED)
        screen_notice(self->crew->screen, "rank %d failed; waiting up to %.0f s for the rest to stop",
                      self->crew->results(self->crew)->ranks[attempt->culprit.index].rank, seconds);
    else
        screen_notice(self->crew->screen, "waiting up to %.0f s for the job to stop%s", seconds,
                      self->coordinator.interrupted ? "; another Ctrl-C kills it" : "");
}

/* On stderr, and in the run's folder. */
static void publish(const struct attempts *self, const char *lines)
{
    const char *text = secret_hide(lines, self->job->secrets), *folder = self->job->work->record_folder;
    struct error error;
    screen_say(self->crew->screen, text);
    if (folder && *text && !report_save(folder, job_first_rank(self->job), text, &error))
        screen_notice(self->crew->screen, "warning: %s", error.message);
}

static void save_stacks(const struct attempts *self, const struct results *results)
{
    const char *folder = self->job->work->record_folder;
    const char *text = folder ? secret_hide(hang_all_stacks(results), self->job->secrets) : "";
    struct error error;
    if (!*text)
        return;
    const char *path = run_folder_stacks(folder, job_first_rank(self->job),
                                         self->earlier + self->coordinator.attempt.number);
    if (file_replace(path, text, &error))
        publish(self, text_format("  all stacks in full: %s\n", path));
    else
        screen_notice(self->crew->screen, "warning: %s", error.message);
}

static void report(struct attempts *self)
{
    const struct attempt *attempt = &self->coordinator.attempt;
    const struct results *results = self->crew->results(self->crew);
    struct evidence evidence = {.last_words = ""};
    struct error error;
    if (attempt->verdict == VERDICT_FAILED)
        evidence = self->crew->evidence(self->crew, attempt->culprit.index);
    self->out_of_memory = blame_ran_out_of_memory(evidence.last_words);
    publish(self, report_attempt(&self->coordinator, results, &evidence));
    if (attempt->verdict == VERDICT_HUNG)
        save_stacks(self, results);
    struct outcome_entry entry = {attempt, self->earlier + attempt->number,
                                  coordinator_status(&self->coordinator), results};
    if (!outcome_add(self->job, entry, &error))
        screen_notice(self->crew->screen, "warning: %s", error.message);
}

static int node_at_fault(const struct attempts *self)
{
    const struct attempt *attempt = &self->coordinator.attempt;
    const struct results *results = self->crew->results(self->crew);
    if (attempt->verdict == VERDICT_FAILED)
        return results->ranks[attempt->culprit.index].node;
    return attempt->verdict == VERDICT_LOST ? results->troubled_node : -1;
}

static void plan(struct attempts *self)
{
    const struct coordinator *coordinator = &self->coordinator;
    struct setback setback = {coordinator->attempt.number + 1, coordinator->shrinks_batch,
                              coordinator_has_restart(coordinator), coordinator->agent_lost,
                              .node = node_at_fault(self)};
    struct sequel sequel = {.job = setback.has_restart ? self->job : NULL};
    if (self->first->plan_again)
        sequel = self->first->plan_again(self->first->planning, setback);
    if (sequel.job && !sequel.is_free)
        publish(self, text_format("trainrun: restart %d of %d\n", coordinator->restarts + 1,
                                  coordinator->config->max_restarts.value));
    if (sequel.news)
        publish(self, sequel.news);
    if (sequel.job)
        self->job = sequel.job;
    tell(self, (struct event){sequel.job ? EVENT_PLANNED : EVENT_NOT_PLANNED, .is_free = sequel.is_free});
}

static void carry_out(struct attempts *self, const struct command *command)
{
    struct crew *crew = self->crew;
    switch (command->kind) {
    case COMMAND_PLAN:
        plan(self);
        break;
    case COMMAND_START:
        start(self);
        break;
    case COMMAND_STOP:
        crew->stop(crew, command->signal, command->seconds);
        break;
    case COMMAND_KILL:
        crew->kill(crew);
        break;
    case COMMAND_CLEAR:
        crew->clear(crew);
        break;
    case COMMAND_LISTEN:
        tell(self, (struct event){EVENT_HEARD, .seconds = crew->listen(crew)});
        break;
    case COMMAND_INSPECT:
        crew->inspect(crew);
        break;
    case COMMAND_HURRY_OUTPUT:
        screen_limit_waiting(crew->screen, command->patience, clock_now() + command->seconds);
        break;
    case COMMAND_TELL_WAIT:
        tell_wait(self, command->seconds);
        break;
    case COMMAND_TELL_PAUSE:
        screen_notice(crew->screen, "attempts are failing at once; waiting %g s before the next",
                      command->seconds);
        break;
    case COMMAND_REPORT:
        report(self);
        break;
    }
}

static void carry_out_all(struct attempts *self, struct commands commands)
{
    for (size_t i = 0; i < commands.count; i++)
        carry_out(self, &commands.items[i]);
}

static void tell(void *context, struct event event)
{
    struct attempts *self = context;
    carry_out_all(self, coordinator_handle(&self->coordinator, event, clock_now()));
}

static void resume(struct attempts *self)
{
    tell(self, (struct event){EVENT_RESUMED, .seconds = self->crew->resume(self->crew)});
}

/* What may safely happen twice, for a signal that reaches both of our processes. */
static void tell_signal(struct attempts *self, int number, bool from_user)
{
    if (signal_means(number, SIGNAL_STOP | SIGNAL_RESUME))
        resume(self);
    if (signal_means(number, SIGNAL_STOP))
        tell(self, (struct event){EVENT_STOP, .signal = number, .from_user = from_user});
    else if (number == SIGUSR1)
        tell(self, (struct event){.kind = EVENT_WARNING});
}

static void on_own_signal(void *context, struct loop_signal signal)
{
    struct attempts *self = context;
    if (signal.number == SIGCHLD)
        self->crew->reap(self->crew, signal.sender);
    else
        tell_signal(self, signal.number, false);
}

static void on_relayed_signal(void *context, int number)
{
    struct attempts *self = context;
    tell_signal(self, number, true);
    if (signal_means(number, SIGNAL_NOTIFY))
        self->crew->notify(self->crew, number);
    else if (signal_means(number, SIGNAL_SUSPEND))
        self->crew->suspend(self->crew);
}

static bool awaits_idle(const struct attempts *self)
{
    enum state state = self->coordinator.state;
    return state >= STATE_ENDING && state != STATE_PAUSING && self->crew->is_idle(self->crew);
}

static double before_wait(void *context, struct pollfd *polls, size_t *count)
{
    struct attempts *self = context;
    double deadline = self->crew->before_wait(self->crew, polls + POLL_CREW, count);
    polls[POLL_RELAY] = (struct pollfd){self->ends.socket, POLLIN, 0};
    *count += POLL_CREW;
    if (self->crew->is_suspended(self->crew))
        return NEVER;
    if (awaits_idle(self))
        return 0;
    double next_look =
        progress_update(&self->progress, self->job, self->earlier + self->coordinator.attempt.number,
                        self->crew->results(self->crew));
    return clock_earlier(clock_earlier(deadline, next_look), self->coordinator.deadline);
}

/* EVENT_IDLE comes once in a round, so a signal that arrives during the report is seen before a restart. */
static void after_wait(void *context, const struct pollfd *polls)
{
    struct attempts *self = context;
    struct crew *crew = self->crew;
    if (polls[POLL_RELAY].revents && !relay_read(&self->ends, on_relayed_signal, self)) {
        resume(self);
        tell(self, (struct event){.kind = EVENT_ABANDONED});
    }
    crew->carry(crew, polls + POLL_CREW);
    if (crew->is_suspended(crew))
        return;
    bool was_pausing = self->coordinator.state == STATE_PAUSING;
    if (clock_now() >= self->coordinator.deadline)
        tell(self, (struct event){.kind = EVENT_DEADLINE});
    crew->advance(crew);
    if (!was_pausing && awaits_idle(self))
        tell(self, (struct event){EVENT_IDLE,
                                  .stuck = crew->results(crew)->stuck_on || crew->results(crew)->silent_on,
                                  .out_of_memory = self->out_of_memory});
}

static bool is_done(void *context)
{
    return ((const struct attempts *)context)->coordinator.state == STATE_DONE;
}

static struct charge charge_of(const struct job *job)
{
    if (job->engine.argv.count)
        return (struct charge){(size_t)job->engine.world_size, .has_rank_0 = true,
                               .in_step = job->engine.route.is_step};
    return (struct charge){job->ranks.count, job->ranks.items[0].rank == 0, job->in_step,
                           .is_task = job->in_step};
}

static int count_earlier(const struct job *job)
{
    int first_rank = job_first_rank(job);
    int count = outcome_count(job->work->record_folder, first_rank);
    /* An attempt that was killed with its job left only logs. */
    while (job->work->log_folder && file_exists(output_log_name(job->work->log_folder, first_rank, count)))
        count++;
    return count;
}

static void run_to_the_end(struct attempts *self)
{
    self->progress = (struct progress){0};
    carry_out_all(self, coordinator_init(&self->coordinator, &self->job->work->config, charge_of(self->job)));
    loop_run(&(struct loop){.signals = self->ends.signals,
                            .context = self,
                            .is_done = is_done,
                            .on_signal = on_own_signal,
                            .most_polls = POLL_CREW + self->crew->most_polls,
                            .before_wait = before_wait,
                            .after_wait = after_wait});
    progress_end(self->job);
}

/* Each run is a job of its own, but for its folder and its warm imports. Returns the status. */
static int run_again_and_again(struct attempts *self)
{
    const struct coordinator *coordinator = &self->coordinator;
    struct rerun *rerun = rerun_new(self->job->watched_folder, &self->ends, self->crew->screen);
    run_to_the_end(self);
    int status = coordinator_status(coordinator);
    while (!coordinator->stop_requests && !coordinator->was_cut_short &&
           !self->crew->results(self->crew)->stuck_on) {
        int signal = rerun_await(rerun, status);
        if (signal)
            return STATUS_SIGNAL + signal;
        struct sequel sequel =
            self->first->plan_again(self->first->planning, (struct setback){.is_rerun = true});
        if (sequel.job) {
            self->job = sequel.job;
            self->earlier += coordinator->attempt.number + 1;
            run_to_the_end(self);
        } else {
            publish(self, sequel.news);
        }
        status = sequel.job ? coordinator_status(coordinator) : STATUS_USAGE;
    }
    return status;
}

struct job_end attempts_run(const struct job *job, struct relay_ends ends)
{
    struct error error;
    struct attempts self = {job, job, ends, .earlier = job->surroundings->requeues ? count_earlier(job) : 0};
    struct crew_setup setup = {job, {tell, &self}, ends.shares_stdin, ends.python_folder};
    const struct coordinator *coordinator = &self.coordinator;
    self.crew = job->engine.argv.count ? crew_through_engine(&setup, &coordinator->attempt)
                                       : crew_here(&setup, NULL, &error);
    if (!self.crew)
        return (struct job_end){.status = error_print(&error)};
    if (job->watched_folder)
        return (struct job_end){.status = run_again_and_again(&self)};
    run_to_the_end(&self);
    return (struct job_end){coordinator_status(coordinator),
                            .warned = coordinator->attempt.verdict == VERDICT_WARNED ||
                                      coordinator->restarts_by_requeue,
                            .terminated = coordinator->stop_requests & 1U << SIGTERM ||
                                          coordinator->step_stopped || coordinator->agent_lost};
}
