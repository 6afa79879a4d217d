#include "allocation.h"

#include "worker_env.h"

/* Reads the surroundings again, from the variables as they should have been. */
static bool apply(struct planner *planner, const struct correction *correction, struct surroundings *job)
{
    struct table env = table_copy(planner->request->machine.env);
    table_update(&env, &correction->variables);
    if (!surroundings_detect(&env, job, planner->error))
        return false;
    if (correction->uneven_gpus) {
        job->uneven_gpus = correction->uneven_gpus;
        job->gpus_per_node = 0;
    }
    return true;
}

/* Equal nodes are the rule, so with no answer the task goes by its own. */
static bool confirm_task(struct planner *planner, struct surroundings *task)
{
    const struct request *request = planner->request;
    const struct scheduler *scheduler = task->scheduler;
    bool is_in_doubt = scheduler->is_task_in_doubt && scheduler->is_task_in_doubt(request->machine.env, task);
    const char *text = is_in_doubt && request->show_job ? request->show_job(task) : NULL;
    struct correction correction = {0};
    if (!text)
        return true;
    scheduler->correct_task(text, &correction);
    return apply(planner, &correction, task);
}

bool allocation_confirm(struct planner *planner, struct surroundings *job)
{
    const struct request *request = planner->request;
    const struct scheduler *scheduler = job->scheduler;
    if (job->role == ROLE_NODE && job->is_task)
        return confirm_task(planner, job);
    if (!request->show_job || !scheduler_doubts_gpus(request->machine.env, job))
        return true;
    const char *text = request->show_job(job);
    if (!text) {
        notice_add(&planner->plan->notices, NOTICE_WARNING,
                   "the number of GPUs that %s holds is unknown: its variables leave that open, and %s gave "
                   "no answer",
                   job->description, scheduler->show_job[0]);
        return true;
    }
    struct correction correction = {0};
    struct table stale = {0};
    scheduler->correct(text, request->machine.env, job, &correction);
    for (size_t i = 0; i < correction.variables.count; i++)
        if (!correction.variables.entries[i].value)
            table_set(&stale, correction.variables.entries[i].key, NULL);
    if (stale.count)
        notice_add(&planner->plan->notices, NOTICE_NOTE, "ignoring %s, which another job left",
                   words_join(table_keys(&stale), ", "));
    worker_env_change(planner, &stale);
    return apply(planner, &correction, job);
}
