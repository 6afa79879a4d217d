/* What a signal means, whether it came through the first process or straight to the supervisor. */
#include "supervisor_state.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "system.h"

enum { SIGNALS_PER_READ = 16 };

/* How long a reader that takes nothing may hold up a requested stop. */
static const double READER_SECONDS = 2, HURRIED_READER_SECONDS = 0.2;

bool supervisor_stops_on(int number)
{
    return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
}

int supervisor_stop_status(const struct supervision *job, int number)
{
    return job->srun_task && number == SIGTERM ? 1 : STATUS_SIGNAL + number;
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
    state_restart_hang_timer(self, system_now());
}

/* One request may come more than once, to each of our processes or to our pid and our group. */
static void on_stop_request(struct supervisor *self, int number)
{
    if (self->requests & 1U << number)
        return;
    self->requests |= 1U << number;
    if (self->attempt.verdict == VERDICT_FINISHED || self->attempt.verdict == VERDICT_WARNED) {
        state_decide(self, VERDICT_STOPPED);
        self->attempt.stop_signal = number;
    }
    resume(self);
    state_stop_ranks(self, number, self->job->grace);
    output_limit_waiting(self->output, READER_SECONDS, system_now() + self->job->grace + READER_SECONDS);
}

static void stop_at_once(struct supervisor *self, int number)
{
    on_stop_request(self, number);
    state_kill_everything(self);
    output_limit_waiting(self->output, HURRIED_READER_SECONDS, system_now() + READER_SECONDS);
}

static void on_warning(struct supervisor *self)
{
    self->warning_came = true;
    if (self->state != STATE_RUNNING)
        return;
    state_decide(self, VERDICT_WARNED);
    state_enter(self, STATE_CHECKPOINTING, self->job->grace);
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
void signals_read_own(struct supervisor *self)
{
    struct signalfd_siginfo infos[SIGNALS_PER_READ];
    ssize_t length = read(self->links.signals, infos, sizeof infos);
    size_t count = length > 0 ? (size_t)length / sizeof *infos : 0;
    for (size_t i = 0; i < count; i++)
        if (infos[i].ssi_signo == SIGCHLD)
            endings_collect(self, (pid_t)infos[i].ssi_pid);
    for (size_t i = 0; i < count; i++)
        on_signal(self, (int)infos[i].ssi_signo);
}

void signals_read_relay(struct supervisor *self)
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
