#include "vitality.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "trainrun/launch/job_query.h"
#include "trainrun/machine/machine.h"
#include "trainrun/process/inspection.h"

const char *vitality_name(enum vitality vitality)
{
    static const char *const names[] = {[VITALITY_ENDED] = "ended",
                                        [VITALITY_UNKNOWN] = "unknown",
                                        [VITALITY_DIED] = "died",
                                        [VITALITY_RUNNING] = "running"};
    return names[vitality];
}

static bool has_our_name(const struct supervisor *supervisor)
{
    return text_equal(supervisor->host, machine_host_name());
}

bool vitality_has_foreign_pids(const struct supervisor *supervisor)
{
    return has_our_name(supervisor) && (!text_equal(supervisor->boot, inspection_boot()) ||
                                        !text_equal(supervisor->pid_namespace, inspection_pid_namespace()));
}

/* /proc may hide another user's process, so only a different birth counts against it. */
static bool process_exists(const struct supervisor *supervisor)
{
    if (kill(supervisor->pid, 0) != 0 && errno == ESRCH)
        return false;
    const char *birth = inspection_birth(supervisor->pid);
    return !*birth || (text_equal(birth, supervisor->birth) && inspection_state(supervisor->pid) != 'Z');
}

static enum vitality ask_scheduler(const struct surroundings *job, const char **why)
{
    const char *name = text_format("%s job %s", job->scheduler->title, job->own_job_name);
    struct job_state state;
    if (!job_query(job, &state)) {
        bool is_forgotten = job_query_is_forgotten(job);
        *why = text_format(is_forgotten ? "%s no longer exists" : "there is no answer about %s", name);
        return is_forgotten ? VITALITY_DIED : VITALITY_UNKNOWN;
    }
    if (state.has_processes && state.requeues == job->requeues)
        return VITALITY_RUNNING;
    *why = state.requeues == job->requeues ? text_format("%s is %s", name, state.name)
                                           : text_format("%s was requeued, and is %s", name, state.name);
    return VITALITY_DIED;
}

enum vitality vitality_of(const struct supervisor *supervisor, const char **why)
{
    const struct scheduler *scheduler = supervisor->job.scheduler;
    if (has_our_name(supervisor) && !vitality_has_foreign_pids(supervisor)) {
        if (process_exists(supervisor))
            return VITALITY_RUNNING;
        *why = text_format("its supervisor, pid %d on %s, is gone", supervisor->pid, supervisor->host);
        return VITALITY_DIED;
    }
    if (scheduler && scheduler->show_job)
        return ask_scheduler(&supervisor->job, why);
    if (!has_our_name(supervisor))
        *why = text_format("it was last seen running; ask on %s to be sure", supervisor->host);
    else if (text_equal(supervisor->boot, inspection_boot()))
        *why = "it was last seen running in another container; ask there to be sure";
    else
        *why = text_format("it has died with a restart of %s, unless it runs on another machine of that name",
                           supervisor->host);
    return VITALITY_UNKNOWN;
}
