/* The report names one rank and quotes it. A cause is offered only where something we can see points to it.
 */
#include "attempt.h"

#include <signal.h>
#include <string.h>

#include "system.h"
#include "trainrun/base/buffer.h"
#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/machine/cgroup.h"
#include "trainrun/machine/shm.h"

enum { QUOTED_LINES = 10, LONGEST_QUOTED_LINE = 400, LISTED_RANKS = 8, LISTED_ENDINGS = 4 };

const char *attempt_shm_advice(const struct machine *machine)
{
    long long bytes = shm_bytes(machine);
    if (bytes < 0 || bytes >= SHM_SMALL_BYTES)
        return NULL;
    return text_format("/dev/shm holds only %lld MiB, too little for NCCL and data loaders; give the "
                       "container more, as with docker run --shm-size=8g",
                       bytes >> 20);
}

static bool mentions(const char *text, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (strcasestr(text, *phrases))
            return true;
    return false;
}

#define MENTIONS(text, ...) mentions(text, (const char *const[]){__VA_ARGS__, NULL})

static const char *likely_cause(const struct attempt *attempt, const struct machine *machine, int status,
                                const char *last_words)
{
    if (attempt->oom_kills >= 0 && (status == STATUS_SIGNAL + SIGKILL || MENTIONS(last_words, "killed")) &&
        cgroup_oom_kills(machine) > attempt->oom_kills)
        return "the host ran out of memory (the cgroup's oom_kill count rose); ask for more memory, or use "
               "fewer loader workers";
    if (MENTIONS(last_words, "CUDA out of memory", "CUDA error: out of memory", "HIP out of memory",
                 "CUDA_ERROR_OUT_OF_MEMORY"))
        return "the GPU ran out of memory; lower the batch size, and keep the global batch with --grad-accum";
    if (MENTIONS(last_words, "address already in use", "EADDRINUSE"))
        return "a port is in use, perhaps by another job; choose another with --master-port";
    if (status == STATUS_SIGNAL + SIGBUS || MENTIONS(last_words, "bus error", "shared memory", "/dev/shm"))
        return attempt_shm_advice(machine);
    return NULL;
}

/* What a terminal would show of the line, within bounds. */
static const char *visible_part(const char *line)
{
    size_t length = strlen(line);
    while (length && strchr("\r \t", line[length - 1]))
        length--;
    const char *redrawn = memrchr(line, '\r', length);
    const char *start = redrawn ? redrawn + 1 : line;
    length -= (size_t)(start - line);
    if (length <= LONGEST_QUOTED_LINE)
        return text_slice(start, length);
    for (length = LONGEST_QUOTED_LINE; length && (start[length] & 0xc0) == 0x80;)
        length--; /* not inside a character */
    return text_format("%.*s ...", (int)length, start);
}

static void quote_last_lines(struct buffer *report, const char *last_words)
{
    struct words lines = text_split(last_words, "\n"), quoted = {0};
    for (size_t i = lines.count; i > 0 && quoted.count < QUOTED_LINES; i--) {
        const char *line = visible_part(lines.items[i - 1]);
        if (*line)
            words_add(&quoted, line);
    }
    if (quoted.count)
        buffer_add(report, "  its last lines on stderr:\n");
    for (size_t i = quoted.count; i > 0; i--)
        buffer_format(report, "  | %s\n", quoted.items[i - 1]);
}

static const char *describe_ending(const struct rank_process *process)
{
    if (process->signal)
        return text_format("killed by %s", system_signal_name(process->signal));
    return text_format("exited with status %d", process->status);
}

static bool followed(const struct attempt *attempt, const struct ranks *ranks, size_t index)
{
    return index != attempt->culprit && ranks->items[index].state == RANK_ENDED;
}

static void sum_up_followers(struct buffer *report, const struct attempt *attempt, const struct ranks *ranks)
{
    enum { STATUSES = 256 };
    size_t counts[2][STATUSES] = {{0}};
    for (size_t i = 0; i < ranks->job->rank_count; i++)
        if (followed(attempt, ranks, i))
            counts[ranks->items[i].signal != 0][ranks->items[i].status]++;
    struct words groups = {0};
    for (size_t i = 0; i < ranks->job->rank_count && groups.count <= LISTED_ENDINGS; i++) {
        const struct rank_process *process = &ranks->items[i];
        size_t *count = &counts[process->signal != 0][process->status];
        if (!followed(attempt, ranks, i) || !*count)
            continue;
        words_add(&groups, groups.count == LISTED_ENDINGS
                               ? "..."
                               : text_format("%zu %s", *count, describe_ending(process)));
        *count = 0;
    }
    if (groups.count)
        buffer_format(report, "  the other ranks: %s\n", words_join(groups, ", "));
}

