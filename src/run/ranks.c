#include "ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "children.h"
#include "system.h"
#include "trainrun/base/arena.h"
#include "trainrun/base/notice.h"
#include "trainrun/base/number.h"

/* Written by a child between fork and exec. With shared memory rather than a pipe, we need not wait for one
 * exec before the next fork. */
struct start_notes {
    atomic_bool warned_of_binding;
    int exec_problems[];
};

bool ranks_init(struct ranks *ranks, const struct supervision *job, bool share_stdin, struct error *error)
{
    *ranks = (struct ranks){.job = job, .share_stdin = share_stdin};
    ranks->items = arena_alloc(job->rank_count, sizeof *ranks->items);
    ranks->endings = arena_alloc(job->rank_count, sizeof *ranks->endings);
    ranks->notes = mmap(NULL, sizeof *ranks->notes + job->rank_count * sizeof(int), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return ranks->notes != MAP_FAILED ||
           FAIL_WITH(error, STATUS_INTERNAL, "cannot map shared memory: %s", strerror(errno));
}

static bool is_named_in(const struct table *changes, const char *entry)
{
    size_t length = strcspn(entry, "=");
    for (size_t i = 0; i < changes->count; i++) {
        const char *name = changes->entries[i].key;
        if (*name == *entry && strncmp(name, entry, length) == 0 && !name[length])
            return true;
    }
    return false;
}

/* Built in the child, so that restarts cost us no memory. Inherited entries are not copied. */
static struct words rank_environment(const struct supervision *job, size_t index, int attempt)
{
    struct table changes = {0};
    table_update(&changes, &job->ranks[index].env);
    table_set(&changes, "TORCHELASTIC_RESTART_COUNT", number_format_int(attempt));
    table_set(&changes, "TORCHELASTIC_MAX_RESTARTS", number_format_int(job->max_restarts));
    table_set(&changes, "TRAINRUN_RESTART_COUNT", number_format_int(attempt));

    struct words entries = {0};
    for (char **entry = environ; entry && *entry; entry++)
        if (!is_named_in(&changes, *entry))
            words_add(&entries, *entry);
    for (const struct table_entry *change = changes.entries; change < changes.entries + changes.count;
         change++)
        if (change->value)
            words_add(&entries, text_format("%s=%s", change->key, (const char *)change->value));
    return entries;
}

static void bind_rank(const struct ranks *ranks, const struct binding *binding)
{
    const char *warning = binding->cpu_count || binding->has_memory_node ? binding_apply(binding) : NULL;
    if (warning && !atomic_exchange(&ranks->notes->warned_of_binding, true))
        notice("warning: %s", warning);
}

static bool redirect(const int ends[2], bool keeps_stdin)
{
    int input = keeps_stdin ? STDIN_FILENO : open("/dev/null", O_RDONLY | O_CLOEXEC);
    return dup2(input, STDIN_FILENO) >= 0 && dup2(ends[0], STDOUT_FILENO) >= 0 &&
           dup2(ends[1], STDERR_FILENO) >= 0;
}

static _Noreturn void become_rank(const struct ranks *ranks, size_t index, int attempt, const int ends[2],
                                  pid_t parent)
{
    const struct rank_plan *rank = &ranks->job->ranks[index];
    setpgid(0, 0);
    /* The last resort, for when both of our processes are killed at once. It does not fire for a parent
     * that is dead already. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(STATUS_INTERNAL);
    bind_rank(ranks, &rank->binding);
    struct words environment = rank_environment(ranks->job, index, attempt);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (redirect(ends, ranks->share_stdin && rank->rank == ranks->job->stdin_rank))
        execvpe(rank->argv.items[0], (char *const *)rank->argv.items, (char *const *)environment.items);
    ranks->notes->exec_problems[index] = errno;
    _exit(errno == ENOENT || errno == ENOTDIR ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

/* Returns 0 or an errno value. */
static int start_rank(struct ranks *ranks, struct output *output, size_t index, int attempt)
{
    int ends[2];
    if (!output_connect(output, index, attempt, ends))
        return errno;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become_rank(ranks, index, attempt, ends, parent);
    int code = errno;
    close(ends[0]);
    close(ends[1]);
    if (pid < 0)
        return code;
    /* Here too, so that the group exists whichever of us runs first. */
    setpgid(pid, pid);
    ranks->items[index] = (struct rank_process){.state = RANK_RUNNING, .pid = pid, .started = system_now()};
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

bool ranks_start(struct ranks *ranks, struct output *output, int attempt, struct error *error)
{
    const struct supervision *job = ranks->job;
    memset(ranks->items, 0, job->rank_count * sizeof *ranks->items);
    memset(ranks->notes->exec_problems, 0, job->rank_count * sizeof(int));
    ranks->running = ranks->ended = 0;
    for (size_t i = 0; i < job->rank_count; i++) {
        int code = start_rank(ranks, output, i, attempt);
        if (code) {
            FAIL_WITH(error, STATUS_INTERNAL, "cannot start rank %d: %s", job->ranks[i].rank, strerror(code));
            if (code == EMFILE)
                return HELP(error, "raise the hard limit on open files (ulimit -Hn) to three for each rank");
            return code == EAGAIN && HELP(error, "raise the limit on processes (ulimit -u, or pids.max)");
        }
        reap_early_endings(ranks);
    }
    return true;
}

int ranks_exec_problem(const struct ranks *ranks, size_t index)
{
    return ranks->notes->exec_problems[index];
}

/* Merged SIGCHLDs name only their first sender. For the rest we go by how they ended: a rank that merely
 * lost its peer exits with 1 or aborts. */
static int suspicion(const struct rank_process *process, pid_t first)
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
    for (pid_t pid; (pid = waitpid(-1, &how, WNOHANG)) > 0;) {
        for (size_t i = 0; i < ranks->job->rank_count; i++) {
            struct rank_process *process = &ranks->items[i];
            if (process->state != RANK_RUNNING || process->pid != pid)
                continue;
            process->state = RANK_ENDED;
            process->ended = system_now();
            process->signal = WIFSIGNALED(how) ? WTERMSIG(how) : 0;
            process->status = system_exit_status(how);
            note_ending(ranks, i, batch, first);
        }
    }
}

void ranks_signal(const struct ranks *ranks, int number)
{
    for (size_t i = 0; i < ranks->job->rank_count; i++)
        if (ranks->items[i].state == RANK_RUNNING)
            kill(ranks->items[i].pid, number);
}

/* The number of an empty group may be a stranger's by now; one that holds a child of ours cannot be. */
static bool group_is_alive(const struct rank_process *process)
{
    return process->state != RANK_UNSTARTED && children_in_group(process->pid);
}

void ranks_signal_groups(const struct ranks *ranks, int number)
{
    for (size_t i = 0; i < ranks->job->rank_count; i++) {
        const struct rank_process *process = &ranks->items[i];
        if (group_is_alive(process))
            kill(-process->pid, number);
        if (process->state == RANK_RUNNING && getpgid(process->pid) != process->pid)
            kill(process->pid, number);
    }
}

bool ranks_groups_alive(const struct ranks *ranks)
{
    for (size_t i = 0; i < ranks->job->rank_count; i++)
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
    for (size_t i = 0; dismissal->sent && i < dismissal->ranks->job->rank_count; i++)
        was_asked |= dismissal->ranks->items[i].pid == group;
    /* A trainer whose wrapper script has died may be writing a checkpoint, and is not asked twice. But
     * what a script starts with `&` ignores SIGINT and SIGQUIT. */
    if (was_asked && !children_ignores(child, dismissal->sent))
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
    for (size_t i = 0; i < ranks->job->rank_count; i++)
        ranks->items[i].forced |= ranks->items[i].state == RANK_RUNNING;
    ranks_signal_groups(ranks, SIGKILL);
    children_kill(0);
}
