/* Becoming a program, or running one to its end. */
#include "launching.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "system.h"
#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/base/notice.h"
#include "trainrun/base/path.h"
#include "trainrun/machine/rlimit.h"
#include "trainrun/run/supervise.h"

/* execvp searches our own PATH, so the changes go into our own environment. */
void change_environment(const struct table *changes)
{
    struct table current = env_from(environ);
    struct words entries = env_entries(&current, changes);
    environ = entries.count ? (char **)entries.items : NEW(char *);
}

bool enter_plan(const struct plan *plan, struct error *error)
{
    if (plan->cwd && chdir(plan->cwd) != 0)
        return FAIL(error, "cannot change to the folder '%s': %s", plan->cwd, strerror(errno));
    struct table changes = {0};
    if (plan->cwd && getenv("PWD"))
        table_set(&changes, "PWD", path_absolute("."));
    table_update(&changes, &plan->env);
    change_environment(&changes);
    return true;
}

int exec_words(struct words argv)
{
    /* Enough for data loaders, and no more: some engines close every possible descriptor in turn. */
    enum { OPEN_FILES = 16384 };
    struct error error;
    rlimit_raise_open_files(OPEN_FILES);
    execvp(argv.items[0], (char *const *)argv.items);
    file_cannot_run(argv.items[0], errno, &error);
    return error_print(&error);
}

static int become_rank(const struct rank_plan *rank)
{
    const char *warning = rank->binding.cpu_count ? binding_apply(&rank->binding) : NULL;
    if (warning && rank->local_rank == 0)
        notice("warning: %s", warning);
    if (rank->env.count)
        change_environment(&rank->env);
    return exec_words(rank->argv);
}

int start_ranks(struct rank_plans ranks, const struct watch *watch, bool supervises, bool srun_task,
                const struct machine *machine, bool *warned)
{
    const char *locked = ranks.items[0].local_rank == 0 && (ranks.count > 1 || srun_task)
                             ? rlimit_locked_memory_problem(machine)
                             : NULL;
    if (locked)
        notice("warning: %s; raise it with 'ulimit -l unlimited'", locked);
    if (!supervises)
        return become_rank(&ranks.items[0]);
    struct table env = env_from(environ);
    struct supervision job = {
        .ranks = ranks.items,
        .rank_count = ranks.count,
        .machine = machine,
        .grace = watch->grace,
        .hang_timeout = watch->hang_timeout,
        .max_restarts = watch->max_restarts,
        .stdin_rank = watch->stdin_rank,
        .tag_output = watch->tag_output,
        .log_dir = watch->log_dir,
        .record_dir = watch->record_dir,
        .srun_task = srun_task,
        .requeue = watch->requeue,
    };
    env_add_secrets(&env, &job.secrets);
    return supervise(&job, warned);
}

pid_t start_command(struct words argv, int output)
{
    pid_t parent = getpid();
    /* An ignored SIGCHLD would discard the status. */
    signal(SIGCHLD, SIG_DFL);
    fflush(NULL);
    pid_t pid = fork();
    if (pid < 0)
        notice("error: cannot start '%s': %s", argv.items[0], strerror(errno));
    if (pid != 0)
        return pid;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent ||
        (output >= 0 && dup2(output, STDOUT_FILENO) < 0) ||
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
        _exit(STATUS_INTERNAL);
    _exit(exec_words(argv));
}

int run_command(struct words argv, int output)
{
    static const int stops[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT};
    sigset_t watched, before;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        struct sigaction inherited;
        if (sigaction(stops[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaddset(&watched, stops[i]);
    }
    sigprocmask(SIG_BLOCK, &watched, &before);
    int how = 0, stopped_by = 0;
    pid_t pid = start_command(argv, output);
    while (pid > 0 && waitpid(pid, &how, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(&watched, &info) <= 0 || info.si_signo == SIGCHLD)
            continue;
        stopped_by = info.si_signo;
        /* What the terminal sends reaches the child by itself. */
        if (info.si_code != SI_KERNEL)
            kill(pid, stopped_by);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid < 0 ? STATUS_INTERNAL : stopped_by ? STATUS_SIGNAL + stopped_by : system_exit_status(how);
}
