#include "trainrun/process/program.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trainrun/base/error.h"
#include "trainrun/base/notice.h"
#include "trainrun/process/signals.h"

struct running {
    const struct program_watcher *watcher;
    pid_t pid;
    int wait_status;
};

static bool has_ended(void *context)
{
    struct running *running = context;
    return waitpid(running->pid, &running->wait_status, WNOHANG) != 0;
}

static void tell_watcher(void *context, struct loop_signal signal)
{
    const struct running *running = context;
    if (signal.number != SIGCHLD)
        running->watcher->on_signal(running->watcher->context, signal, running->pid);
}

int program_watch(struct words argv, int output, const struct program_watcher *watcher)
{
    struct spawn spawn = {argv, SPAWN_NOTHING, output, SPAWN_INHERIT, .death_signal = SIGTERM};
    int signals = signal_watch(watcher->meanings | SIGNAL_CHILD, watcher->even_if_ignored);
    struct running running = {watcher, signals < 0 ? -1 : spawn_child(&spawn), 0};
    if (running.pid < 0)
        notice("error: cannot start '%s': %s", argv.items[0], strerror(errno));
    else
        loop_run(&(struct loop){signals, &running, has_ended, .on_signal = tell_watcher});
    if (signals >= 0)
        close(signals);
    return running.pid < 0 ? STATUS_INTERNAL : spawn_status(running.wait_status);
}

static void pass_on_stop(void *stopped_by, struct loop_signal signal, pid_t program)
{
    *(int *)stopped_by = signal.number;
    if (!signal.from_terminal)
        kill(program, signal.number);
}

int program_run(struct words argv, int output)
{
    sigset_t before;
    int stopped_by = 0;
    sigprocmask(SIG_BLOCK, NULL, &before);
    int status =
        program_watch(argv, output, &(struct program_watcher){SIGNAL_STOP, 0, pass_on_stop, &stopped_by});
    sigprocmask(SIG_SETMASK, &before, NULL);
    return stopped_by ? STATUS_SIGNAL + stopped_by : status;
}
