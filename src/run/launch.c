/* A real run: check, choose what was left open, record, prepare, start. */
#include "launching.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trainrun/base/env.h"
#include "trainrun/base/notice.h"
#include "trainrun/base/number.h"
#include "trainrun/base/path.h"
#include "trainrun/base/quote.h"
#include "trainrun/machine/network.h"

struct launch {
    struct plan plan;
    const char *chosen[PLACEHOLDER_COUNT];
    unsigned open; /* plan_placeholders */
    bool quiet;
    struct error error;
};

const char *shown_command(struct words argv, struct words secrets)
{
    enum { LONGEST_SHOWN = 4096 };
    struct words shown = {0};
    for (size_t i = 0; i < argv.count; i++) {
        const char *word = env_hide(argv.items[i], secrets), *newline = strchr(word, '\n');
        /* A script or a file's text would bury the rest of the line. */
        words_add(&shown, strlen(word) > LONGEST_SHOWN || (newline && strlen(word) > 80)
                              ? text_format("%.*s...", (int)strcspn(text_slice(word, 40), "\n"), word)
                              : word);
    }
    return quote_one_line(quote_command(shown));
}

struct plan with_absolute_roots(const struct plan *plan)
{
    struct plan copy = *plan;
    copy.log_root = plan->log_root ? path_absolute(plan->log_root) : NULL;
    copy.record_root = plan->record_root ? path_absolute(plan->record_root) : NULL;
    return copy;
}

static const char *fill(const char *text, const void *chosen)
{
    return placeholder_fill(text, chosen);
}

static bool is_open(const struct launch *launch, enum placeholder which)
{
    return launch->open >> which & 1;
}

static bool choose_numbers(struct launch *launch)
{
    if (is_open(launch, PLACEHOLDER_SEED))
        launch->chosen[PLACEHOLDER_SEED] =
            number_format_int((int64_t)(placeholder_entropy() >> 32 & PLAN_MAX_SEED));
    if (is_open(launch, PLACEHOLDER_FREE_PORT)) {
        int port = network_free_port(launch->plan.job.hosts.count);
        if (!port)
            return FAIL_WITH(&launch->error, STATUS_INTERNAL, "cannot find a free port: %s",
                             strerror(errno)) ||
                   HELP(&launch->error, "name one with --master-port");
        launch->chosen[PLACEHOLDER_FREE_PORT] = number_format_int(port);
    }
    if (launch->open)
        launch->plan = plan_map_text(&launch->plan, fill, launch->chosen);
    return true;
}

static bool create_warning_file(struct launch *launch)
{
    char *path = text_format("%s/trainrun-warning-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    int descriptor = mkstemp(path);
    if (descriptor < 0)
        return FAIL_WITH(&launch->error, STATUS_INTERNAL, "cannot create '%s': %s", path, strerror(errno));
    close(descriptor);
    launch->chosen[PLACEHOLDER_WARNING_FILE] = path;
    return true;
}

/* Of ranks that each run trainrun, the first speaks and records for all. */
static bool is_spokesman(const struct plan *plan)
{
    return plan->job.launcher != LAUNCHER_NONE || !plan->ranks.count || plan->ranks.items[0].rank == 0;
}

static bool record(struct launch *launch)
{
    struct plan *plan = &launch->plan;
    const char **chosen = launch->chosen;
    if (!plan->record_root || !is_spokesman(plan))
        return true;
    const char *folder = chosen[PLACEHOLDER_RECORD_FOLDER] =
        claim_run_folder(plan->record_root, &launch->error);
    bool shared = !plan->log_root || text_equal(plan->log_root, plan->record_root);
    const char *logs = chosen[PLACEHOLDER_LOG_FOLDER] =
        shared || !folder ? folder : claim_run_folder(plan->log_root, &launch->error);
    if (!logs)
        return false;
    *plan = plan_map_text(plan, fill, chosen);
    /* The logs' folder gets a copy, which also marks it as taken. */
    bool ok = write_record(plan, folder, chosen[PLACEHOLDER_SEED], &launch->error) &&
              (shared || write_record(plan, logs, chosen[PLACEHOLDER_SEED], &launch->error));
    release_run_folder(folder);
    release_run_folder(logs);
    if (ok && !launch->quiet)
        notice("to repeat this run: trainrun %s", quote_word(path_join(folder, "experiment.yaml")));
    return ok;
}

static bool get_ready(struct launch *launch)
{
    struct plan *plan = &launch->plan;
    struct error *error = &launch->error;

    if (!choose_numbers(launch) || !enter_plan(plan, error) || !preflight(plan, error) ||
        !set_folders_aside(plan, error) || !record(launch) || !prepare(plan, launch->quiet, error))
        return false;
    if (!is_open(launch, PLACEHOLDER_WARNING_FILE))
        return true;
    if (!create_warning_file(launch))
        return false;
    *plan = plan_map_text(plan, fill, launch->chosen);
    return true;
}

int launch_plan(const struct plan *planned, const struct machine *machine, bool quiet)
{
    struct launch launch = {
        .plan = with_absolute_roots(planned), .open = plan_placeholders(planned), .quiet = quiet};
    const struct plan *plan = &launch.plan;
    if (!get_ready(&launch))
        return error_print(&launch.error);
    if (!plan->argv.count)
        return 0;
    bool local = plan->job.launcher == LAUNCHER_LOCAL, warned = false;
    if (!quiet && is_spokesman(plan))
        notice("%s%s", local ? text_format("%zu x ", plan->ranks.count) : "",
               shown_command(plan->argv, plan->secrets));
    int status;
    if (plan->ranks.count) {
        status = start_ranks(plan->ranks, &plan->watch, local, false, machine, &warned);
    } else if (plan->watch.requeue) {
        status = run_srun_until_warned(plan, &warned);
    } else {
        status = exec_words(plan->argv);
    }
    return warned ? requeue_job(plan->job.around->slurm_job) : status;
}
