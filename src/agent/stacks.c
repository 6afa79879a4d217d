/* A Python that has run python/trainrun_stacks.py answers a signal by writing its stacks to its rank's file.
 * That works while C code holds the GIL too. Any other process is left to py-spy, and then to /proc. */
#include "stacks.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trainrun/agent/stack_text.h"
#include "trainrun/base/arena.h"
#include "trainrun/base/buffer.h"
#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/base/number.h"
#include "trainrun/process/clock.h"
#include "trainrun/process/inspection.h"
#include "trainrun/process/program.h"

enum { STACK_SIGNAL = 50, MOST_PROCESSES = 34, LOOK_MILLISECONDS = 20, LARGEST_ANSWER = 4 * 1024 * 1024 };
static const double ANSWER_SECONDS = 2, PY_SPY_SECONDS = 3;

/* One rank's processes. They share a file, so they are asked one at a time. */
struct inquiry {
    const char *path;
    struct pids family;
    const char **stacks; /* for each of them, or NULL */
    bool is_asking;
    bool is_spoilt; /* one did not answer in time, and its answer could pass for the next one's */
    off_t size;
};

static const char *path_for(const char *folder, int rank)
{
    return text_format("%s/stacks-%d", folder, rank);
}

struct table stacks_env(const char *folder, const struct rank_plan *rank)
{
    struct table env = {0};
    int file = folder ? open(path_for(folder, rank->rank), O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0)
        return env;
    close(file);
    const char *search_path =
        table_has(&rank->env, "PYTHONPATH") ? env_get(&rank->env, "PYTHONPATH") : getenv("PYTHONPATH");
    table_set(&env, "PYTHONPATH",
              search_path && *search_path ? text_format("%s:%s", folder, search_path) : folder);
    table_set(&env, "TRAINRUN_STACKS", path_for(folder, rank->rank));
    return env;
}

/* Without a handler the signal would kill it, and with the file closed the answer could land in another. */
static bool can_answer(pid_t pid, const char *path)
{
    char state = inspection_state(pid);
    return (state == 'R' || state == 'S') && inspection_has_signal(pid, "SigCgt", STACK_SIGNAL) &&
           inspection_holds_open(pid, path);
}

static void ask(struct inquiry *inquiry, size_t turn)
{
    inquiry->size = 0;
    inquiry->is_asking = inquiry->path && !inquiry->is_spoilt && turn < inquiry->family.count &&
                         can_answer(inquiry->family.items[turn], inquiry->path) &&
                         truncate(inquiry->path, 0) == 0 &&
                         kill(inquiry->family.items[turn], STACK_SIGNAL) == 0;
}

/* An answer has no mark at its end, so it is whole once it has stopped growing at the end of a line. */
static void look_for_answer(struct inquiry *inquiry, size_t turn)
{
    struct stat status;
    if (!inquiry->is_asking || stat(inquiry->path, &status) != 0)
        return;
    bool is_steady = status.st_size && status.st_size == inquiry->size;
    const char *answer = is_steady ? file_read(inquiry->path, LARGEST_ANSWER, NULL) : NULL;
    inquiry->size = status.st_size;
    if (!answer || !text_ends_with(answer, "\n"))
        return;
    inquiry->stacks[turn] = stack_text_of_faulthandler(answer);
    inquiry->is_asking = false;
}

static bool any_is_asking(const struct inquiry *inquiries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (inquiries[i].is_asking)
            return true;
    return false;
}

static void ask_all(struct inquiry *inquiries, size_t count, size_t turn, double deadline)
{
    for (size_t i = 0; i < count; i++)
        ask(&inquiries[i], turn);
    while (any_is_asking(inquiries, count) && clock_now() < deadline) {
        poll(NULL, 0, LOOK_MILLISECONDS);
        for (size_t i = 0; i < count; i++)
            look_for_answer(&inquiries[i], turn);
    }
    for (size_t i = 0; i < count; i++)
        inquiries[i].is_spoilt |= inquiries[i].is_asking;
}

