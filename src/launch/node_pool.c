#include "node_pool.h"

#include "trainrun/launch/job_query.h"

static struct table set_of(struct words names)
{
    struct table set = {0};
    for (size_t i = 0; i < names.count; i++)
        table_set(&set, names.items[i], "");
    return set;
}

static struct words those(struct words names, const struct table *set, bool are_in)
{
    struct words kept = {0};
    for (size_t i = 0; i < names.count; i++)
        if ((table_get(set, names.items[i]) != NULL) == are_in)
            words_add(&kept, names.items[i]);
    return kept;
}

const char *node_pool_list(struct words nodes)
{
    enum { LISTED_NODES = 8 };
    struct words listed = {nodes.items, nodes.count < LISTED_NODES ? nodes.count : LISTED_NODES};
    return text_format("%s%s", words_join(listed, ", "),
                       nodes.count > listed.count ? text_format(" and %zu more", nodes.count - listed.count)
                                                  : "");
}

/* Returns those of `in_use` that the job no longer holds. */
static struct words drop_lost(struct node_pool *pool, const struct plan *plan, struct words in_use,
                              struct buffer *news)
{
    struct job_state state;
    if (!job_query(&plan->placement.surroundings, &state)) {
        buffer_format(news, "trainrun: warning: %s does not say which nodes the job still has\n",
                      plan->placement.surroundings.scheduler->title);
        return (struct words){0};
    }
    struct table held = set_of(state.nodes);
    pool->usable = those(pool->usable, &held, true);
    return those(in_use, &held, false);
}

struct words node_pool_lost(const struct plan *plan)
{
    struct job_state state;
    if (plan->placement.engine->reach != REACH_SCHEDULER || !job_query(&plan->placement.surroundings, &state))
        return (struct words){0};
    struct table held = set_of(state.nodes);
    return those(hosts_names(plan->placement.world.hosts), &held, false);
}

/* It goes to the back, and is used again only if the job would otherwise shrink. */
static bool swap_out(struct node_pool *pool, const char *node, size_t in_use)
{
    struct words spares = {pool->usable.items + in_use, pool->usable.count - in_use};
    if (!those(spares, &pool->swapped_out, false).count)
        return false;
    table_set(&pool->swapped_out, node, "");
    struct words order = those(pool->usable, &pool->swapped_out, false);
    words_extend(&order, those(pool->usable, &pool->swapped_out, true));
    pool->usable = order;
    return true;
}

enum pool_change node_pool_review(struct node_pool *pool, const struct plan *plan, struct setback setback,
                                  struct buffer *news)
{
    struct words in_use = hosts_names(plan->placement.world.hosts);
    if (!pool->usable.count)
        pool->usable = hosts_names(plan->placement.surroundings.hosts);
    struct words lost = drop_lost(pool, plan, in_use, news);
    /* A batch that is too large is no fault of the node's. */
    bool has_fault =
        setback.node >= 0 && (size_t)setback.node < in_use.count && !setback.shrinks_batch && !lost.count;
    const char *at_fault = has_fault ? in_use.items[setback.node] : NULL;
    bool failed_again = at_fault && text_equal(at_fault, pool->last_at_fault);
    pool->last_at_fault = at_fault;
    if (lost.count) {
        buffer_format(news, "trainrun: the job has lost %s\n", node_pool_list(lost));
        return POOL_LOST_NODE;
    }
    if (!failed_again || !setback.has_restart || !swap_out(pool, at_fault, in_use.count))
        return POOL_SAME;
    buffer_format(news, "trainrun: %s failed first twice running, so a spare takes its place\n", at_fault);
    return POOL_SWAPPED_NODE;
}
