/* global batch = batch size x replicas x accumulation, exactly; and the rate that follows from it. */
#include "planner.h"

#include <inttypes.h>
#include <math.h>

#define MAX_GLOBAL_BATCH INT64_C(1000000000000)

struct batch {
    struct setting size, global, most, accumulation;
    int64_t replicas;
    bool accumulates; /* the recipe takes grad_accum */
};

static int64_t number(struct setting setting)
{
    return setting.strength ? setting.value.integer : 1;
}

static struct setting derived(int64_t value, struct setting a, struct setting b, const char *origin)
{
    return (struct setting){value_int(value), a.strength > b.strength ? a.strength : b.strength, origin,
                            true};
}

static bool count_replicas(struct planner *planner, struct batch *batch)
{
    struct setting world, parallel;
    if (!setting_final(planner, "world_size", &world) || !setting_final(planner, "model_parallel", &parallel))
        return false;
    batch->replicas = number(world) / number(parallel);
    return number(world) % number(parallel) == 0 ||
           FAIL(planner->error, "%" PRId64 " devices cannot be shared into model copies of %" PRId64 " (%s)",
                number(world), number(parallel), parallel.origin);
}

static bool multiply_out(struct planner *planner, const struct batch *batch, struct setting *global)
{
    int64_t size = number(batch->size), steps = number(batch->accumulation);
    const char *arithmetic =
        text_format("%" PRId64 " per device x %" PRId64 " replicas x %" PRId64 " accumulation", size,
                    batch->replicas, steps);
    if ((double)size * (double)batch->replicas * (double)steps > (double)MAX_GLOBAL_BATCH)
        return FAIL(planner->error, "a global batch of %s is past the limit of %" PRId64, arithmetic,
                    MAX_GLOBAL_BATCH);
    *global = derived(size * batch->replicas * steps, batch->size, batch->accumulation, arithmetic);
    return true;
}

/* Three values may be known where two are enough. A weaker one gives way to what was asked for. */
static void drop_overruled(struct batch *batch)
{
    enum strength size = batch->size.strength, global = batch->global.strength, most = batch->most.strength,
                  steps = batch->accumulation.strength;
    if (size && size < global && (size == BY_DEFAULT || !batch->accumulates || steps > size || most > size))
        batch->size = (struct setting){0};
    else if (global == BY_DEFAULT && size > global)
        batch->global = (struct setting){0};
    if (batch->size.strength > most)
        batch->most = (struct setting){0};
    if (batch->global.strength && (batch->size.strength > steps || batch->most.strength > steps))
        batch->accumulation = (struct setting){0};
}

static bool refuse_split(struct planner *planner, const struct batch *batch, int64_t unit, const char *into)
{
    int64_t below = number(batch->global) / unit * unit;
    FAIL(planner->error, "a global batch of %" PRId64 " (%s) cannot be split into %s", number(batch->global),
         batch->global.origin, into);
    return HELP(planner->error, "the nearest that work are %" PRId64 " and %" PRId64, below ? below : unit,
                (below ? below : unit) + unit);
}

static int64_t largest_divisor(int64_t share, int64_t most)
{
    int64_t best = 1;
    for (int64_t low = 1; low * low <= share && low <= most; low++) {
        if (share % low)
            continue;
        if (share / low <= most)
            return share / low;
        best = low;
    }
    return best;
}

static bool split_global(struct planner *planner, struct batch *batch)
{
    struct setting *known = batch->size.strength ? &batch->size : &batch->accumulation;
    int64_t global = number(batch->global), unit = batch->replicas * number(*known);
    const char *parts = text_format("%" PRId64 " replicas", batch->replicas);
    if (known->strength)
        parts = text_format("%s x %" PRId64 " %s", parts, number(*known),
                            known == &batch->size ? "per device" : "accumulation");
    if (global % unit)
        return refuse_split(planner, batch, unit, parts);
    if (!known->strength && batch->most.strength) {
        const char *origin = text_format("the largest even split of %" PRId64 " within %" PRId64,
                                         global / unit, number(batch->most));
        batch->size =
            derived(largest_divisor(global / unit, number(batch->most)), batch->global, batch->most, origin);
        known = &batch->size;
        unit *= number(*known);
        parts = text_format("%s x %" PRId64 " per device", parts, number(*known));
    }
    *(known == &batch->size ? &batch->accumulation : &batch->size) =
        derived(global / unit, batch->global, *known, text_format("%" PRId64 " / (%s)", global, parts));
    return true;
}

static bool complete(struct planner *planner, struct batch *batch)
{
    struct setting product;
    if (!batch->global.strength) {
        if (!multiply_out(planner, batch, &batch->global))
            return false;
        /* A cap on a default batch keeps the global batch that the default stands for. */
        if (batch->most.strength <= batch->size.strength || number(batch->size) <= number(batch->most))
            return true;
        batch->size = batch->accumulation = (struct setting){0};
    }
    if (!batch->size.strength || !batch->accumulation.strength)
        return split_global(planner, batch);
    if (!multiply_out(planner, batch, &product))
        return false;
    if (number(product) == number(batch->global))
        return true;
    FAIL(planner->error, "the global batch is %" PRId64 " (%s), but %s is %" PRId64, number(batch->global),
         batch->global.origin, product.origin, number(product));
    return HELP(planner->error, "give two of the global batch, the batch size and the accumulation");
}

