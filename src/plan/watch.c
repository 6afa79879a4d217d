/* The supervision options, and torchrun's own flags. */
#include "planner.h"

#include <string.h>

#include "trainrun/arena.h"
#include "trainrun/deferred.h"
#include "trainrun/number.h"

static const char *const supervision[] = {"log_dir",   "tag_output",   "show_ranks",         "stdin_rank",
                                          "grace",     "max_restarts", "hang_timeout",       "requeue",
                                          "redirects", "tee",          "local_ranks_filter", NULL};
static const char *const shared_with_torchrun[] = {"log_dir", "max_restarts",       "redirects",
                                                   "tee",     "local_ranks_filter", NULL};

#define TORCHRUN_PREFIX "torchrun_"

const char *supervision_flag(const struct planner *planner)
{
    for (const char *const *name = supervision; *name; name++)
        if (planner_flag(planner, *name))
            return planner_flag(planner, *name);
    return NULL;
}

const char *torchrun_flag(const struct planner *planner, bool rendezvous_only)
{
    const struct parsed *options = &planner->request->options;
    for (size_t i = 0; i < options->count; i++)
        if (text_starts_with(options->items[i].option->name,
                             rendezvous_only ? TORCHRUN_PREFIX "rdzv" : TORCHRUN_PREFIX))
            return options->items[i].flag;
    return NULL;
}

static bool add_torchrun_flags(struct planner *planner)
{
    const struct parsed *options = &planner->request->options;
    for (size_t i = 0; i < options->count; i++) {
        const struct occurrence *given = &options->items[i];
        const char *name = given->option->name;
        bool own = text_starts_with(name, TORCHRUN_PREFIX);
        if (!own && text_index(name, supervision) < 0)
            continue;
        if (!own && text_index(name, shared_with_torchrun) < 0)
            return FAIL(planner->error,
                        "%s needs trainrun to be the ranks' parent, but the launcher is 'torchrun'",
                        given->flag);
        name += own ? strlen(TORCHRUN_PREFIX) : 0;
        words_add(&planner->job->extra, given->option->type == OPTION_SWITCH
                                            ? text_format("--%s", name)
                                            : text_format("--%s=%s", name, value_to_text(given->value)));
    }
    return true;
}

/* torchrun's streams: 0 to 3 for all local ranks, or as in "0:1,1:2". */
static bool read_streams(struct planner *planner, const char *name, int *streams)
{
    const char *text = planner_option(planner, name);
    int gpus = planner->job->gpus, rank = 0, bits = 0;
    struct words entries = text ? text_split(text, ",") : (struct words){0};
    for (size_t i = 0; i < entries.count; i++) {
        struct words parts = text_split(entries.items[i], ":");
        bool for_all = parts.count == 1 && entries.count == 1;
        if (!(for_all || (parts.count == 2 && number_parse_count(parts.items[0], 0, gpus - 1, &rank))) ||
            !number_parse_count(parts.items[parts.count - 1], 0, 3, &bits))
            return FAIL(planner->error,
                        "%s: '%s' is not 0, 1, 2 or 3, nor a list such as 0:1,1:2 for local ranks below %d",
                        planner_flag(planner, name), text, gpus);
        for (int r = for_all ? 0 : rank; r < (for_all ? gpus : rank + 1); r++)
            streams[r] = bits;
    }
    return true;
}

static bool read_torchrun_output(struct planner *planner, struct watch *watch)
{
    const char *filter = planner_option(planner, "local_ranks_filter");
    if (!filter && !planner_option(planner, "redirects") && !planner_option(planner, "tee"))
        return true;
    int gpus = planner->job->gpus;
    int *redirects = arena_alloc((size_t)gpus, sizeof *redirects),
        *tees = arena_alloc((size_t)gpus, sizeof *tees);
    if (!read_streams(planner, "redirects", redirects) || !read_streams(planner, "tee", tees))
        return false;
    if (filter && *filter && !rank_list_valid(filter, gpus))
        return FAIL(planner->error, "%s: '%s' is not a list of local ranks below %d",
                    planner_flag(planner, "local_ranks_filter"), filter, gpus);
    char *hidden = arena_alloc((size_t)gpus + 1, 1);
    for (int rank = 0; rank < gpus; rank++) {
        int bits = redirects[rank] & ~tees[rank];
        if (bits && !planner->plan->log_root)
            return FAIL(planner->error, "%s sends output to files, but no folder is named for them",
                        planner_flag(planner, "redirects")) ||
                   HELP(planner->error, "add --log-dir DIR");
        hidden[rank] =
            (char)('0' + (filter && *filter && !rank_list_contains(filter, rank) ? HIDE_STDOUT | HIDE_STDERR
                                                                                 : bits));
        watch->tag_output |= tees[rank] != 0;
    }
    watch->hidden = hidden;
    return true;
}

static struct value option_value(const struct planner *planner, const char *name, struct value fallback)
{
    const struct occurrence *given = parsed_last(&planner->request->options, name);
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
        .log_dir = plan->log_root ? deferred_marker(DEFERRED_LOG_FOLDER) : NULL,
        .record_dir =
            plan->record_root && planner->stage.supervises ? deferred_marker(DEFERRED_RECORD_FOLDER) : NULL,
    };
    if (plan->watch.requeue && launcher == LAUNCHER_SRUN)
        plan->watch.warning_file = deferred_marker(DEFERRED_WARNING_FILE);
    return read_torchrun_output(planner, &plan->watch) && check_watch(planner, &plan->watch);
}
