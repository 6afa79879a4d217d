#include "trainrun/process/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"
#include "trainrun/base/error.h"
#include "trainrun/base/file.h"
#include "trainrun/machine/rlimit.h"

/* Enough for data loaders, and no more: some engines close every possible descriptor in turn. */
enum { OPEN_FILES = 16384 };

static char **environment_with(const struct table *changes)
{
    struct words entries = env_entries(environ, changes);
    return entries.count ? (char **)entries.items : NEW(char *);
}

void spawn_change_env(const struct table *changes)
{
    environ = environment_with(changes);
}

/* Returns errno. */
static int try_exec(struct words argv, char **environment)
{
    rlimit_raise_open_files(OPEN_FILES);
    execvpe(argv.items[0], (char *const *)argv.items, environment);
    return errno;
}

static int print_cannot_run(struct words argv, int code)
{
    struct error error;
    file_cannot_run(argv.items[0], code, &error);
    return error_print(&error);
}

int spawn_exec(struct words argv)
{
    return print_cannot_run(argv, try_exec(argv, environ));
}

static bool redirect(int source, int stream)
{
    if (source == SPAWN_INHERIT)
        return true;
    if (source == SPAWN_NOTHING)
        source = open("/dev/null", O_RDWR | O_CLOEXEC);
    /* A root folder may hold no /dev. */
    if (source < 0)
        source = file_in_memory();
    return dup2(source, stream) >= 0;
}

/* Returns a status only on failure. */
static int become_child(const struct spawn *spawn, pid_t parent)
{
    if (spawn->own_group)
        setpgid(0, 0);
    /* The signal does not come for a parent that is dead already. */
    prctl(PR_SET_PDEATHSIG, spawn->death_signal);
    if (getppid() != parent)
        return STATUS_INTERNAL;
    struct table changes = spawn->set_up ? spawn->set_up(spawn->context) : (struct table){0};
    char **environment = environment_with(&changes);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    bool redirected = redirect(spawn->input, STDIN_FILENO) && redirect(spawn->output, STDOUT_FILENO) &&
                      redirect(spawn->errors, STDERR_FILENO);
    int code = redirected ? try_exec(spawn->argv, environment) : errno;
    if (!spawn->exec_problem)
        return print_cannot_run(spawn->argv, code);
    *spawn->exec_problem = code;
    return code == ENOENT || code == ENOTDIR ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

pid_t spawn_child(const struct spawn *spawn)
{
    /* So that our own output comes before the child's. */
    fflush(stdout);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        _exit(become_child(spawn, parent));
    /* Here too, so that the group exists whichever of us runs first. */
    if (pid > 0 && spawn->own_group)
        setpgid(pid, pid);
    return pid;
}

int spawn_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? STATUS_SIGNAL + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
