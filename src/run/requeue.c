/* --requeue. Only the batch script's own process knows when every node has checkpointed, so it stays as
 * srun's parent and requeues the job once, after srun has ended. */
#include "launching.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "system.h"
#include "trainrun/base/notice.h"

int run_srun_until_warned(const struct plan *plan, bool *warned)
{
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGUSR1);
    sigaddset(&watched, SIGUSR2);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    int how = 0, cancelled_by = 0;
    bool passed_on = false;
    pid_t srun = start_command(plan->argv, -1);
    while (srun > 0 && waitpid(srun, &how, WNOHANG) == 0) {
        int number = sigwaitinfo(&watched, NULL);
        if (number == SIGTERM || number == SIGINT) {
            /* Slurm signals the tasks itself, and srun would answer TERM by killing them at once. */
            cancelled_by = number;
        } else if (number == SIGUSR2 || (number == SIGUSR1 && !passed_on)) {
            passed_on |= number == SIGUSR1;
            kill(srun, number);
        }
    }
    /* The stage on this node writes here, so a warning that went straight to the tasks counts too. */
    struct stat mark;
    bool marked = stat(plan->watch.warning_file, &mark) == 0 && mark.st_size > 0;
    unlink(plan->watch.warning_file);
    int status = srun < 0       ? STATUS_INTERNAL
                 : cancelled_by ? STATUS_SIGNAL + cancelled_by
                                : system_exit_status(how);
    *warned = !status && (marked || passed_on);
    return status;
}

int requeue_job(const char *job)
{
    struct words command = {0};
    WORDS_ADD(&command, "scontrol", "requeue", job);
    notice("requeueing job %s after the scheduler's warning", job);
    /* Slurm answers with a TERM to us, which is no failure. */
    signal(SIGTERM, SIG_IGN);
    if (run_command(command, -1) == 0)
        return 0;
    notice("error: job %s could not be requeued; submit it again to resume", job);
    return STATUS_INTERNAL;
}
