/* --status, as text and as JSON. The JSON's keys are a contract: add, never rename or remove. */
#include "trainrun/status/status.h"

#include <stdio.h>
#include <string.h>

#include "account.h"
#include "trainrun/base/number.h"
#include "trainrun/cluster/scheduler.h"

enum { STATUS_VERSION = 1 };

static cJSON *number_or_null(int number)
{
    return number < 0 ? json_text(NULL) : json_value(value_int(number));
}

static void print_json(const struct account *account)
{
    const struct supervisor *supervisor = &account->supervisor;
    const cJSON *last = account->vitality == VITALITY_ENDED ? account_latest(account) : NULL;
    /* Its status is 0, but nobody must take that for a job that has finished. */
    bool was_warned = text_equal(account_text(last, "result"), "warned");
    cJSON *json = cJSON_CreateObject();
    json_put(json, "version", number_or_null(STATUS_VERSION));
    json_put(json, "folder", json_text(account->folder));
    json_put(json, "state", json_text(vitality_name(account->vitality)));
    json_put(json, "reasons", json_words(account->reasons));
    json_put(json, "result", json_text(last ? account_text(last, "result") : NULL));
    json_put(json, "status", number_or_null(was_warned ? -1 : account_number(last, "status")));
    json_put(json, "host", json_text(supervisor->host));
    json_put(json, "pid", number_or_null(supervisor->host ? supervisor->pid : -1));
    json_put(json, "job_id", json_text(supervisor->job.scheduler ? supervisor->job.job_id : NULL));
    json_put(json, "newest_run", json_text(account->newest_run));
    cJSON_AddItemReferenceToObject(json, "attempts", account->attempts);
    puts(json_finish(json));
}

static const char *describe_attempt(const cJSON *attempt)
{
    int status = account_number(attempt, "status"), culprit = account_number(attempt, "failed_rank");
    return text_format("%s%s%s", account_text(attempt, "result"),
                       status > 0 ? text_format(", status %d", status) : "",
                       culprit < 0 ? "" : text_format(", rank %d first", culprit));
}

static const char *describe_job(const struct account *account)
{
    const struct supervisor *supervisor = &account->supervisor;
    const struct scheduler *scheduler = supervisor->job.scheduler;
    switch (account->vitality) {
    case VITALITY_RUNNING:
        return text_format("the job is running, supervised by pid %d on %s%s", supervisor->pid,
                           supervisor->host,
                           scheduler && scheduler->show_job
                               ? text_format(" in %s job %s", scheduler->title, supervisor->job.own_job_name)
                               : "");
    case VITALITY_REQUEUED:
        return "the job has stopped, and goes on when the scheduler starts it again";
    case VITALITY_ENDED:
        return text_format("the job has ended: %s", describe_attempt(account_latest(account)));
    case VITALITY_DIED:
        return "the job has died without an outcome";
    default:
        return "the state of the job is unknown";
    }
}

static const char *describe_rank(const cJSON *rank)
{
    if (*account_text(rank, "signal"))
        return account_text(rank, "signal");
    int status = account_number(rank, "status");
    return status < 0 ? account_text(rank, "state") : text_format("status %d", status);
}

static const char *or_dash(const char *text)
{
    return *text ? text : "-";
}

static void print_ranks(const cJSON *ranks)
{
    const cJSON *rank;
    size_t width = strlen("HOST");
    cJSON_ArrayForEach (rank, ranks)
        if (width < strlen(account_text(rank, "host")))
            width = strlen(account_text(rank, "host"));
    printf("\n%-6s %-*s  %-7s  %-11s  LOG\n", "RANK", (int)width, "HOST", "PID", "STATE");
    cJSON_ArrayForEach (rank, ranks) {
        int pid = account_number(rank, "pid");
        printf("%-6d %-*s  %-7s  %-11s  %s\n", account_number(rank, "rank"), (int)width,
               or_dash(account_text(rank, "host")), pid < 0 ? "-" : number_format_int(pid),
               describe_rank(rank), or_dash(account_text(rank, "log")));
    }
}

static void print_text(const struct account *account)
{
    const cJSON *attempt;
    printf("%s: %s\n", account->folder, describe_job(account));
    for (size_t i = 0; i < account->reasons.count; i++)
        printf("  %s%s\n", account->vitality == VITALITY_RUNNING ? "but for some of its ranks, " : "",
               account->reasons.items[i]);
    cJSON_ArrayForEach (attempt, account->attempts)
        printf("attempt %d: %s\n", account_number(attempt, "attempt"), describe_attempt(attempt));
    if (account_latest(account))
        print_ranks(cJSON_GetObjectItem(account_latest(account), "ranks"));
    if (account->newest_run)
        printf("\nThis is the first run in %s. The newest is %s.\n", account->folder, account->newest_run);
}

int status_show(const char *folder, bool as_json)
{
    struct account account;
    struct error error;
    if (!account_read(folder, true, &account, &error))
        return error_print(&error);
    if (as_json)
        print_json(&account);
    else
        print_text(&account);
    cJSON_Delete(account.attempts);
    return 0;
}
