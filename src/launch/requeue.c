#include "requeue.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trainrun/base/file.h"
#include "trainrun/process/loop.h"
#include "trainrun/process/program.h"
#include "trainrun/process/signals.h"
#include "trainrun/process/spawn.h"

const char *requeue_create_warning_file(struct error *error)
{
    char *path = text_format("%s/trainrun-warning-XXXXXX", file_temporary_root());
    int descriptor = mkstemp(path);
    if (descriptor < 0) {
        FAIL_WITH(error, STATUS_INTERNAL, "cannot create '%s': %s", path, strerror(errno));
        return NULL;
    }
    close(descriptor);
    return path;
}

void requeue_note_warning(const char *path)
{
    int descriptor = path ? open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW) : -1;
    if (descriptor < 0)
        return;
    file_write_all(descriptor, "warned\n", strlen("warned\n"));
    close(descriptor);
}

struct signals_seen {
    bool warning;
    int stop; /* the latest, or 0 */
};

static void on_signal(void *context, struct loop_signal signal, pid_t engine)
{
    struct signals_seen *seen = context;
    if (signal_means(signal.number, SIGNAL_STOP)) {
        seen->stop = signal.number;
        /* The scheduler sends TERM and INT to the tasks itself, and the engine would answer TERM by killing
         * them at once. */
        if (signal.number != SIGTERM && signal.number != SIGINT)
            kill(engine, SIGTERM);
    } else if (signal.number != SIGUSR1 || !seen->warning) {
        seen->warning |= signal.number == SIGUSR1;
        kill(engine, signal.number);
    }
}

struct job_end requeue_run_engine(const struct plan *plan)
{
    struct signals_seen seen = {0};
    struct program_watcher watcher = {SIGNAL_STOP | SIGNAL_NOTIFY, SIGNAL_NOTIFY, on_signal,
                                      .context = &seen};
    int status = program_watch(plan->argv, SPAWN_INHERIT, &watcher);
    /* A warning that went straight to the tasks counts too. */
    struct stat note;
    bool noted = stat(plan->work.warning_file, &note) == 0 && note.st_size > 0;
    unlink(plan->work.warning_file);
    if (seen.stop)
        return (struct job_end){.status = STATUS_SIGNAL + seen.stop};
    /* The engine, or a stage, may have died of the warning before it was ready for it. */
    bool ended_by_warning = status == 0 || status == STATUS_SIGNAL + SIGUSR1;
    return (struct job_end){status, ended_by_warning && (noted || seen.warning), .terminated = status != 0};
}

int requeue_job(const struct surroundings *job, const char *reason)
{
    struct words command = {0};
    words_add_list(&command, job->scheduler->requeue);
    words_add(&command, job->own_job_name);
    notice("requeueing job %s after %s", job->own_job_name, reason);
    /* The scheduler answers with a TERM to us, which is no failure. */
    signal(SIGTERM, SIG_IGN);
    if (program_run(command, SPAWN_INHERIT) == 0)
        return 0;
    notice("error: job %s could not be requeued; submit it again to resume", job->own_job_name);
    return STATUS_INTERNAL;
}
