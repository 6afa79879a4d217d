#include "attempt.h"

#include <cjson/cJSON.h>

#include "system.h"
#include "trainrun/base/env.h"
#include "trainrun/base/file.h"

enum { OUTCOME_VERSION = 1 };

static cJSON *number_or_null(bool known, double value)
{
    return known ? cJSON_CreateNumber(value) : cJSON_CreateNull();
}

static cJSON *describe_rank(const struct rank_plan *rank, const struct rank_process *process)
{
    bool ended = process->state == RANK_ENDED;
    long long milliseconds = (long long)((process->ended - process->started) * 1000);
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddNumberToObject(entry, "rank", rank->rank);
    cJSON_AddNumberToObject(entry, "local_rank", rank->local_rank);
    cJSON_AddItemToObject(entry, "pid", number_or_null(process->state != RANK_UNSTARTED, process->pid));
    cJSON_AddItemToObject(entry, "status", number_or_null(ended, process->status));
    cJSON_AddItemToObject(entry, "signal",
                          process->signal ? cJSON_CreateString(system_signal_name(process->signal))
                                          : cJSON_CreateNull());
    cJSON_AddBoolToObject(entry, "forced", process->forced);
    cJSON_AddItemToObject(entry, "seconds", number_or_null(ended, (double)milliseconds / 1000));
    return entry;
}

static cJSON *describe_attempt(const struct attempt *attempt, const struct ranks *ranks, int status)
{
    static const char *const results[] = {
        [VERDICT_FINISHED] = "finished", [VERDICT_FAILED] = "failed", [VERDICT_HUNG] = "hung",
        [VERDICT_STOPPED] = "stopped",   [VERDICT_WARNED] = "warned", [VERDICT_BROKEN] = "not started"};
    const struct supervision *job = ranks->job;
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddNumberToObject(entry, "attempt", attempt->number);
    cJSON_AddStringToObject(entry, "result", results[attempt->verdict]);
    cJSON_AddNumberToObject(entry, "status", status);
    cJSON_AddItemToObject(
        entry, "failed_rank",
        number_or_null(attempt->verdict == VERDICT_FAILED, job->ranks[attempt->culprit].rank));
    cJSON *list = cJSON_AddArrayToObject(entry, "ranks");
    for (size_t i = 0; i < job->rank_count; i++)
        cJSON_AddItemToArray(list, describe_rank(&job->ranks[i], &ranks->items[i]));
    return entry;
}

static cJSON *new_outcome(const struct supervision *job)
{
    cJSON *outcome = cJSON_CreateObject();
    cJSON_AddNumberToObject(outcome, "version", OUTCOME_VERSION);
    cJSON_AddStringToObject(outcome, "host", env_hide(system_host_name(), job->secrets));
    cJSON_AddNullToObject(outcome, "status");
    cJSON_AddArrayToObject(outcome, "attempts");
    return outcome;
}

/* Nodes may share the folder. */
static const char *outcome_path(const struct supervision *job)
{
    if (job->ranks[0].rank == 0)
        return text_format("%s/outcome.json", job->record_dir);
    return text_format("%s/outcome.rank-%d.json", job->record_dir, job->ranks[0].rank);
}

bool attempt_record(cJSON **outcome, const struct attempt *attempt, const struct ranks *ranks, int status,
                    struct error *error)
{
    if (!*outcome)
        *outcome = new_outcome(ranks->job);
    cJSON_ReplaceItemInObjectCaseSensitive(*outcome, "status", cJSON_CreateNumber(status));
    cJSON_AddItemToArray(cJSON_GetObjectItemCaseSensitive(*outcome, "attempts"),
                         describe_attempt(attempt, ranks, status));
    /* The text grows with each attempt, so it stays out of the arena. */
    char *text = cJSON_Print(*outcome);
    if (!text)
        return FAIL_WITH(error, STATUS_INTERNAL, "cannot write the outcome: out of memory");
    bool written = file_replace(outcome_path(ranks->job), text, error);
    cJSON_free(text);
    return written;
}
