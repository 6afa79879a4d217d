#include "account.h"

#include <errno.h>
#include <string.h>

#include "trainrun/base/file.h"
#include "trainrun/base/path.h"
#include "trainrun/cluster/scheduler.h"
#include "trainrun/job/array_folder.h"
#include "trainrun/job/run_folder.h"
#include "trainrun/output/output.h"

enum { LARGEST_FILE = 1024 * 1024 * 1024 };

const char *account_text(const cJSON *object, const char *key)
{
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
    return text ? text : "";
}

int account_number(const cJSON *object, const char *key)
{
    const cJSON *item = cJSON_GetObjectItem(object, key);
    return cJSON_IsNumber(item) ? item->valueint : -1;
}

static const cJSON *last_of(const cJSON *list)
{
    return cJSON_GetArrayItem(list, cJSON_GetArraySize(list) - 1);
}

const cJSON *account_latest(const struct account *account)
{
    return last_of(account->attempts);
}

/* A missing file gives NULL, and is no error. An outcome can be far larger than doc_read allows. */
static bool read_json(const char *path, cJSON **json, struct error *error)
{
    const char *text = file_read(path, LARGEST_FILE, NULL);
    *json = NULL;
    if (!text)
        return errno == ENOENT || FAIL(error, "cannot read '%s': %s", path, strerror(errno));
    /* cJSON refuses our form for a byte that is not UTF-8. */
    *json = cJSON_Parse(text_replace(text, "\\udc", "\\u00"));
    return cJSON_IsObject(*json) ||
           FAIL(error, "'%s' is damaged: it is not the JSON that trainrun wrote", path);
}

static struct supervisor supervisor_from(const cJSON *json)
{
    return (struct supervisor){text_copy(account_text(json, "host")),
                               account_number(json, "pid"),
                               text_copy(account_text(json, "birth")),
                               text_copy(account_text(json, "boot")),
                               text_copy(account_text(json, "pid_namespace")),
                               {.scheduler = scheduler_named(account_text(json, "scheduler")),
                                .job_id = text_copy(account_text(json, "job_id")),
                                .own_job_name = text_copy(account_text(json, "own_job_name")),
                                .requeues = account_number(json, "requeues")}};
}

static const char *state_of(const cJSON *rank, const char *result)
{
    if (account_number(rank, "pid") < 0)
        return "not started";
    if (account_number(rank, "status") >= 0)
        return "ended";
    bool may_run =
        text_index(result, LIST_OF("running", "unknown")) >= 0 && !cJSON_HasObjectItem(rank, "lost");
    return may_run ? result : "lost";
}

/* The folder may have been moved, or have another path on this machine. */
static const char *log_of(const char *folder, const cJSON *attempt, const cJSON *rank)
{
    int number = account_number(attempt, "attempt"), index = account_number(rank, "rank");
    const char *here = output_log_name(folder, index, number), *written_to = account_text(attempt, "log_dir");
    if (file_exists(here))
        return here;
    return *written_to && account_number(rank, "pid") >= 0 ? output_log_name(written_to, index, number)
                                                           : NULL;
}

static void describe_ranks(const char *folder, cJSON *attempt)
{
    cJSON *rank;
    cJSON_ArrayForEach (rank, cJSON_GetObjectItem(attempt, "ranks")) {
        json_put(rank, "state", json_text(state_of(rank, account_text(attempt, "result"))));
        json_put(rank, "log", json_text(log_of(folder, attempt, rank)));
    }
}

/* Where nodes with no head differ, the result that explains the others'. */
static int weight_of(const cJSON *attempt)
{
    return text_index(account_text(attempt, "result"),
                      LIST_OF("finished", "warned", "stopped", "unknown", "lost", "not started", "hung",
                              "failed", "died", "running"));
}

static void join(cJSON *attempt, const cJSON *part)
{
    cJSON *ranks = cJSON_GetObjectItem(attempt, "ranks");
    const cJSON *theirs = cJSON_GetObjectItem(part, "ranks"), *rank;
    /* A head's file covers the ranks of its agents already. */
    if (account_number(cJSON_GetArrayItem(theirs, 0), "rank") <= account_number(last_of(ranks), "rank"))
        return;
    cJSON_ArrayForEach (rank, theirs)
        cJSON_AddItemToArray(ranks, cJSON_Duplicate(rank, true));
    if (weight_of(part) <= weight_of(attempt))
        return;
    for (const char *const *key = LIST_OF("result", "status", "failed_rank"); *key; key++)
        cJSON_ReplaceItemInObject(attempt, *key, cJSON_Duplicate(cJSON_GetObjectItem(part, *key), true));
}

static void add_attempt(struct account *account, cJSON *part)
{
    int number = account_number(part, "attempt"), place = 0;
    cJSON *attempt;
    describe_ranks(account->folder, part);
    cJSON_ArrayForEach (attempt, account->attempts) {
        if (account_number(attempt, "attempt") == number) {
            join(attempt, part);
            return;
        }
        place += account_number(attempt, "attempt") < number;
    }
    cJSON_InsertItemInArray(account->attempts, place, cJSON_Duplicate(part, true));
}