static bool has_stack(const struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->family.count; i++)
        if (inquiry->stacks[i])
            return true;
    return false;
}

static void ask_py_spy(struct inquiry *inquiry, double deadline)
{
    const char *program = file_find_program("py-spy", getenv("PATH"));
    /* Its children are asked only where the rank is a wrapper. */
    for (size_t i = 0; program && i < inquiry->family.count && !inquiry->stacks[i] && clock_now() < deadline;
         i++) {
        struct words argv = {0};
        WORDS_ADD(&argv, program, "dump", "--nonblocking", "--full-filenames", "--pid",
                  number_format_int(inquiry->family.items[i]));
        const char *output = program_answer_by(argv, clock_earlier(deadline, clock_now() + PY_SPY_SECONDS));
        /* That wait may have taken the news of a rank's end. */
        raise(SIGCHLD);
        inquiry->stacks[i] = output ? stack_text_of_py_spy(output) : NULL;
        if (inquiry->stacks[i])
            return;
    }
}

static bool is_held(char state)
{
    return state == 'T' || state == 't' || state == 'D';
}

static const char *state_of(pid_t pid)
{
    const char *name = inspection_read(pid, "comm"), *place = inspection_read(pid, "wchan");
    char state = inspection_state(pid);
    const char *doing = state == 'R' ? "running" : "waiting";
    if (is_held(state))
        doing = state == 'D' ? STACK_IN_KERNEL : STACK_STOPPED;
    bool has_place = *place && !text_equal(place, "0") && (state == 'S' || state == 'D');
    return text_format("  " STACK_NO_PYTHON "%s is %s%s]\n", name, doing,
                       has_place ? text_format(" in %s", place) : "");
}

/* The first Python stands for the rank, unless a process before it is held and so could not answer. */
static size_t main_process(const struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->family.count; i++)
        if (inquiry->stacks[i] || is_held(inspection_state(inquiry->family.items[i])))
            return i;
    return 0;
}

static const char *as_text(const struct inquiry *inquiry)
{
    struct buffer text = {0};
    size_t first = has_stack(inquiry) ? main_process(inquiry) : 0;
    for (size_t i = first; i < inquiry->family.count; i++)
        buffer_format(&text, "%s%s", i == first ? STACK_PROCESS : STACK_CHILD,
                      inquiry->stacks[i] ? inquiry->stacks[i] : state_of(inquiry->family.items[i]));
    const char *whole = buffer_text(&text);
    const char *cut = text.length > STACK_MOST_BYTES ? memrchr(whole, '\n', STACK_MOST_BYTES) : NULL;
    return cut ? text_format("%.*s\n(cut short)\n", (int)(cut - whole), whole) : whole;
}

void stacks_collect(const char *folder, struct rank_result *ranks, size_t count)
{
    double deadline = clock_now() + STACKS_SECONDS;
    struct inquiry *inquiries = arena_alloc(count, sizeof *inquiries);
    for (size_t i = 0; i < count; i++) {
        if (ranks[i].state != RANK_RUNNING)
            continue;
        inquiries[i].path = folder ? path_for(folder, ranks[i].rank) : NULL;
        inquiries[i].family = inspection_family(ranks[i].pid, MOST_PROCESSES);
        inquiries[i].stacks = arena_alloc(inquiries[i].family.count, sizeof(const char *));
    }
    for (size_t turn = 0; turn < MOST_PROCESSES && clock_now() < deadline; turn++)
        ask_all(inquiries, count, turn, clock_earlier(deadline, clock_now() + ANSWER_SECONDS));
    for (size_t i = 0; i < count; i++) {
        ask_py_spy(&inquiries[i], deadline);
        if (inquiries[i].family.count)
            ranks[i].stack = as_text(&inquiries[i]);
    }
}
