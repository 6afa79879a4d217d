#include "report.h"

#include <signal.h>
#include <string.h>

#include "blame.h"
#include "trainrun/base/buffer.h"
#include "trainrun/base/file.h"
#include "trainrun/process/signals.h"

enum { QUOTED_LINES = 10, LONGEST_QUOTED_LINE = 400, LISTED_RANKS = 8, LISTED_ENDINGS = 4 };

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

static bool followed(const struct attempt *attempt, const struct node_result *node, size_t index)
{
    return index != attempt->culprit.index && node->ranks[index].state == RANK_ENDED;
}

static void sum_up_followers(struct buffer *report, const struct attempt *attempt,
                             const struct node_result *node)
{
    enum { STATUSES = 256 };
    size_t counts[2][STATUSES] = {{0}};
    for (size_t i = 0; i < node->count; i++)
        if (followed(attempt, node, i))
            counts[node->ranks[i].signal != 0][node->ranks[i].status]++;
    struct words groups = {0};
    for (size_t i = 0; i < node->count && groups.count <= LISTED_ENDINGS; i++) {
        const struct rank_result *process = &node->ranks[i];
        size_t *count = &counts[process->signal != 0][process->status];
        if (!followed(attempt, node, i) || !*count)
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

static void add_failure(struct buffer *report, const struct attempt *attempt, const struct node_result *node,
                        const struct evidence *evidence)
{
    const struct rank_result *rank = &node->ranks[attempt->culprit.index];
    if (rank->exec_problem) {
        struct error error;
        file_cannot_run(rank->program, rank->exec_problem, &error);
        error.message = text_format("%s (rank %d on %s)", error.message, rank->rank, node->host);
        add_error(report, &error);
        return;
    }
    buffer_format(report, "trainrun: rank %d on %s failed first: %s after %.1f s (pid %d)\n", rank->rank,
                  node->host, describe_ending(rank), rank->ended - rank->started, (int)rank->pid);
    quote_last_lines(report, evidence->last_words);
    const char *cause = blame_likely_cause(rank->status, evidence);
    if (cause)
        buffer_format(report, "  likely cause: %s\n", cause);
    if (evidence->log_path)
        buffer_format(report, "  its log: %s\n", evidence->log_path);
    sum_up_followers(report, attempt, node);
}

static void add_hang(struct buffer *report, const struct coordinator *coordinator,
                     const struct node_result *node)
{
    double decided = coordinator->attempt.decided;
    buffer_format(report, "trainrun: no rank on %s wrote anything for %g s (--hang-timeout)\n", node->host,
                  coordinator->config->hang_timeout.value);
    for (size_t i = 0; i < node->count; i++) {
        const struct rank_result *rank = &node->ranks[i];
        buffer_format(report, "  rank %d ", rank->rank);
        if (rank->last_heard > 0)
            buffer_format(report, "last wrote %.1f s before", decided - rank->last_heard);
        else
            buffer_add(report, "never wrote");
        bool finished = rank->state == RANK_ENDED && rank->ended <= decided;
        buffer_add(report, finished ? ", and had finished\n" : "\n");
    }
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
static const char *name_ranks(const struct node_result *node, bool (*chosen)(const struct rank_result *))
{
    struct buffer list = {0};
    size_t count = 0;
    for (size_t i = 0; i < node->count; i++)
        if (chosen(&node->ranks[i]) && count++ < LISTED_RANKS)
            buffer_format(&list, "%s%d", count > 1 ? ", " : "", node->ranks[i].rank);
    if (count > LISTED_RANKS)
        buffer_format(&list, " and %zu more", count - LISTED_RANKS);
    return count ? text_format("rank%s %s", count > 1 ? "s" : "", buffer_text(&list)) : NULL;
}

static void add_force(struct buffer *report, const struct node_result *node)
{
    const char *forced = name_ranks(node, was_forced), *running = name_ranks(node, is_running);
    if (forced && node->allowed > 0)
        buffer_format(report,
                      "trainrun: killed %s with SIGKILL after %g s; a longer --grace gives more time\n",
                      forced, node->allowed);
    else if (forced)
        buffer_format(report, "trainrun: killed %s with SIGKILL\n", forced);
    if (node->stuck)
        buffer_format(report,
                      "trainrun: %s on %s outlived SIGKILL, perhaps stuck in a driver or a file system\n",
                      running ? running : "a process of the job", node->host);
}

const char *report_attempt(const struct coordinator *coordinator, const struct node_result *node,
                           const struct evidence *evidence)
{
    const struct attempt *attempt = &coordinator->attempt;
    struct buffer report = {0};
    switch (attempt->verdict) {
    case VERDICT_FAILED:
        add_failure(&report, attempt, node, evidence);
        break;
    case VERDICT_HUNG:
        add_hang(&report, coordinator, node);
        break;
    case VERDICT_BROKEN:
        add_error(&report, &node->start_error);
        break;
    case VERDICT_STOPPED:
        if (!coordinator_stop_is_quiet(coordinator->charge.in_step, attempt->stop_signal))
            buffer_format(&report, "trainrun: stopped by %s\n", signal_name(attempt->stop_signal));
        break;
    case VERDICT_FINISHED:
    case VERDICT_WARNED:
        break;
    }
    add_force(&report, node);
    return buffer_text(&report);
}
