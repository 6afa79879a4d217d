#include "trainrun/config/visibility.h"

#include "trainrun/base/bounds.h"
#include "trainrun/base/env.h"
#include "trainrun/base/number.h"
#include "trainrun/config/rank_list.h"

/* The streams that "3" gives every local rank, or that "0:1,1:2" gives this one. -1 where the text is
 * neither, or names a rank from `limit` up. */
static int streams_of(const char *text, int local_rank, int limit)
{
    int streams = 0;
    if (!text || number_parse_count(text, 0, BOTH_STREAMS, &streams))
        return streams;
    struct words entries = text_split(text, ",");
    for (size_t i = 0; i < entries.count; i++) {
        struct words parts = text_split(entries.items[i], ":");
        int rank, its_streams;
        if (parts.count != 2 || !number_parse_count(parts.items[0], 0, limit - 1, &rank) ||
            !number_parse_count(parts.items[1], 0, BOTH_STREAMS, &its_streams))
            return -1;
        if (rank == local_rank)
            streams = its_streams;
    }
    return streams;
}

static int only_logged(const struct config *config, int local_rank)
{
    return streams_of(config->redirects.value, local_rank, MAX_SLOTS) &
           ~streams_of(config->tee.value, local_rank, MAX_SLOTS);
}

static bool check_streams(struct config_text option, struct error *error)
{
    return streams_of(option.value, 0, MAX_SLOTS) >= 0 ||
           FAIL(error, "%s: '%s' is not 0, 1, 2 or 3, nor a list such as 0:1,1:2 for local ranks",
                option.origin.name, option.value);
}

/* torchrun takes these, so that one line can serve nodes of any size. */
static void warn_of_absent_ranks(const struct config *config, int ranks_per_node, struct notices *notices)
{
    struct config_text filter = config->local_ranks_filter;
    const char *flag = NULL;
    if (streams_of(config->redirects.value, 0, ranks_per_node) < 0)
        flag = config->redirects.origin.name;
    else if (streams_of(config->tee.value, 0, ranks_per_node) < 0)
        flag = config->tee.origin.name;
    else if (filter.value && *filter.value && !rank_list_is_below(filter.value, ranks_per_node))
        flag = filter.origin.name;
    if (flag)
        notice_add(notices, NOTICE_WARNING, "%s names a local rank that is not below %d", flag,
                   ranks_per_node);
}

bool visibility_needs_logs(const struct config *config)
{
    if (!config->redirects.value || streams_of(config->redirects.value, 0, MAX_SLOTS) < 0)
        return false;
    for (int rank = 0; rank < MAX_SLOTS; rank++)
        if (only_logged(config, rank))
            return true;
    return false;
}

bool visibility_settle(struct config *config, int world_size, int ranks_per_node, struct notices *notices,
                       struct error *error)
{
    struct config_text filter = config->local_ranks_filter;
    if (!check_streams(config->redirects, error) || !check_streams(config->tee, error))
        return false;
    if (filter.value && *filter.value && !rank_list_is_below(filter.value, MAX_SLOTS))
        return FAIL(error, "%s: '%s' is not a list of local ranks", filter.origin.name, filter.value);
    if (!rank_list_is_below(config->show_ranks.value, world_size))
        return FAIL(error, "--show-ranks: '%s' is not a list of ranks from 0 to %d", config->show_ranks.value,
                    world_size - 1) ||
               HELP(error, "write it as in 0,2-3");
    warn_of_absent_ranks(config, ranks_per_node, notices);
    for (int rank = 0; rank < ranks_per_node; rank++)
        if (streams_of(config->tee.value, rank, MAX_SLOTS) && !config->tag_output.value)
            config->tag_output = (struct config_switch){config->tee.origin, true};
    return true;
}

static const char *fill_in(const char *text, const char *name, const char *value)
{
    return text_replace(text_replace(text, text_format("${%s}", name), value), text_format("$%s", name),
                        value);
}

const char *visibility_tag(const struct config *config, const struct table *env, int rank, int local_rank)
{
    const char *form = config->tee.value ? env_nonempty(env, "TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE") : NULL;
    if (!config->tag_output.value)
        return "";
    if (!form)
        form = config->tee.value && config->role.value ? "[${role_name}${local_rank}]:" : "[${rank}] ";
    form =
        fill_in(fill_in(form, "rank", number_format_int(rank)), "local_rank", number_format_int(local_rank));
    return fill_in(form, "role_name", config->role.value ? config->role.value : "default");
}

int visibility_hidden(const struct config *config, int rank, int local_rank)
{
    if (!rank_list_admits(config->show_ranks.value, rank) ||
        !rank_list_admits(config->local_ranks_filter.value, local_rank))
        return BOTH_STREAMS;
    return only_logged(config, local_rank);
}
