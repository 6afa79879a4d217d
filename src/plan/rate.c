#include "rate.h"

#include <inttypes.h>
#include <math.h>

#include "settings.h"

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

bool rate_settle(struct planner *planner)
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
    double ratio = (double)global.value.integer / (double)reference.value.integer;
    double scaled = rate.value.real * (linear ? ratio : sqrt(ratio));
    const char *origin = text_format("%s x %s(%" PRId64 " / %" PRId64 ")", value_to_text(rate.value),
                                     linear ? "" : "sqrt", global.value.integer, reference.value.integer);
    if (!isfinite(scaled))
        return FAIL(planner->error, "the scaled rate, %s, is too large", origin);
    setting_store(planner, "scaled_lr",
                  (struct setting){value_float(scaled), rate.strength, origin, .derived = true});
    return true;
}
