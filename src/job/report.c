#include "report.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "blame.h"
#include "trainrun/base/buffer.h"
#include "trainrun/base/file.h"
#include "trainrun/base/heap.h"
#include "trainrun/job/hang.h"
#include "trainrun/job/run_folder.h"
#include "trainrun/process/signals.h"

enum { QUOTED_LINES = 10, LONGEST_QUOTED_LINE = 400, LISTED_RANKS = 8, LISTED_ENDINGS = 4 };
enum { LISTED_SILENCES = 24 };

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

static const char *describe_ending(const struct rank_result *process)
{
    if (process->signal)
        return text_format("killed by %s", signal_name(process->signal));
    return text_format("exited with status %d", process->status);
}

static bool followed(const struct attempt *attempt, const struct results *results, size_t index)
{
    return index != attempt->culprit.index && results->ranks[index].state == RANK_ENDED;
}

static void sum_up_followers(struct buffer *report, const struct attempt *attempt,
                             const struct results *results)
{
    enum { STATUSES = 256 };
    size_t counts[2][STATUSES] = {{0}};
    for (size_t i = 0; i < results->count; i++)
        if (followed(attempt, results, i))
            counts[results->ranks[i].signal != 0][results->ranks[i].status]++;
    struct words groups = {0};
    for (size_t i = 0; i < results->count && groups.count <= LISTED_ENDINGS; i++) {
        const struct rank_result *process = &results->ranks[i];
        size_t *count = &counts[process->signal != 0][process->status];
        if (!followed(attempt, results, i) || !*count)
            continue;
        words_add(&groups, groups.count == LISTED_ENDINGS
                               ? "..."
                               : text_format("%zu %s", *count, describe_ending(process)));
        *count = 0;
    }
    if (groups.count)
        buffer_format(report, "  the other ranks: %s\n", words_join(groups, ", "));
}

static void add_error(struct buffer *report, const struct error *error)
{
    buffer_format(report, "trainrun: error: %s\n", error->message);
    if (error->help)
        buffer_format(report, "help: %s\n", error->help);
}

static void add_failure(struct buffer *report, const struct attempt *attempt, const struct results *results,
                        const struct evidence *evidence)
{
    const struct rank_result *rank = &results->ranks[attempt->culprit.index];
    if (rank->exec_problem) {
        struct error error;
        file_cannot_run(rank->program, rank->exec_problem, &error);
        error.message = text_format("%s (rank %d on %s)", error.message, rank->rank, rank->host);
        add_error(report, &error);
        return;
    }
    buffer_format(report, "trainrun: rank %d on %s failed first: %s after %.1f s (pid %d)\n", rank->rank,
                  rank->host, describe_ending(rank), rank->ended - rank->started, (int)rank->pid);
    quote_last_lines(report, evidence->last_words);
    const char *cause = blame_likely_cause(rank->status, evidence);
    if (cause)
        buffer_format(report, "  likely cause: %s\n", cause);
    if (evidence->log_path)
        buffer_format(report, "  its log: %s\n", evidence->log_path);
    sum_up_followers(report, attempt, results);
}

static bool spans_hosts(const struct results *results)
{
    for (size_t i = 1; i < results->count; i++)
        if (!text_equal(results->ranks[i].host, results->ranks[0].host))
            return true;
    return false;
}

static int by_last_heard(const void *a, const void *b)
{
    const struct rank_result *first = *(const struct rank_result *const *)a,
                             *second = *(const struct rank_result *const *)b;
    if (first->last_heard != second->last_heard)
        return first->last_heard < second->last_heard ? -1 : 1;
    return first->rank - second->rank;
}

static void add_silence(struct buffer *report, const struct rank_result *rank, bool names_host,
                        double decided)
{
    buffer_format(report, "  rank %d ", rank->rank);
    if (names_host && rank->host)
        buffer_format(report, "on %s ", rank->host);
    if (rank->state == RANK_UNSTARTED || rank->state == RANK_LOST)
        buffer_add(report, rank->state == RANK_LOST ? "did not answer" : "never started");
    else if (rank->last_heard > 0)
        buffer_format(report, "last wrote %.1f s before", decided - rank->last_heard);
    else
        buffer_add(report, "never wrote");
    bool finished = rank->state == RANK_ENDED && rank->ended <= decided;
    buffer_add(report, finished ? ", and had finished\n" : "\n");
}

