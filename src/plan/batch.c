#include "batch.h"

#include <inttypes.h>

#include "settings.h"
#include "trainrun/base/bounds.h"

/* Any of the four may be unset, until the arithmetic has filled it in. */
struct batch {
    struct setting size, global, max_size, accumulation;
    int64_t replicas;
    bool can_accumulate; /* the recipe takes grad_accum */
};

static const struct setting unset;

static bool is_set(struct setting setting)
{
    return setting.strength != UNSET;
}

static bool is_stronger(struct setting a, struct setting b)
{
    return a.strength > b.strength;
}

/* An unset factor changes nothing. */
static int64_t number(struct setting setting)
{
    return is_set(setting) ? setting.value.integer : 1;
}

/* A result is as strong as the stronger of the two that it came from. */
static struct setting derived(int64_t value, struct setting a, struct setting b, const char *origin)
{
    return (struct setting){value_int(value), is_stronger(a, b) ? a.strength : b.strength, origin,
                            .derived = true};
}

static bool count_replicas(struct planner *planner, struct batch *batch)
{
    struct setting world, parallel;
    if (!setting_final(planner, "world_size", &world) || !setting_final(planner, "model_parallel", &parallel))
        return false;
    if (number(world) % number(parallel) != 0)
        return FAIL(planner->error,
                    "%" PRId64 " devices cannot be shared into model copies of %" PRId64 " (%s)",
                    number(world), number(parallel), parallel.origin);
    batch->replicas = number(world) / number(parallel);
    return true;
}

/* A batch size from a weaker source than the global batch stays only if accumulation is free to close the
 * gap. */
static bool size_gives_way(const struct batch *batch)
{
    if (!is_set(batch->size) || !is_stronger(batch->global, batch->size))
        return false;
    return batch->size.strength == BY_DEFAULT || !batch->can_accumulate ||
           is_stronger(batch->accumulation, batch->size) || is_stronger(batch->max_size, batch->size);
}

/* Sources differ in strength, so more may be set than can all hold. The weaker give way to what was asked
 * for; a contradiction between equals is left for the arithmetic to refuse. */
static void drop_overruled(struct batch *batch)
{
    if (size_gives_way(batch))
        batch->size = unset;
    else if (batch->global.strength == BY_DEFAULT && is_stronger(batch->size, batch->global))
        batch->global = unset;
    if (is_stronger(batch->size, batch->max_size))
        batch->max_size = unset;
    /* With the global batch known, a size or a maximum decides the accumulation. */
    bool size_decides =
        is_stronger(batch->size, batch->accumulation) || is_stronger(batch->max_size, batch->accumulation);
    if (is_set(batch->global) && size_decides)
        batch->accumulation = unset;
}

static bool multiply_out(struct planner *planner, const struct batch *batch, struct setting *global)
{
    int64_t size = number(batch->size), steps = number(batch->accumulation);
    const char *arithmetic =
        text_format("%" PRId64 " per device x %" PRId64 " replicas x %" PRId64 " accumulation", size,
                    batch->replicas, steps);
    if ((double)size * (double)batch->replicas * (double)steps > (double)MAX_BATCH)
        return FAIL(planner->error, "a global batch of %s is past the limit of %" PRId64, arithmetic,
                    MAX_BATCH);
    *global = derived(size * batch->replicas * steps, batch->size, batch->accumulation, arithmetic);
    return true;
}

/* global / (replicas x factor), which must come out whole. `factor` may be unset; `unit` says what it counts.
 */
static bool divide_global(struct planner *planner, const struct batch *batch, struct setting factor,
                          const char *unit, struct setting *quotient)
{
    int64_t global = number(batch->global), divisor = batch->replicas * number(factor);
    const char *parts = text_format("%" PRId64 " replicas", batch->replicas);
    if (is_set(factor))
        parts = text_format("%s x %" PRId64 " %s", parts, number(factor), unit);
    if (global % divisor == 0) {
        *quotient = derived(global / divisor, batch->global, factor,
                            text_format("%" PRId64 " / (%s)", global, parts));
        return true;
    }
    int64_t nearest = global < divisor ? divisor : global / divisor * divisor;
    FAIL(planner->error, "a global batch of %" PRId64 " (%s) cannot be split into %s", global,
         batch->global.origin, parts);
    return HELP(planner->error, "the nearest that work are %" PRId64 " and %" PRId64, nearest,
                nearest + divisor);
}

/* Divisors come in pairs, one on each side of the square root, so the search ends there. */
static int64_t largest_divisor(int64_t product, int64_t most)
{
    int64_t best = 1;
    for (int64_t low = 1; low * low <= product && low <= most; low++) {
        if (product % low != 0)
            continue;
        if (product / low <= most)
            return product / low;
        best = low;
    }
    return best;
}

static bool choose_size_within_maximum(struct planner *planner, struct batch *batch)
{
    struct setting share;
    if (!divide_global(planner, batch, unset, NULL, &share))
        return false;
    const char *origin = text_format("the largest even split of %" PRId64 " within %" PRId64, number(share),
                                     number(batch->max_size));
    batch->size = derived(largest_divisor(number(share), number(batch->max_size)), batch->global,
                          batch->max_size, origin);
    return true;
}

/* The global batch is known, and at most one of its two factors. */
static bool split_global(struct planner *planner, struct batch *batch)
{
    bool only_maximum = !is_set(batch->size) && !is_set(batch->accumulation) && is_set(batch->max_size);
    if (only_maximum && !choose_size_within_maximum(planner, batch))
        return false;
    if (is_set(batch->size))
        return divide_global(planner, batch, batch->size, "per device", &batch->accumulation);
    return divide_global(planner, batch, batch->accumulation, "accumulation", &batch->size);
}

