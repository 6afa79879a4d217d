#include "outcome.h"

#include <cjson/cJSON.h>

#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/process/signals.h"

enum { OUTCOME_VERSION = 1 };

static cJSON *number_or_null(bool known, double value)
{
    return known ? cJSON_CreateNumber(value) : cJSON_CreateNull();
}

static cJSON *describe_rank(const struct rank_result *rank)
{
    bool ended = rank->state == RANK_ENDED;
    long long milliseconds = (long long)((rank->ended - rank->started) * 1000);
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddNumberToObject(entry, "rank", rank->rank);
    cJSON_AddNumberToObject(entry, "local_rank", rank->local_rank);
    cJSON_AddItemToObject(entry, "pid", number_or_null(rank->state != RANK_UNSTARTED, rank->pid));
    cJSON_AddItemToObject(entry, "status", number_or_null(ended, rank->status));
    cJSON_AddItemToObject(entry, "signal",
                          rank->signal ? cJSON_CreateString(signal_name(rank->signal)) : cJSON_CreateNull());
    cJSON_AddBoolToObject(entry, "forced", rank->forced);
    cJSON_AddItemToObject(entry, "seconds", number_or_null(ended, (double)milliseconds / 1000));
    return entry;
}

static cJSON *describe_attempt(const struct attempt *attempt, const struct node_result *node, int status)
{
    static const char *const results[] = {
        [VERDICT_FINISHED] = "finished", [VERDICT_FAILED] = "failed", [VERDICT_HUNG] = "hung",
        [VERDICT_STOPPED] = "stopped",   [VERDICT_WARNED] = "warned", [VERDICT_BROKEN] = "not started"};
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddNumberToObject(entry, "attempt", attempt->number);
    cJSON_AddStringToObject(entry, "result", results[attempt->verdict]);
    cJSON_AddNumberToObject(entry, "status", status);
    cJSON_AddItemToObject(
        entry, "failed_rank",
        number_or_null(attempt->verdict == VERDICT_FAILED, node->ranks[attempt->culprit.index].rank));
    cJSON *list = cJSON_AddArrayToObject(entry, "ranks");
    for (size_t i = 0; i < node->count; i++)
        cJSON_AddItemToArray(list, describe_rank(&node->ranks[i]));
    return entry;
}

static cJSON *new_outcome(const char *host)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "version", OUTCOME_VERSION);
    cJSON_AddStringToObject(json, "host", host);
    cJSON_AddNullToObject(json, "status");
    cJSON_AddArrayToObject(json, "attempts");
    return json;
}

/* Nodes may share the folder. */
static const char *path_in(const char *folder, int first_rank)
{
    if (first_rank == 0)
        return text_format("%s/outcome.json", folder);
    return text_format("%s/outcome.rank-%d.json", folder, first_rank);
}

bool outcome_add_attempt(struct outcome *outcome, const struct coordinator *coordinator,
                         const struct node_result *node, struct error *error)
{
    int status = coordinator_status(coordinator);
    if (!outcome->json)
        outcome->json = new_outcome(env_hide(node->host, outcome->secrets));
    cJSON_ReplaceItemInObjectCaseSensitive(outcome->json, "status", cJSON_CreateNumber(status));
    cJSON_AddItemToArray(cJSON_GetObjectItemCaseSensitive(outcome->json, "attempts"),
                         describe_attempt(&coordinator->attempt, node, status));
    /* The text grows with each attempt, so it stays out of the arena. */
    char *text = cJSON_Print(outcome->json);
    if (!text)
        return FAIL_WITH(error, STATUS_INTERNAL, "cannot write the outcome: out of memory");
    bool written = file_replace(path_in(outcome->folder, node->ranks[0].rank), text, error);
    cJSON_free(text);
    return written;
}