/* Of many ranks, those that fell silent first, and the one that wrote last. */
static void add_hang(struct buffer *report, const struct coordinator *coordinator,
                     const struct results *results)
{
    bool names_hosts = spans_hosts(results);
    buffer_format(report, "trainrun: no rank%s wrote anything for %g s (--hang-timeout)\n",
                  names_hosts ? "" : text_format(" on %s", results->ranks[0].host),
                  coordinator->config->hang_timeout.value);
    const struct rank_result **order = heap_checked(calloc(results->count, sizeof(struct rank_result *)));
    for (size_t i = 0; i < results->count; i++)
        order[i] = &results->ranks[i];
    if (results->count > LISTED_SILENCES)
        qsort(order, results->count, sizeof(struct rank_result *), by_last_heard);
    for (size_t i = 0; i < results->count; i++) {
        if (i == LISTED_SILENCES - 1 && results->count > LISTED_SILENCES) {
            buffer_format(report, "  ... %zu more\n", results->count - LISTED_SILENCES);
            i = results->count - 1;
        }
        add_silence(report, order[i], names_hosts, coordinator->attempt.decided);
    }
    free(order);
    buffer_add(report, hang_explain(results, names_hosts));
}

static bool was_forced(const struct rank_result *process)
{
    return process->forced && process->signal == SIGKILL;
}

static bool is_running(const struct rank_result *process)
{
    return process->state == RANK_RUNNING;
}

/* As "rank 1" or "ranks 0, 2"; NULL for none. */
static const char *name_ranks(const struct results *results, bool (*chosen)(const struct rank_result *))
{
    struct buffer list = {0};
    size_t count = 0;
    for (size_t i = 0; i < results->count; i++)
        if (chosen(&results->ranks[i]) && count++ < LISTED_RANKS)
            buffer_format(&list, "%s%d", count > 1 ? ", " : "", results->ranks[i].rank);
    if (count > LISTED_RANKS)
        buffer_format(&list, " and %zu more", count - LISTED_RANKS);
    return count ? text_format("rank%s %s", count > 1 ? "s" : "", buffer_text(&list)) : NULL;
}

static void add_force(struct buffer *report, const struct results *results)
{
    const char *forced = name_ranks(results, was_forced), *running = name_ranks(results, is_running);
    if (forced && results->allowed > 0)
        buffer_format(report,
                      "trainrun: killed %s with SIGKILL after %g s; a longer --grace gives more time\n",
                      forced, results->allowed);
    else if (forced)
        buffer_format(report, "trainrun: killed %s with SIGKILL\n", forced);
    if (results->stuck_on)
        buffer_format(report,
                      "trainrun: %s on %s outlived SIGKILL, perhaps stuck in a driver or a file system\n",
                      running ? running : "a process of the job", results->stuck_on);
    if (results->silent_on)
        buffer_format(report,
                      "trainrun: %s never answered, and its ranks may still be running; end them before you "
                      "start the job again\n",
                      results->silent_on);
}

const char *report_attempt(const struct coordinator *coordinator, const struct results *results,
                           const struct evidence *evidence)
{
    const struct attempt *attempt = &coordinator->attempt;
    struct buffer report = {0};
    switch (attempt->verdict) {
    case VERDICT_FAILED:
        add_failure(&report, attempt, results, evidence);
        break;
    case VERDICT_HUNG:
        add_hang(&report, coordinator, results);
        break;
    case VERDICT_BROKEN:
    case VERDICT_LOST:
        add_error(&report, &results->trouble);
        break;
    case VERDICT_STOPPED:
        if (!coordinator_stop_is_quiet(coordinator->charge.is_task, attempt->stop_signal))
            buffer_format(&report, "trainrun: stopped by %s\n", signal_name(attempt->stop_signal));
        break;
    case VERDICT_FINISHED:
    case VERDICT_WARNED:
        break;
    }
    add_force(&report, results);
    return buffer_text(&report);
}

bool report_save(const char *folder, int first_rank, const char *text, struct error *error)
{
    const char *path = run_folder_report(folder, first_rank);
    FILE *file = fopen(path, "ae");
    bool written = file && fputs(text, file) >= 0;
    if ((file && fclose(file) != 0) || !written)
        return FAIL_WITH(error, STATUS_INTERNAL, "cannot write '%s': %s", path, strerror(errno));
    return true;
}
