/* The plan's table of values: every setting worked out, none of them given in vain. */
#include "planner.h"

#include <string.h>

#include "trainrun/base/arena.h"

static bool refuse_unused(struct planner *planner, const struct recipe_option *option)
{
    const char *name = option->spec.name, *flag = planner_flag(planner, name);
    const struct expr *set = table_get(&planner->recipe->set, name);
    if (text_equal(name, "python") && flag && planner->request->target &&
        planner->request->target_kind == TARGET_PROGRAM)
        return FAIL(planner->error, "%s has no effect on the program '%s'", flag, planner->request->target) ||
               HELP(planner->error, "only a .py script or a module is run with Python");
    if ((!flag && !set) || recipe_takes(planner->recipe, name))
        return true;
    FAIL_AT(planner->error, flag ? (struct position){0} : expr_position(set),
            "the recipe '%s' does not take %s", planner->recipe->name,
            flag ? flag : text_format("'%s'", name));
    if (text_equal(name, "preset"))
        return HELP(planner->error, "it has no presets");
    const char *use = text_starts_with(name, "lr") || text_equal(name, "reference_batch") ? "scaled_lr"
                      : text_ends_with(name, "batch_size")                                ? "batch_size"
                                                                                          : name;
    return HELP(planner->error, "it would be ignored: leave it out, or use ${%s} in the recipe's command",
                use);
}

/* A declared option is taken, but a recipe that forgets to use it would drop the user's value in silence. */
static void warn_if_unread(struct planner *planner, const struct recipe_option *option,
                           struct setting setting)
{
    const struct recipe *recipe = planner->recipe;
    const char *name = option->spec.name, *derived = text_equal(name, "lr")           ? "scaled_lr"
                                                     : text_equal(name, "batch_size") ? "global_batch_size"
                                                     : text_equal(name, "global_batch_size") ? "batch_size"
                                                                                             : name;
    bool steers =
        option->standard && text_index(name, LIST_OF("gpus", "nodes", "preset", "python", "max_batch_size",
                                                     "model_parallel", "lr_scaling", "reference_batch")) >= 0;
    if (setting.strength < BY_OPTION || setting.derived || steers || table_get(&recipe->mentions, name) ||
        table_get(&recipe->mentions, derived) ||
        (recipe_uses(recipe, "args") && (option->declared || recipe_uses(recipe, derived))))
        return;
    planner_note(planner, "warning: %s has no effect on the command: the recipe '%s' never uses ${%s}",
                 text_slice(setting.origin, strcspn(setting.origin, ",")), recipe->name,
                 text_equal(name, "lr") ? derived : name);
}

static bool add_value(struct planner *planner, const char *name, struct words *missing)
{
    const struct recipe_option *option = planner_recipe_option(planner, name);
    struct setting setting;
    if (!setting_final(planner, name, &setting))
        return false;
    if (option)
        warn_if_unread(planner, option, setting);
    if (option && option->spec.required && setting.strength <= BY_DEFAULT &&
        !(option->fallback && setting.strength))
        words_add(missing, option->spec.positional
                               ? text_upper(name)
                               : option_label(option->spec.flags || !option->standard ? &option->spec
                                                                                      : option->standard));
    if (setting.value.kind == VALUE_NONE && (!option || (option->standard && !option->declared)))
        return true;
    struct planned_value *value = NEW(struct planned_value);
    *value = (struct planned_value){setting.value, setting.origin ? setting.origin : "not given"};
    table_set(&planner->plan->values, name, value);
    return true;
}

bool plan_values(struct planner *planner)
{
    const struct table *options = &planner->recipe->options;
    struct words missing = {0};
    for (size_t i = 0; i < STANDARD_OPTIONS; i++)
        if (!refuse_unused(planner, options->entries[i].value))
            return false;
    for (size_t i = 0; i < options->count; i++) {
        const char *name = options->entries[i].key;
        const char *follows = text_equal(name, "nodes")             ? "world_size"
                              : text_equal(name, "reference_batch") ? "scaled_lr"
                                                                    : NULL;
        if (!add_value(planner, name, &missing) || (follows && !add_value(planner, follows, &missing)))
            return false;
    }
    if (!missing.count)
        return true;
    FAIL(planner->error, "the recipe '%s' needs %s", planner->recipe->name, words_join(missing, ", "));
    return HELP(planner->error, "see 'trainrun %s --help'", planner->recipe->name);
}
