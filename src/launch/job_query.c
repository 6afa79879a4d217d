#include "trainrun/launch/job_query.h"

#include <string.h>

#include "trainrun/process/program.h"

static struct words command_for(const char *const *question, const char *name)
{
    struct words command = {0};
    words_add_list(&command, question);
    words_add(&command, name);
    return command;
}

static const char *ask(const char *const *question, const char *name)
{
    return question && name ? program_answer(command_for(question, name)) : NULL;
}

const char *job_query_text(const struct surroundings *job)
{
    return job->is_task ? ask(job->scheduler->show_step, job->step_name)
                        : ask(job->scheduler->show_job, job->own_job_name);
}

bool job_query(const struct surroundings *job, struct job_state *state)
{
    const char *answer = job->scheduler ? ask(job->scheduler->show_job, job->own_job_name) : NULL;
    return answer && job->scheduler->read_state(answer, state);
}

bool job_query_is_forgotten(const struct surroundings *job)
{
    const char *complaint = program_complaint(command_for(job->scheduler->show_job, job->own_job_name));
    return complaint && strstr(complaint, job->scheduler->no_such_job);
}

bool job_query_preempted(const struct surroundings *job)
{
    struct job_state state;
    return job_query(job, &state) && state.is_preempted;
}