/* Gives the attempt that was open when the supervisor last wrote, or NULL where it has ended. */
static bool read_progress(struct account *account, int first_rank, bool judges, cJSON **attempt,
                          struct error *error)
{
    const char *path = run_folder_progress(account->folder, first_rank), *why = NULL;
    cJSON *file;
    *attempt = NULL;
    if (!read_json(path, &file, error))
        return false;
    bool was_killed = !file;
    if (was_killed && !read_json(run_folder_last_progress(account->folder, first_rank), &file, error))
        return false;
    if (!file)
        return true;
    struct supervisor supervisor = supervisor_from(cJSON_GetObjectItem(file, "supervisor"));
    enum vitality vitality = VITALITY_RUNNING;
    if (was_killed) {
        vitality = VITALITY_DIED;
        why = text_format("its supervisor, pid %d on %s, was killed", supervisor.pid, supervisor.host);
    } else if (judges) {
        vitality = vitality_of(&supervisor, &why);
    }
    /* It may have ended in the ordinary way since we read the file. */
    if (was_killed || file_exists(path)) {
        *attempt = cJSON_DetachItemFromObject(file, "attempt");
        cJSON_ReplaceItemInObject(*attempt, "result", json_text(vitality_name(vitality)));
        if (why && !words_contain(account->reasons, why))
            words_add(&account->reasons, why);
        if (vitality > account->vitality) {
            account->vitality = vitality;
            account->supervisor = supervisor;
        }
    }
    cJSON_Delete(file);
    return true;
}

static bool read_supervisor(struct account *account, int first_rank, bool judges, struct error *error)
{
    cJSON *open, *outcome = NULL, *attempt;
    bool was_read = read_progress(account, first_rank, judges, &open, error) &&
                    read_json(run_folder_outcome(account->folder, first_rank), &outcome, error);
    cJSON_ArrayForEach (attempt, cJSON_GetObjectItem(outcome, "attempts"))
        add_attempt(account, attempt);
    if (account_number(open, "attempt") > account_number(outcome, "latest_attempt"))
        add_attempt(account, open);
    cJSON_Delete(open);
    cJSON_Delete(outcome);
    return was_read;
}

/* The scheduler may requeue a job too, as after a preemption, so the outcome alone does not tell. */
static void look_for_requeue(struct account *account)
{
    const cJSON *attempt = account_latest(account), *named = cJSON_GetObjectItem(attempt, "job");
    const char *result = account_text(attempt, "result"), *why = NULL;
    struct surroundings job = {.scheduler = scheduler_named(account_text(named, "scheduler")),
                               .own_job_name = account_text(named, "name"),
                               .requeues = account_number(named, "requeues")};
    if (!text_equal(result, "finished"))
        account->vitality = vitality_after_attempt(&job, text_equal(result, "warned"), &why);
    if (why)
        words_add(&account->reasons, why);
}

static bool find_run(const char *folder, const char **run, struct error *error)
{
    const char *plan = path_join(folder, "plan.json"), *linked = file_link_target(plan);
    if (!file_is_folder(folder))
        return FAIL(error, "'%s' is not a folder", folder) ||
               HELP(error,
                    "name the folder of --log-dir or --record, which a queued job makes only once it starts");
    const char *task = array_folder_any_task(folder);
    /* The only task of an array has links in the folder above its own. */
    *run = path_join(folder, linked && task ? path_folder(linked) : ".");
    if (file_exists(plan))
        return true;
    FAIL(error, "'%s' holds no run of trainrun's", folder);
    if (task)
        return HELP(error, "name one task of the job array, such as %s", task);
    return HELP(error, "name the folder that the job was given with --log-dir or --record");
}

bool account_read(const char *folder, bool judges, struct account *account, struct error *error)
{
    *account = (struct account){0};
    if (!find_run(folder, &account->folder, error))
        return false;
    account->newest_run = run_folder_newest(account->folder);
    account->attempts = cJSON_CreateArray();
    int *first_ranks;
    size_t count = run_folder_first_ranks(account->folder, &first_ranks);
    for (size_t i = 0; i < count; i++) {
        if (!read_supervisor(account, first_ranks[i], judges, error)) {
            cJSON_Delete(account->attempts);
            return false;
        }
    }
    if (!account_latest(account) && account->vitality == VITALITY_ENDED) {
        account->vitality = VITALITY_UNKNOWN;
        words_add(&account->reasons,
                  "no attempt is recorded here: the ranks have not started, trainrun did not stay to "
                  "supervise them, or --record named another folder");
    }
    if (judges && account->vitality == VITALITY_ENDED)
        look_for_requeue(account);
    return true;
}
