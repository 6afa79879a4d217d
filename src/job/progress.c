#include "progress.h"

#include <unistd.h>

#include "trainrun/base/file.h"
#include "trainrun/cluster/scheduler.h"
#include "trainrun/doc/json.h"
#include "trainrun/job/run_folder.h"
#include "trainrun/process/clock.h"
#include "trainrun/process/inspection.h"

/* A large job or a slow disk is looked at less often, so that this takes a small share of our time. */
static const double LOOK_SECONDS = 0.25, SHARE_OF_TIME = 0.05;
static const double RETRY_SECONDS = 2;

static const char *supervisor_json(const struct surroundings *surroundings)
{
    cJSON *json = cJSON_CreateObject();
    json_put(json, "host", json_text(machine_host_name()));
    json_put(json, "pid", json_value(value_int(getpid())));
    json_put(json, "birth", json_text(inspection_birth(getpid())));
    json_put(json, "boot", json_text(inspection_boot()));
    json_put(json, "pid_namespace", json_text(inspection_pid_namespace()));
    json_put(json, "scheduler", json_text(surroundings->scheduler ? surroundings->scheduler->name : NULL));
    json_put(json, "job_id", json_text(surroundings->job_id));
    json_put(json, "own_job_name", json_text(surroundings->own_job_name));
    json_put(json, "requeues", json_value(value_int(surroundings->requeues)));
    return json_finish(json);
}

/* It says nothing of a failure, since the logs and the outcome warn of a folder that cannot be written. */
static bool write_file(const struct job *job, int attempt, const struct results *results)
{
    struct draft draft;
    struct error ignored;
    if (!file_begin_draft(run_folder_progress(job->work->record_folder, job_first_rank(job)), &draft,
                          &ignored))
        return false;
    fprintf(draft.stream, "{\"supervisor\": %s, \"attempt\": ", supervisor_json(job->surroundings));
    outcome_print_attempt(draft.stream, job, (struct outcome_entry){.number = attempt, .results = results});
    fputs("}\n", draft.stream);
    if (!file_finish_draft(draft, &ignored))
        return false;
    /* That of the job before it was requeued. */
    unlink(run_folder_last_progress(job->work->record_folder, job_first_rank(job)));
    return true;
}

/* Within an attempt, a rank's state only rises. */
static size_t digest_of(int attempt, const struct results *results)
{
    size_t sum = 0;
    for (size_t i = 0; i < results->count; i++)
        sum += results->ranks[i].state;
    return ((size_t)attempt + 1) * MAX_RANKS * (RANK_LOST + 1) + sum;
}

double progress_update(struct progress *progress, const struct job *job, int attempt,
                       const struct results *results)
{
    if (!job->work->record_folder)
        return NEVER;
    double start = clock_now();
    if (start < progress->next_look)
        return progress->next_look;
    size_t digest = digest_of(attempt, results);
    if (digest == progress->written || write_file(job, attempt, results))
        progress->written = digest;
    progress->next_look = start + LOOK_SECONDS + (clock_now() - start) / SHARE_OF_TIME;
    return digest == progress->written ? NEVER : progress->next_look + RETRY_SECONDS;
}

void progress_end(const struct job *job)
{
    if (job->work->record_folder)
        unlink(run_folder_progress(job->work->record_folder, job_first_rank(job)));
}

void progress_note_death(const struct job *job)
{
    const char *folder = job->work->record_folder;
    if (folder)
        rename(run_folder_progress(folder, job_first_rank(job)),
               run_folder_last_progress(folder, job_first_rank(job)));
}
