#include "value_table.h"

#include "settings.h"
#include "trainrun/base/arena.h"

/* The name that a recipe's command would use to pass a setting on. */
static const char *name_in_command(const char *setting)
{
    if (text_starts_with(setting, "lr") || text_equal(setting, "reference_batch"))
        return "scaled_lr";
    return text_ends_with(setting, "batch_size") ? "batch_size" : setting;
}

static bool refuse_unused(struct planner *planner, const char *name)
{
    const struct request *request = planner->request;
    struct config_origin given = config_setting(planner->config, name).origin;
    const char *flag = config_asked(given) ? given.name : NULL;
    const struct expr *set = table_get(&planner->recipe->set, name);
    if (text_equal(name, "python") && flag && request->target && request->target_kind == TARGET_PROGRAM)
        return FAIL(planner->error, "%s has no effect on the program '%s'", flag, request->target) ||
               HELP(planner->error, "only a .py script or a module is run with Python");
    if ((!flag && !set) || recipe_takes(planner->recipe, name))
        return true;
    /* The run may have used it only for an option's default, whose value the record holds. */
    if (!flag && recipe_is_record(planner->recipe) && !text_ends_with(name, "batch_size")) {
        notice_add(&planner->plan->notices, NOTICE_NOTE,
                   "the record's '%s' has no effect of its own; the options hold what came of it", name);
        return true;
    }
    if (flag)
        FAIL(planner->error, "the recipe '%s' does not take %s", planner->recipe->name, flag);
    else
        FAIL_AT(planner->error, expr_position(set), "the recipe '%s' does not take '%s'",
                planner->recipe->name, name);
    if (text_equal(name, "preset"))
        return HELP(planner->error, "it has no presets");
    return HELP(planner->error, "it would be ignored: leave it out, or use ${%s} in the recipe's command",
                name_in_command(name));
}

/* Another name through which the setting has its effect, or else its own. */
static const char *stand_in_for(const char *name)
{
    if (text_equal(name, "lr"))
        return "scaled_lr";
    if (text_equal(name, "batch_size"))
        return "global_batch_size";
    return text_equal(name, "global_batch_size") ? "batch_size" : name;
}

static bool has_effect(const struct recipe *recipe, const struct recipe_option *option)
{
    static const char *const steer_trainrun[] = {"gpus",       "nodes",           "preset",
                                                 "python",     "max_batch_size",  "model_parallel",
                                                 "lr_scaling", "reference_batch", NULL};
    const char *name = option->spec.name, *stand_in = stand_in_for(name);
    if (text_index(name, steer_trainrun) >= 0 || table_get(&recipe->mentions, name) ||
        table_get(&recipe->mentions, stand_in))
        return true;
    return recipe_uses_fact(recipe, "args") && (option->declared || recipe_uses(recipe, stand_in));
}

/* A declared option is taken, but a recipe that forgets to use it would drop the user's value in silence. */
static void warn_if_unread(struct planner *planner, const struct recipe_option *option,
                           struct setting setting)
{
    const char *name = option->spec.name;
    if (!setting.flag || has_effect(planner->recipe, option))
        return;
    notice_add(&planner->plan->notices, NOTICE_WARNING,
               "%s has no effect on the command: the recipe '%s' never uses ${%s}", setting.flag,
               planner->recipe->name, text_equal(name, "lr") ? "scaled_lr" : name);
}

static bool is_missing(const struct recipe_option *option, struct setting setting)
{
    bool has_default = option->fallback && setting.strength;
    return option->spec.required && setting.strength <= BY_DEFAULT && !has_default;
}

static const char *how_to_give(const struct recipe_option *option)
{
    if (option->spec.positional)
        return text_upper(option->spec.name);
    return option_label(option->standard && !option->spec.flags ? option->standard : &option->spec);
}

static void keep(struct planner *planner, const char *name, struct setting setting)
{
    struct planned_value *value = NEW(struct planned_value);
    *value = (struct planned_value){setting.value, setting.origin ? setting.origin : "not given"};
    table_set(&planner->plan->values, name, value);
}

static bool add_option(struct planner *planner, const struct recipe_option *option, struct words *missing)
{
    struct setting setting;
    if (!setting_final(planner, option->spec.name, &setting))
        return false;
    warn_if_unread(planner, option, setting);
    if (is_missing(option, setting))
        words_add(missing, how_to_give(option));
    if (setting.value.kind != VALUE_NONE || option->declared)
        keep(planner, option->spec.name, setting);
    return true;
}

static bool add_derived(struct planner *planner, const char *name)
{
    struct setting setting;
    if (!setting_final(planner, name, &setting))
        return false;
    if (setting.value.kind != VALUE_NONE)
        keep(planner, name, setting);
    return true;
}

bool value_table_fill(struct planner *planner)
{
    const struct table *options = &planner->recipe->options;
    struct words missing = {0};
    for (size_t i = 0; i < STANDARD_OPTIONS; i++)
        if (!refuse_unused(planner, options->entries[i].key))
            return false;
    for (size_t i = 0; i < options->count; i++) {
        const char *name = options->entries[i].key;
        if (!add_option(planner, options->entries[i].value, &missing))
            return false;
        /* A result is listed after the last of its inputs. */
        if (text_equal(name, "nodes") && !add_derived(planner, "world_size"))
            return false;
        if (text_equal(name, "reference_batch") && !add_derived(planner, "scaled_lr"))
            return false;
    }
    if (!missing.count)
        return true;
    FAIL(planner->error, "the recipe '%s' needs %s", planner->recipe->name, words_join(missing, ", "));
    return HELP(planner->error, "see 'trainrun %s --help'", planner->config->typed.rest.items[0]);
}

struct value plan_value(const struct plan *plan, const char *name)
{
    const struct planned_value *planned = table_get(&plan->values, name);
    return planned ? planned->value : value_none();
}

const char *plan_shown(const struct plan *plan, const char *name)
{
    const char *text = value_to_text(plan_value(plan, name));
    return text ? text : "not set";
}
