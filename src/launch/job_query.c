#include "trainrun/launch/job_query.h"

#include "trainrun/process/program.h"

const char *job_query_text(const struct surroundings *job)
{
    struct words command = {0};
    if (!job->scheduler || !job->scheduler->show_job || !job->own_job_name)
        return NULL;
    words_add_list(&command, job->scheduler->show_job);
    words_add(&command, job->own_job_name);
    return program_answer(command);
}

bool job_query(const struct surroundings *job, struct job_state *state)
{
    const char *answer = job_query_text(job);
    return answer && job->scheduler->read_state(answer, state);
}

bool job_query_preempted(const struct surroundings *job)
{
    struct job_state state;
    return job_query(job, &state) && state.is_preempted;
}
