#include "ranks.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trainrun/base/arena.h"
#include "trainrun/process/children.h"
#include "trainrun/process/clock.h"
#include "trainrun/process/inspection.h"
#include "trainrun/process/spawn.h"

struct ranks ranks_new(struct rank_plans plans, const struct config *config, struct spawner *spawner,
                       int stdin_rank)
{
    return (struct ranks){plans,
                          config,
                          spawner,
                          stdin_rank,
                          .items = arena_alloc(plans.count, sizeof(struct rank_result)),
                          .endings = arena_alloc(plans.count, sizeof(size_t))};
}

/* Returns 0 or an errno value. */
static int start_rank(struct ranks *ranks, struct output *output, size_t index, int attempt, int log_number)
{
    const struct rank_plan *rank = &ranks->plans.items[index];
    int ends[2], input = rank->rank == ranks->stdin_rank ? SPAWN_INHERIT : SPAWN_NOTHING;
    if (ranks->first_is_connected)
        memcpy(ends, ranks->first_ends, sizeof ends);
    else if (!output_connect(output, index, log_number, ends))
        return errno;
    ranks->first_is_connected = false;
    pid_t pid = ranks->spawner->start(ranks->spawner,
                                      &(struct rank_start){index, rank, ranks->config, attempt,
                                                           ranks->stack_folder, input, ends[0], ends[1]});
    int code = errno;
    close(ends[0]);
    close(ends[1]);
    if (pid < 0)
        return code;
    ranks->items[index].state = RANK_RUNNING;
    ranks->items[index].pid = pid;
    ranks->items[index].started = clock_now();
    ranks->running++;
    return 0;
}

/* Keeps the order of the ranks that end while later ones are still being started. */
static void reap_early_endings(struct ranks *ranks)
{
    sigset_t child;
    siginfo_t info;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    if (sigtimedwait(&child, &info, &(struct timespec){0}) == SIGCHLD)
        ranks_reap(ranks, info.si_pid);
}

void ranks_reset(struct ranks *ranks, struct rank_plans plans)
{
    const char *host = machine_host_name();
    ranks->plans = plans;
    for (size_t i = 0; i < ranks->plans.count; i++) {
        const struct rank_plan *rank = &ranks->plans.items[i];
        ranks->items[i] =
            (struct rank_result){rank->rank, rank->local_rank, host, .program = rank->argv.items[0]};
    }
    ranks->running = ranks->ended = 0;
}

const int *ranks_connect_first(struct ranks *ranks, struct output *output, int log_number)
{
    ranks->first_is_connected = output_connect(output, 0, log_number, ranks->first_ends);
    return ranks->first_is_connected ? ranks->first_ends : NULL;
}

bool ranks_start(struct ranks *ranks, struct output *output, int attempt, int log_number, struct error *error)
{
    for (size_t i = 0; i < ranks->plans.count; i++) {
        int code = start_rank(ranks, output, i, attempt, log_number);
        if (code) {
            FAIL_WITH(error, STATUS_INTERNAL, "cannot start rank %d: %s", ranks->items[i].rank,
                      strerror(code));
            if (code == EMFILE)
                return HELP(error, "raise the hard limit on open files (ulimit -Hn) to three for each rank");
            return code == EAGAIN && HELP(error, "raise the limit on processes (ulimit -u, or pids.max)");
        }
        reap_early_endings(ranks);
    }
    return true;
}

/* Merged SIGCHLDs name only their first sender. For the rest we go by how they ended: a rank that merely
 * lost its peer exits with 1 or aborts. */
static int suspicion(const struct rank_result *process, pid_t first)
{
    if (process->pid == first)
        return 3;
    if (process->signal && process->signal != SIGABRT)
        return 2;
    return process->status > 1;
}

/* Sorts the ending in among those from `batch` on, which were found together. */
static void note_ending(struct ranks *ranks, size_t index, size_t batch, pid_t first)
{
    int weight = suspicion(&ranks->items[index], first);
    size_t place = ranks->ended++;
    for (; place > batch && suspicion(&ranks->items[ranks->endings[place - 1]], first) < weight; place--)
        ranks->endings[place] = ranks->endings[place - 1];
    ranks->endings[place] = index;
    ranks->running--;
}

void ranks_reap(struct ranks *ranks, pid_t first)
{
    size_t batch = ranks->ended;
    int how;
    for (pid_t pid; (pid = children_reap(&how)) > 0;) {
        for (size_t i = 0; i < ranks->plans.count; i++) {
            struct rank_result *process = &ranks->items[i];
            if (process->state != RANK_RUNNING || process->pid != pid)
                continue;
            process->state = RANK_ENDED;
            process->ended = clock_now();
            process->signal = WIFSIGNALED(how) ? WTERMSIG(how) : 0;
            process->status = spawn_status(how);
            process->exec_problem = ranks->spawner->problem(ranks->spawner, i);
            note_ending(ranks, i, batch, first);
        }
    }
}

void ranks_signal(const struct ranks *ranks, int number)
{
    for (size_t i = 0; i < ranks->plans.count; i++)
        if (ranks->items[i].state == RANK_RUNNING)
            kill(ranks->items[i].pid, number);
}

/* The number of an empty group may be a stranger's by now; one that holds a child of ours cannot be. */
static bool group_is_alive(const struct rank_result *process)
{
    return process->state != RANK_UNSTARTED && children_in_group(process->pid);
}

void ranks_signal_groups(const struct ranks *ranks, int number)
{
    for (size_t i = 0; i < ranks->plans.count; i++) {
        const struct rank_result *process = &ranks->items[i];
        if (group_is_alive(process))
            kill(-process->pid, number);
        if (process->state == RANK_RUNNING && getpgid(process->pid) != process->pid)
            kill(process->pid, number);
    }
}

bool ranks_groups_alive(const struct ranks *ranks)
{
    for (size_t i = 0; i < ranks->plans.count; i++)
        if (group_is_alive(&ranks->items[i]))
            return true;
    return false;
}

struct dismissal {
    const struct ranks *ranks;
    int sent;
};

static void dismiss(pid_t child, void *context)
{
    const struct dismissal *dismissal = context;
    pid_t group = getpgid(child);
    bool was_asked = false;
    for (size_t i = 0; dismissal->sent && i < dismissal->ranks->plans.count; i++)
        was_asked |= dismissal->ranks->items[i].pid == group;
    /* A trainer whose wrapper script has died may be writing a checkpoint, and is not asked twice. But
     * what a script starts with `&` ignores SIGINT and SIGQUIT. */
    if (was_asked && !inspection_has_signal(child, "SigIgn", dismissal->sent))
        return;
    pid_t target = group > 1 && group != getpgrp() && !was_asked ? -group : child;
    kill(target, SIGTERM);
    kill(target, SIGCONT);
}

void ranks_dismiss_leftovers(const struct ranks *ranks, int sent)
{
    children_visit(dismiss, &(struct dismissal){ranks, sent});
}

void ranks_kill(struct ranks *ranks)
{
    for (size_t i = 0; i < ranks->plans.count; i++)
        ranks->items[i].forced |= ranks->items[i].state == RANK_RUNNING;
    ranks_signal_groups(ranks, SIGKILL);
    children_kill(0);
}
