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

enum {
    STACK_SIGNAL = 50,
    MOST_PROCESSES = 34,
    FURTHER_SAMPLES = 6,
    LOOK_MILLISECONDS = 20,
    LARGEST_ANSWER = 4 * 1024 * 1024
};
static const double ANSWER_SECONDS = 2, PY_SPY_SECONDS = 3;

/* One rank's processes. They share a file, so they are asked one at a time. */
struct inquiry {
    const char *path;
    struct pids family;
    const char **stacks; /* for each of them, or NULL */
    size_t asked;        /* which of them, in this round */
    const char *answer;  /* of this round, or NULL */
    bool is_asking;
    bool is_moving; /* its main thread was elsewhere when it was asked again */
    bool is_spoilt; /* one did not answer in time, and its answer could pass for the next one's */
    off_t size;
};

static const char *path_for(const char *folder, int rank)
{
    return text_format("%s/stacks-%d", folder, rank);
}

const char *stacks_create_file(const char *folder, int rank)
{
    int file = folder ? open(path_for(folder, rank), O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0)
        return NULL;
    close(file);
    return path_for(folder, rank);
}

static bool tests_search_path(const char *text)
{
    for (const char *const *form = LIST_OF("PYTHONPATH:-", "PYTHONPATH-", "PYTHONPATH:=", "PYTHONPATH=}",
                                           "PYTHONPATH+", "PYTHONPATH\" ]", "PYTHONPATH}\" ]");
         text && *form; form++)
        if (strstr(text, *form))
            return true;
    return false;
}

/* A shell script that gives an unset PYTHONPATH a default would take our folder for the user's choice. */
static bool wrapper_needs_it_unset(struct words argv)
{
    enum { LARGEST_SCRIPT = 256 * 1024, WORDS_READ = 3 };
    for (size_t i = 0; i < argv.count && i < WORDS_READ; i++) {
        struct stat status;
        const char *path = i ? argv.items[i] : file_find_program(argv.items[0], getenv("PATH"));
        bool is_file =
            path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size < LARGEST_SCRIPT;
        if (tests_search_path(argv.items[i]) ||
            (is_file && tests_search_path(file_read(path, LARGEST_SCRIPT, NULL))))
            return true;
    }
    return false;
}

struct table stacks_env(const char *folder, const struct rank_plan *rank)
{
    struct table env = {0};
    const char *file = stacks_create_file(folder, rank->rank);
    const char *theirs =
        table_has(&rank->env, "PYTHONPATH") ? env_get(&rank->env, "PYTHONPATH") : getenv("PYTHONPATH");
    bool has_theirs = theirs && *theirs;
    if (!file || (!has_theirs && wrapper_needs_it_unset(rank->argv)))
        return env;
    table_set(&env, "PYTHONPATH", has_theirs ? text_format("%s:%s", folder, theirs) : folder);
    table_set(&env, "TRAINRUN_STACKS", file);
    return env;
}

/* Without a handler the signal would kill it, and with the file closed the answer could land in another. */
static bool can_answer(pid_t pid, const char *path)
{
    char state = inspection_state(pid);
    return (state == 'R' || state == 'S') && inspection_has_signal(pid, "SigCgt", STACK_SIGNAL) &&
           inspection_holds_open(pid, path);
}

static void ask(struct inquiry *inquiry)
{
    pid_t pid = inquiry->asked < inquiry->family.count ? inquiry->family.items[inquiry->asked] : 0;
    inquiry->size = 0;
    inquiry->answer = NULL;
    inquiry->is_asking = pid && inquiry->path && !inquiry->is_spoilt && can_answer(pid, inquiry->path) &&
                         truncate(inquiry->path, 0) == 0 && kill(pid, STACK_SIGNAL) == 0;
}

/* An answer has no mark at its end, so it is whole once it has stopped growing at the end of a line. */
static void look_for_answer(struct inquiry *inquiry)
{
    struct stat status;
    if (!inquiry->is_asking || stat(inquiry->path, &status) != 0)
        return;
    bool is_steady = status.st_size && status.st_size == inquiry->size;
    const char *answer = is_steady ? file_read(inquiry->path, LARGEST_ANSWER, NULL) : NULL;
    inquiry->size = status.st_size;
    if (!answer || !text_ends_with(answer, "\n"))
        return;
    inquiry->answer = stack_text_of_faulthandler(answer);
    inquiry->is_asking = false;
}

static bool any_is_asking(const struct inquiry *inquiries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (inquiries[i].is_asking)
            return true;
    return false;
}

static void ask_all(struct inquiry *inquiries, size_t count, double last_deadline)
{
    double deadline = clock_earlier(last_deadline, clock_now() + ANSWER_SECONDS);
    for (size_t i = 0; i < count; i++)
        ask(&inquiries[i]);
    while (any_is_asking(inquiries, count) && clock_now() < deadline) {
        poll(NULL, 0, LOOK_MILLISECONDS);
        for (size_t i = 0; i < count; i++)
            look_for_answer(&inquiries[i]);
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

static void ask_every_process(struct inquiry *inquiries, size_t count, double deadline)
{
    for (size_t turn = 0; turn < MOST_PROCESSES && clock_now() < deadline; turn++) {
        for (size_t i = 0; i < count; i++)
            inquiries[i].asked = turn;
        ask_all(inquiries, count, deadline);
        for (size_t i = 0; i < count; i++)
            if (inquiries[i].answer)
                inquiries[i].stacks[turn] = inquiries[i].answer;
    }
}

static const char *main_thread_of(const char *stack)
{
    const char *end = strstr(stack, STACK_THREAD);
    return end ? text_slice(stack, (size_t)(end - stack)) : stack;
}

/* Ranks in one loop are caught at different lines, which must not make one of them look odd. */
static void ask_again(struct inquiry *inquiries, size_t count, double deadline)
{
    for (size_t i = 0; i < count; i++)
        inquiries[i].asked = main_process(&inquiries[i]);
    for (int round = 0; round < FURTHER_SAMPLES && clock_now() < deadline; round++) {
        ask_all(inquiries, count, deadline);
        for (struct inquiry *inquiry = inquiries; inquiry < inquiries + count; inquiry++) {
            const char *first = inquiry->answer ? inquiry->stacks[inquiry->asked] : NULL;
            inquiry->is_moving |=
                first && !text_equal(main_thread_of(first), main_thread_of(inquiry->answer));
        }
    }
}

static const char *as_text(const struct inquiry *inquiry)
{
    struct buffer text = {0};
    size_t first = has_stack(inquiry) ? main_process(inquiry) : 0;
    buffer_add(&text, inquiry->is_moving ? STACK_MOVING : "");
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
    ask_every_process(inquiries, count, deadline);
    ask_again(inquiries, count, deadline);
    for (size_t i = 0; i < count; i++) {
        ask_py_spy(&inquiries[i], deadline);
        if (inquiries[i].family.count)
            ranks[i].stack = as_text(&inquiries[i]);
    }
}
