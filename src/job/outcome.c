/* One attempt of a large job is megabytes of text, so the file is never held in memory. It ends in a footer
 * of a fixed size, and a new attempt goes between a copy of the rest and a new footer. */
#include "outcome.h"

#include <stdlib.h>
#include <string.h>

#include "trainrun/base/file.h"
#include "trainrun/base/secret.h"
#include "trainrun/cluster/scheduler.h"
#include "trainrun/doc/json.h"
#include "trainrun/job/run_folder.h"
#include "trainrun/plan/plan.h"
#include "trainrun/process/signals.h"

enum { OUTCOME_VERSION = 1 };

#define BEFORE_LATEST "\n], \"latest_attempt\": "
#define BEFORE_STATUS ", \"status\": "
#define FOOTER BEFORE_LATEST "%9d" BEFORE_STATUS "%3d}\n"
enum {
    STATUS_AT = sizeof BEFORE_LATEST BEFORE_STATUS - 1 + 9,
    FOOTER_BYTES = STATUS_AT + sizeof "123}\n" - 1
};

struct footer {
    long place; /* 0 where the file is missing, or not ours */
    int latest, status;
};

static struct footer read_footer(const char *path)
{
    struct footer footer = {0};
    char text[FOOTER_BYTES + 1] = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return footer;
    if (fseek(file, -FOOTER_BYTES, SEEK_END) == 0 && fread(text, FOOTER_BYTES, 1, file) == 1 &&
        text_starts_with(text, BEFORE_LATEST))
        footer =
            (struct footer){ftell(file) - FOOTER_BYTES, (int)strtol(text + strlen(BEFORE_LATEST), NULL, 10),
                            (int)strtol(text + STATUS_AT, NULL, 10)};
    fclose(file);
    return footer;
}

int outcome_count(const char *folder, int first_rank)
{
    struct footer footer = folder ? read_footer(run_folder_outcome(folder, first_rank)) : (struct footer){0};
    return footer.place ? footer.latest + 1 : 0;
}

bool outcome_has_failed(const char *folder)
{
    return read_footer(run_folder_outcome(folder, 0)).status;
}

static bool copy_earlier(const char *path, FILE *out)
{
    char block[BUFSIZ];
    size_t left = (size_t)read_footer(path).place;
    FILE *file = left ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    for (size_t length; (length = fread(block, 1, left < sizeof block ? left : sizeof block, file));
         left -= length)
        fwrite(block, 1, length, out);
    fclose(file);
    return true;
}

static const char *quoted(const struct job *job, const char *text)
{
    return json_finish(json_text(text ? secret_hide(text, job->secrets) : NULL));
}

static void put_number(FILE *out, const char *key, bool is_known, int number)
{
    if (is_known)
        fprintf(out, ", \"%s\": %d", key, number);
    else
        fprintf(out, ", \"%s\": null", key);
}

static void put_rank(FILE *out, const struct rank_result *rank, const char *host)
{
    bool ended = rank->state == RANK_ENDED;
    fprintf(out, "\n    {\"rank\": %d", rank->rank);
    put_number(out, "local_rank", rank->host, rank->local_rank);
    fprintf(out, ", \"host\": %s", host);
    put_number(out, "pid", rank->state != RANK_UNSTARTED, rank->pid);
    put_number(out, "status", ended, rank->status);
    if (rank->signal)
        fprintf(out, ", \"signal\": \"%s\"", signal_name(rank->signal));
    else
        fputs(", \"signal\": null", out);
    fprintf(out, ", \"forced\": %s", rank->forced ? "true" : "false");
    fputs(rank->state == RANK_LOST ? ", \"lost\": true" : "", out);
    if (ended)
        fprintf(out, ", \"seconds\": %.3f}", rank->ended - rank->started);
    else
        fputs(", \"seconds\": null}", out);
}

static void put_split(FILE *out, const struct table *values)
{
    for (const char *const *name =
             LIST_OF("nodes", "world_size", "batch_size", "grad_accum", "global_batch_size", "scaled_lr");
         *name; name++) {
        const struct planned_value *planned = table_get(values, *name);
        fprintf(out, ", \"%s\": %s", *name, planned ? json_finish(json_value(planned->value)) : "null");
    }
}

static void put_scheduler_job(FILE *out, const struct surroundings *surroundings)
{
    if (!surroundings->scheduler || !surroundings->own_job_name)
        return;
    fprintf(out, ", \"job\": {\"scheduler\": \"%s\", \"name\": %s, \"requeues\": %d}",
            surroundings->scheduler->name, json_finish(json_text(surroundings->own_job_name)),
            surroundings->requeues);
}

void outcome_print_attempt(FILE *out, const struct job *job, struct outcome_entry entry)
{
    static const char *const names[] = {
        [VERDICT_FINISHED] = "finished", [VERDICT_FAILED] = "failed", [VERDICT_HUNG] = "hung",
        [VERDICT_STOPPED] = "stopped",   [VERDICT_WARNED] = "warned", [VERDICT_BROKEN] = "not started",
        [VERDICT_LOST] = "lost"};
    const struct rank_result *ranks = entry.results->ranks;
    bool failed = entry.attempt && entry.attempt->verdict == VERDICT_FAILED;
    fprintf(out, "\n  {\"attempt\": %d, \"result\": \"%s\"", entry.number,
            entry.attempt ? names[entry.attempt->verdict] : "running");
    put_number(out, "status", entry.attempt, entry.status);
    put_number(out, "failed_rank", failed, ranks[failed ? entry.attempt->culprit.index : 0].rank);
    fprintf(out, ", \"log_dir\": %s", quoted(job, job->work->log_folder));
    put_scheduler_job(out, job->surroundings);
    if (job->values)
        put_split(out, job->values);
    fputs(", \"ranks\": [", out);
    const char *host = NULL;
    for (size_t i = 0; i < entry.results->count; i++) {
        if (!i || !text_equal(ranks[i].host, ranks[i - 1].host))
            host = quoted(job, ranks[i].host);
        fputs(i ? "," : "", out);
        put_rank(out, &ranks[i], host);
    }
    fputs("]}", out);
}

bool outcome_add(const struct job *job, struct outcome_entry entry, struct error *error)
{
    if (!job->work->record_folder)
        return true;
    const char *path = run_folder_outcome(job->work->record_folder, job_first_rank(job));
    struct draft draft;
    if (!file_begin_draft(path, &draft, error))
        return false;
    if (entry.number && copy_earlier(path, draft.stream))
        fputc(',', draft.stream);
    else
        fprintf(draft.stream, "{\"version\": %d, \"host\": %s, \"attempts\": [", OUTCOME_VERSION,
                quoted(job, machine_host_name()));
    outcome_print_attempt(draft.stream, job, entry);
    fprintf(draft.stream, FOOTER, entry.number, entry.status);
    return file_finish_draft(draft, error);
}