static bool check_result(struct planner *planner, const struct batch *batch)
{
    struct error *error = planner->error;
    struct value checked;
    if (batch->most.strength && number(batch->size) > number(batch->most))
        return FAIL(error, "the batch size of %" PRId64 " (%s) is above the maximum of %" PRId64,
                    number(batch->size), batch->size.origin, number(batch->most));
    if (number(batch->accumulation) > 1 && !batch->accumulates)
        return FAIL(error,
                    "a global batch of %" PRId64 " needs an accumulation of %" PRId64
                    ", which the recipe '%s' does not take",
                    number(batch->global), number(batch->accumulation), planner->recipe->name) ||
               HELP(error, "use more devices, a larger batch per device or a smaller global batch");
    if (planner->job->elastic_nodes && batch->size.derived)
        return FAIL(error, "a global batch cannot be kept while the number of nodes varies (%s)",
                    planner->job->elastic_nodes) ||
               HELP(error, "give --batch-size");
    return option_convert(&planner_recipe_option(planner, "batch_size")->spec, "the batch size",
                          value_to_text(batch->size.value), &checked, error);
}

bool resolve_batch(struct planner *planner)
{
    struct batch batch = {.accumulates = recipe_takes(planner->recipe, "grad_accum")};
    if (!setting_base(planner, "batch_size", &batch.size) ||
        !setting_base(planner, "global_batch_size", &batch.global) ||
        !setting_base(planner, "max_batch_size", &batch.most) ||
        !setting_base(planner, "grad_accum", &batch.accumulation) || !count_replicas(planner, &batch))
        return false;
    bool sized = batch.size.strength || batch.global.strength;
    if (!sized && batch.most.strength > BY_DEFAULT)
        return FAIL(planner->error, "a maximum batch size needs a global batch to split") ||
               HELP(planner->error, "add --global-batch-size");
    if (sized) {
        drop_overruled(&batch);
        if (!complete(planner, &batch) || !check_result(planner, &batch))
            return false;
    }
    if (!batch.accumulation.strength && (sized || batch.accumulates))
        batch.accumulation = (struct setting){value_int(1), BY_DEFAULT, "the default", false};
    setting_store(planner, "batch_size", batch.size);
    setting_store(planner, "global_batch_size",
                  planner->job->elastic_nodes ? (struct setting){0} : batch.global);
    setting_store(planner, "max_batch_size", batch.most);
    setting_store(planner, "grad_accum", batch.accumulation);
    return true;
}

static bool check_scaling(struct planner *planner, struct setting rate, struct setting rule,
                          struct setting reference, struct setting global)
{
    const struct recipe *recipe = planner->recipe;
    struct error *error = planner->error;
    const char *what = text_format("%s scaling (%s)", rule.value.text, rule.origin);
    if (recipe->worker_scales_lr)
        return FAIL(error, "the worker of '%s' scales the rate itself, so %s would scale it twice",
                    recipe->name, what);
    if (!rate.strength)
        return FAIL(error, "%s needs a learning rate", what) || HELP(error, "add --lr");
    if (!global.strength)
        return FAIL(error, "%s needs a fixed global batch", what) ||
               HELP(error, "add --batch-size or --global-batch-size, on a fixed number of nodes");
    if (!reference.strength)
        return FAIL(error, "%s needs the batch that the rate is meant for", what) ||
               HELP(error, "add --reference-batch");
    const struct position *raw = table_get(&recipe->mentions, "lr");
    if (raw && !recipe_uses(recipe, "scaled_lr"))
        return FAIL_AT(error, *raw, "%s would be lost: 'lr' is the rate before scaling", what) ||
               HELP(error, "write ${scaled_lr}");
    return true;
}

bool resolve_rate(struct planner *planner)
{
    struct setting rate, rule, reference, global;
    if (!setting_final(planner, "lr", &rate) || !setting_final(planner, "lr_scaling", &rule) ||
        !setting_final(planner, "reference_batch", &reference))
        return false;
    if (!rule.strength || text_equal(rule.value.text, "none")) {
        if (reference.strength > BY_DEFAULT && reference.strength >= rule.strength)
            return FAIL(planner->error, "the reference batch (%s) has no effect without a scaling rule",
                        reference.origin) ||
                   HELP(planner->error, "add --lr-scaling linear or --lr-scaling sqrt");
        rate.origin = planner->recipe->worker_scales_lr ? "lr, which the worker scales" : "lr, not scaled";
        setting_store(planner, "scaled_lr", rate);
        return true;
    }
    if (!setting_final(planner, "global_batch_size", &global) ||
        !check_scaling(planner, rate, rule, reference, global))
        return false;
    bool linear = text_equal(rule.value.text, "linear");
    double ratio = (double)number(global) / (double)number(reference);
    double scaled = rate.value.real * (linear ? ratio : sqrt(ratio));
    const char *origin = text_format("%s x %s(%" PRId64 " / %" PRId64 ")", value_to_text(rate.value),
                                     linear ? "" : "sqrt", number(global), number(reference));
    if (!isfinite(scaled))
        return FAIL(planner->error, "the scaled rate, %s, is too large", origin);
    setting_store(planner, "scaled_lr", (struct setting){value_float(scaled), rate.strength, origin, true});
    return true;
}