static bool check_product(struct planner *planner, const struct batch *batch)
{
    struct setting product;
    if (!multiply_out(planner, batch, &product))
        return false;
    if (number(product) == number(batch->global))
        return true;
    FAIL(planner->error, "the global batch is %" PRId64 " (%s), but %s is %" PRId64, number(batch->global),
         batch->global.origin, product.origin, number(product));
    return HELP(planner->error, "give two of the global batch, the batch size and the accumulation");
}

/* The size or the global batch is known. */
static bool fill_in(struct planner *planner, struct batch *batch)
{
    if (is_set(batch->global) && is_set(batch->size) && is_set(batch->accumulation))
        return check_product(planner, batch);
    if (is_set(batch->global))
        return split_global(planner, batch);
    if (!multiply_out(planner, batch, &batch->global))
        return false;
    bool capped = is_stronger(batch->max_size, batch->size) && number(batch->size) > number(batch->max_size);
    if (!capped)
        return true;
    /* A maximum below the recipe's batch size keeps the global batch that the recipe's stands for. */
    batch->size = batch->accumulation = unset;
    return split_global(planner, batch);
}

static bool check_result(struct planner *planner, const struct batch *batch)
{
    struct error *error = planner->error;
    const struct world *world = &planner->placement->world;
    struct value checked;
    if (is_set(batch->max_size) && number(batch->size) > number(batch->max_size))
        return FAIL(error, "the batch size of %" PRId64 " (%s) is above the maximum of %" PRId64,
                    number(batch->size), batch->size.origin, number(batch->max_size));
    if (number(batch->accumulation) > 1 && !batch->can_accumulate) {
        FAIL(error,
             "a global batch of %" PRId64 " needs an accumulation of %" PRId64
             ", which the recipe '%s' does not take",
             number(batch->global), number(batch->accumulation), planner->recipe->name);
        return HELP(error, "use more devices, a larger batch per device or a smaller global batch");
    }
    if (world_size_is_open(world) && batch->size.derived) {
        if (world->node_range)
            FAIL(error, "a global batch cannot be kept while the number of nodes varies (%s)",
                 world->node_range);
        else
            FAIL(error, "a global batch cannot be split among %s devices, which only torchrun counts",
                 world->device_kind);
        return HELP(error, "give --batch-size");
    }
    /* The recipe's limits hold for a size that was worked out, too. */
    return option_convert(&recipe_option_named(planner->recipe, "batch_size")->spec, "the batch size",
                          value_to_text(batch->size.value), &checked, error);
}

static bool read_batch(struct planner *planner, struct batch *batch)
{
    const struct revision *revision = &planner->request->revision;
    batch->can_accumulate = recipe_takes(planner->recipe, "grad_accum");
    if (revision->global_batch) {
        batch->size = batch->accumulation = unset;
        batch->global =
            (struct setting){value_int(revision->global_batch), BY_OPTION, .origin = "the first attempt"};
        batch->max_size =
            (struct setting){value_int(revision->largest_batch), BY_OPTION, .origin = "what fits"};
        return true;
    }
    return setting_base(planner, "batch_size", &batch->size) &&
           setting_base(planner, "global_batch_size", &batch->global) &&
           setting_base(planner, "max_batch_size", &batch->max_size) &&
           setting_base(planner, "grad_accum", &batch->accumulation);
}

/* A recipe may hand on what the user typed, and not what the arithmetic made of it. */
static bool goes_round_arithmetic(struct planner *planner, const char *name)
{
    const struct recipe *recipe = planner->recipe;
    if (options_last(&planner->request->typed, name) && recipe_uses_fact(recipe, "args"))
        return true;
    return recipe_option_named(recipe, name)->from && !table_get(&recipe->mentions, name);
}

const char *batch_why_fixed(struct planner *planner)
{
    const struct recipe *recipe = planner->recipe;
    if (plan_value(planner->plan, "global_batch_size").kind != VALUE_INT)
        return "trainrun was not told the batch size";
    if (!recipe_takes(recipe, "grad_accum"))
        return text_format("the recipe '%s' takes no accumulation", recipe->name);
    if (goes_round_arithmetic(planner, "batch_size") || goes_round_arithmetic(planner, "grad_accum"))
        return text_format("the recipe '%s' passes the batch on as it was typed", recipe->name);
    return NULL;
}

bool batch_settle(struct planner *planner)
{
    struct batch batch;
    if (!read_batch(planner, &batch) || !count_replicas(planner, &batch))
        return false;
    bool has_size = is_set(batch.size) || is_set(batch.global);
    if (has_size) {
        drop_overruled(&batch);
        if (!fill_in(planner, &batch) || !check_result(planner, &batch))
            return false;
    } else if (batch.max_size.strength > BY_DEFAULT) {
        FAIL(planner->error, "a maximum batch size needs a global batch to split");
        return HELP(planner->error, "add --global-batch-size");
    }
    if (!is_set(batch.accumulation) && (has_size || batch.can_accumulate))
        batch.accumulation = (struct setting){value_int(1), BY_DEFAULT, .origin = "the default"};
    /* While the number of nodes varies, so does the global batch. */
    if (world_size_is_open(&planner->placement->world))
        batch.global = unset;
    setting_store(planner, "batch_size", batch.size);
    setting_store(planner, "global_batch_size", batch.global);
    setting_store(planner, "max_batch_size", batch.max_size);
    setting_store(planner, "grad_accum", batch.accumulation);
    return true;
}
