/* The supervision options. */
#include "planner.h"

#include "trainrun/base/placeholder.h"

const char *const supervision_options[] = {"log_dir",   "tag_output",   "show_ranks",         "stdin_rank",
                                           "grace",     "max_restarts", "hang_timeout",       "requeue",
                                           "redirects", "tee",          "local_ranks_filter", NULL};

const char *supervision_flag(const struct planner *planner)
{
    for (const char *const *name = supervision_options; *name; name++)
        if (planner_flag(planner, *name))
            return planner_flag(planner, *name);
    return NULL;
}

static struct value option_value(const struct planner *planner, const char *name, struct value fallback)
{
    const struct occurrence *given = options_last(&planner->request->options, name);
    return given ? given->value : fallback;
}

static bool check_watch(struct planner *planner, const struct watch *watch)
{
    const struct job *job = planner->job;
    if (watch->stdin_rank >= job->world_size)
        return FAIL(planner->error, "--stdin-rank is %d, but the ranks are 0 to %d", watch->stdin_rank,
                    job->world_size - 1);
    if (watch->show_ranks && !rank_list_valid(watch->show_ranks, job->world_size))
        return FAIL(planner->error, "--show-ranks: '%s' is not a list of ranks from 0 to %d",
                    watch->show_ranks, job->world_size - 1) ||
               HELP(planner->error, "write it as in 0,2-3");
    if (watch->requeue && !(planner->around.standing == STANDING_ALLOCATION && planner->around.batch_script))
        return FAIL(planner->error, "--requeue works only as the command of a Slurm batch script") ||
               HELP(planner->error, "add --sbatch to print such a script");
    if (watch->max_restarts && job->nodes > 1)
        planner_note(
            planner,
            "warning: each node restarts its own ranks, so a restart needs every node's ranks to fail");
    return true;
}

bool plan_watch(struct planner *planner)
{
    struct plan *plan = planner->plan;
    enum launcher launcher = planner->job->launcher;
    const char *flag = supervision_flag(planner);
    planner->stage.supervises = launcher == LAUNCHER_LOCAL || launcher == LAUNCHER_SRUN;
    plan->log_root = planner_option(planner, "log_dir");
    plan->record_root =
        planner_option(planner, "record") ? planner_option(planner, "record") : plan->log_root;
    if (text_equal(plan->log_root, "") || text_equal(plan->record_root, ""))
        return FAIL(planner->error, "%s needs a folder, not empty text",
                    text_equal(plan->log_root, "") ? "--log-dir" : "--record");
    plan->watch = (struct watch){.grace = DEFAULT_GRACE};
    if (launcher == LAUNCHER_TORCHRUN) {
        plan->log_root = NULL;
        return add_torchrun_flags(planner);
    }
    if (flag && !planner->stage.supervises)
        return FAIL(planner->error, "%s needs trainrun to be the ranks' parent, but the launcher is '%s'",
                    flag, launcher_names[launcher]) ||
               HELP(planner->error, planner->job->needs_mpi || launcher > LAUNCHER_LOCAL
                                        ? "leave it out; --launcher-arg reaches the engine's own options, "
                                          "and --record works everywhere"
                                        : "use --launcher local");
    plan->watch = (struct watch){
        .grace = value_real(option_value(planner, "grace", value_float(DEFAULT_GRACE))),
        .hang_timeout = value_real(option_value(planner, "hang_timeout", value_float(0))),
        .max_restarts = (int)option_value(planner, "max_restarts", value_int(0)).integer,
        .stdin_rank = (int)option_value(planner, "stdin_rank", value_int(0)).integer,
        .tag_output = planner_option(planner, "tag_output"),
        .requeue = planner_option(planner, "requeue"),
        .show_ranks = planner_option(planner, "show_ranks"),
        .log_dir = plan->log_root ? placeholder_marker(PLACEHOLDER_LOG_FOLDER) : NULL,
        .record_dir = plan->record_root && planner->stage.supervises
                          ? placeholder_marker(PLACEHOLDER_RECORD_FOLDER)
                          : NULL,
    };
    if (plan->watch.requeue && launcher == LAUNCHER_SRUN)
        plan->watch.warning_file = placeholder_marker(PLACEHOLDER_WARNING_FILE);
    return read_torchrun_output(planner, &plan->watch) && check_watch(planner, &plan->watch);
}