static void report_error(struct buffer *report, const struct error *error)
{
    buffer_format(report, "trainrun: error: %s\n", error->message);
    if (error->help)
        buffer_format(report, "help: %s\n", error->help);
}

static void report_failure(struct buffer *report, const struct attempt *attempt, const struct ranks *ranks,
                           const struct output *output)
{
    const struct rank_plan *rank = &ranks->job->ranks[attempt->culprit];
    const struct rank_process *process = &ranks->items[attempt->culprit];
    int exec_problem = ranks_exec_problem(ranks, attempt->culprit);
    if (exec_problem) {
        struct error error;
        file_cannot_run(rank->argv.items[0], exec_problem, &error);
        error.message = text_format("%s (rank %d on %s)", error.message, rank->rank, system_host_name());
        report_error(report, &error);
        return;
    }
    buffer_format(report, "trainrun: rank %d on %s failed first: %s after %.1f s (pid %d)\n", rank->rank,
                  system_host_name(), describe_ending(process), process->ended - process->started,
                  (int)process->pid);
    const char *last_words = output_last_words(output, attempt->culprit);
    quote_last_lines(report, last_words);
    const char *cause = likely_cause(attempt, ranks->job->machine, process->status, last_words);
    if (cause)
        buffer_format(report, "  likely cause: %s\n", cause);
    if (output_log_path(output, attempt->culprit))
        buffer_format(report, "  its log: %s\n", output_log_path(output, attempt->culprit));
    sum_up_followers(report, attempt, ranks);
}

static void report_hang(struct buffer *report, const struct attempt *attempt, const struct ranks *ranks)
{
    buffer_format(report, "trainrun: no rank on %s wrote anything for %g s (--hang-timeout)\n",
                  system_host_name(), ranks->job->hang_timeout);
    for (size_t i = 0; i < ranks->job->rank_count; i++) {
        const struct rank_process *process = &ranks->items[i];
        buffer_format(report, "  rank %d ", ranks->job->ranks[i].rank);
        if (attempt->last_heard[i] > 0)
            buffer_format(report, "last wrote %.1f s before", attempt->decided - attempt->last_heard[i]);
        else
            buffer_add(report, "never wrote");
        bool finished = process->state == RANK_ENDED && process->ended <= attempt->decided;
        buffer_add(report, finished ? ", and had finished\n" : "\n");
    }
}

static bool was_forced(const struct rank_process *process)
{
    return process->forced && process->signal == SIGKILL;
}

static bool is_running(const struct rank_process *process)
{
    return process->state == RANK_RUNNING;
}

/* As "rank 1" or "ranks 0, 2"; NULL for none. */
static const char *name_ranks(const struct ranks *ranks, bool (*chosen)(const struct rank_process *))
{
    struct buffer list = {0};
    size_t count = 0;
    for (size_t i = 0; i < ranks->job->rank_count; i++)
        if (chosen(&ranks->items[i]) && count++ < LISTED_RANKS)
            buffer_format(&list, "%s%d", count > 1 ? ", " : "", ranks->job->ranks[i].rank);
    if (count > LISTED_RANKS)
        buffer_format(&list, " and %zu more", count - LISTED_RANKS);
    return count ? text_format("rank%s %s", count > 1 ? "s" : "", buffer_text(&list)) : NULL;
}

static void report_force(struct buffer *report, const struct attempt *attempt, const struct ranks *ranks)
{
    const char *forced = name_ranks(ranks, was_forced), *running = name_ranks(ranks, is_running);
    if (forced && attempt->allowed > 0)
        buffer_format(report,
                      "trainrun: killed %s with SIGKILL after %g s; a longer --grace gives more time\n",
                      forced, attempt->allowed);
    else if (forced)
        buffer_format(report, "trainrun: killed %s with SIGKILL\n", forced);
    if (attempt->stuck)
        buffer_format(report,
                      "trainrun: %s on %s outlived SIGKILL, perhaps stuck in a driver or a file system\n",
                      running ? running : "a process of the job", system_host_name());
}

const char *attempt_report(const struct attempt *attempt, const struct ranks *ranks,
                           const struct output *output)
{
    struct buffer report = {0};
    switch (attempt->verdict) {
    case VERDICT_FAILED:
        report_failure(&report, attempt, ranks, output);
        break;
    case VERDICT_HUNG:
        report_hang(&report, attempt, ranks);
        break;
    case VERDICT_BROKEN:
        report_error(&report, &attempt->error);
        break;
    case VERDICT_STOPPED:
        if (!ranks->job->srun_task || attempt->stop_signal != SIGTERM)
            buffer_format(&report, "trainrun: stopped by %s\n", system_signal_name(attempt->stop_signal));
        break;
    case VERDICT_FINISHED:
    case VERDICT_WARNED:
        break;
    }
    report_force(&report, attempt, ranks);
    return env_hide(buffer_text(&report), ranks->job->secrets);
}
