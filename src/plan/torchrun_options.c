/* torchrun's flags: passed on to the real one, or for its output options, restated for our supervisor. */
#include "planner.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/number.h"

#define TORCHRUN_PREFIX "torchrun_"

static const char *const shared_with_torchrun[] = {"log_dir", "max_restarts",       "redirects",
                                                   "tee",     "local_ranks_filter", NULL};

const char *torchrun_flag(const struct planner *planner, bool rendezvous_only)
{
    const struct parsed *options = &planner->request->options;
    for (size_t i = 0; i < options->count; i++)
        if (text_starts_with(options->items[i].option->name,
                             rendezvous_only ? TORCHRUN_PREFIX "rdzv" : TORCHRUN_PREFIX))
            return options->items[i].flag;
    return NULL;
}

bool add_torchrun_flags(struct planner *planner)
{
    const struct parsed *options = &planner->request->options;
    for (size_t i = 0; i < options->count; i++) {
        const struct occurrence *given = &options->items[i];
        const char *name = given->option->name;
        bool own = text_starts_with(name, TORCHRUN_PREFIX);
        if (!own && text_index(name, supervision_options) < 0)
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

bool read_torchrun_output(struct planner *planner, struct watch *watch)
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
