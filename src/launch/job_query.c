#include "job_query.h"

#include "trainrun/process/program.h"

bool job_query(const struct surroundings *job, struct job_state *state)
{
    struct words command = {0};
    if (!job->scheduler || !job->scheduler->show_job || !job->own_job_name)
        return false;
    words_add_list(&command, job->scheduler->show_job);
    words_add(&command, job->own_job_name);
    const char *answer = program_answer(command);
    return answer && job->scheduler->read_state(answer, state);
}

bool job_query_preempted(const struct surroundings *job)
{
    struct job_state state;
    return job_query(job, &state) && state.is_preempted;
}
