/* A real run: check, choose what was left open, record, prepare, start. */
#include "trainrun/launch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "own_share.h"
#include "preflight.h"
#include "prepare.h"
#include "record.h"
#include "requeue.h"
#include "trainrun/base/arena.h"
#include "trainrun/base/number.h"
#include "trainrun/base/path.h"
#include "trainrun/base/placeholder.h"
#include "trainrun/base/quote.h"
#include "trainrun/job/run_folder.h"
#include "trainrun/machine/network.h"
#include "trainrun/process/signals.h"
#include "trainrun/process/spawn.h"

struct launch {
    struct plan plan;
    unsigned open; /* plan_placeholders */
    const char *chosen[PLACEHOLDER_COUNT];
    int port_hold; /* from network_free_port, or -1 */
    bool warned;   /* the scheduler's warning has ended the steps or the ranks */
    struct error error;
};

static bool is_open(const struct launch *launch, enum placeholder which)
{
    return launch->open >> which & 1;
}

static const char *fill(const char *text, const void *chosen)
{
    return placeholder_fill(text, chosen);
}

static void fill_in_chosen(struct launch *launch)
{
    if (launch->open)
        plan_rewrite(&launch->plan, fill, launch->chosen);
}

static bool choose_numbers(struct launch *launch)
{
    if (is_open(launch, PLACEHOLDER_SEED))
        launch->chosen[PLACEHOLDER_SEED] =
            number_format_int((int64_t)(placeholder_entropy() >> 32 & PLAN_MAX_SEED));
    if (is_open(launch, PLACEHOLDER_FREE_PORT)) {
        int port = network_free_port(launch->plan.placement.world.hosts.count, &launch->port_hold);
        if (!port) {
            FAIL_WITH(&launch->error, STATUS_INTERNAL, "cannot find a free port: %s", strerror(errno));
            return HELP(&launch->error, "name one with --master-port");
        }
        launch->chosen[PLACEHOLDER_FREE_PORT] = number_format_int(port);
    }
    fill_in_chosen(launch);
    return true;
}

static bool enter(struct launch *launch)
{
    return prepare_enter(&launch->plan, &launch->error) && preflight(&launch->plan, &launch->error);
}

static bool set_aside(struct launch *launch)
{
    return prepare_set_aside(&launch->plan, &launch->error);
}

/* Of ranks that each run trainrun, only the first prints the launch line and records. */
static bool is_later_rank(const struct plan *plan)
{
    return plan->placement.is_rank && plan->ranks.count && plan->ranks.items[0].rank != 0;
}

static bool record(struct launch *launch)
{
    const struct plan *plan = &launch->plan;
    const char *seed = launch->chosen[PLACEHOLDER_SEED];
    if (!plan->record_root || is_later_rank(plan))
        return true;
    bool logs_apart = plan->log_root && !text_equal(plan->log_root, plan->record_root);
    const char *folder = run_folder_claim(plan->record_root, &launch->error);
    const char *logs = folder && logs_apart ? run_folder_claim(plan->log_root, &launch->error) : folder;
    if (!logs)
        return false;
    launch->chosen[PLACEHOLDER_RECORD_FOLDER] = folder;
    launch->chosen[PLACEHOLDER_LOG_FOLDER] = logs;
    fill_in_chosen(launch);
    /* The logs' folder gets a copy, which also marks it as taken. */
    bool written = record_write(plan, folder, seed, &launch->error) &&
                   (!logs_apart || record_write(plan, logs, seed, &launch->error));
    run_folder_release(folder);
    run_folder_release(logs);
    if (written && !plan->work.config.quiet.value)
        notice("to repeat this run: trainrun %s", quote_word(path_join(folder, "experiment.yaml")));
    return written;
}

static bool act(struct launch *launch)
{
    if (!prepare_actions(&launch->plan, &launch->warned, &launch->error))
        return false;
    /* Ranks that started now would have no time to train. */
    if (launch->plan.work.config.requeue.value && launch->plan.argv.count && signal_take(SIGUSR1))
        launch->warned = true;
    return true;
}

/* Last, so that no failure before the start leaves it behind. */
static bool choose_warning_file(struct launch *launch)
{
    if (!is_open(launch, PLACEHOLDER_WARNING_FILE) || launch->warned)
        return true;
    launch->chosen[PLACEHOLDER_WARNING_FILE] = requeue_create_warning_file(&launch->error);
    fill_in_chosen(launch);
    return launch->chosen[PLACEHOLDER_WARNING_FILE];
}

static void print_launch_line(const struct plan *plan)
{
    bool several = plan->ranks.count && plan->work.supervises;
    if (!plan->work.config.quiet.value && !is_later_rank(plan))
        notice("%s%s", several ? text_format("%zu x ", plan->ranks.count) : "",
               prepare_show_command(plan->argv, plan->secrets));
}

static int start(const struct plan *plan, const struct machine *machine, bool *warned)
{
    if (plan->ranks.count)
        return own_share_start(&plan->work, plan->ranks, NULL, machine, warned);
    if (plan->work.config.requeue.value)
        return requeue_run_engine(plan, warned);
    return spawn_exec(plan->argv);
}

int launch_plan(const struct plan *plan, const struct machine *machine)
{
    static bool (*const steps[])(struct launch * launch) = {choose_numbers, enter, set_aside,
                                                            record,         act,   choose_warning_file};
    struct launch launch = {.plan = *plan, .open = plan_placeholders(plan), .port_hold = -1};
    if (plan->work.config.requeue.value)
        signal_hold(SIGUSR1);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (!steps[i](&launch))
            return error_print(&launch.error);
    int status = 0;
    if (plan->argv.count && !launch.warned) {
        print_launch_line(&launch.plan);
        /* Where we do not stay, the program that we become holds the port. */
        if (launch.port_hold >= 0 && !plan->work.supervises)
            fcntl(launch.port_hold, F_SETFD, 0);
        status = start(&launch.plan, machine, &launch.warned);
    }
    return launch.warned ? requeue_job(&plan->placement.surroundings) : status;
}
