/* Which of several sources gives an option its value. */
#include "planner.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"
#include "trainrun/base/path.h"
#include "trainrun/base/placeholder.h"

const struct recipe_option *planner_recipe_option(const struct planner *planner, const char *name)
{
    return table_get(&planner->recipe->options, name);
}

struct value setting_spelled(const struct recipe_option *option, struct value value)
{
    int index =
        option && value.kind == VALUE_TEXT ? text_index(value.text, option->standard_choices.items) : -1;
    return index < 0 ? value : value_text(option->spec.choices[index]);
}

/* Settings are kept in the standard spelling; the text may be in either. */
static bool convert(struct planner *planner, const struct recipe_option *option, const char *label,
                    const char *text, struct value *value)
{
    struct option spec = option->spec;
    if (option->standard_choices.count) {
        int own = text_index(text, spec.choices);
        spec.choices = option->standard_choices.items;
        if (own >= 0 && text_index(text, spec.choices) < 0)
            text = spec.choices[own];
    }
    if (placeholder_per_rank(text))
        return FAIL(planner->error, "%s cannot hold a value that differs between ranks", label) ||
               HELP(planner->error, "use that value in 'command' or 'env' instead");
    return option_convert(&spec, label, text, value, planner->error);
}

/* Leaves the setting unset where the expression is missing or None. */
static bool from_recipe(struct planner *planner, const struct recipe_option *option, const struct expr *expr,
                        enum strength strength, const char *origin, struct setting *setting)
{
    const char *text;
    if (!planner_text(planner, expr, NULL, &text))
        return false;
    if (!text)
        return true;
    *setting = (struct setting){.strength = strength, .origin = origin};
    return convert(planner, option, option->spec.name, text, &setting->value) ||
           LOCATE(planner->error, expr_position(expr));
}

/* A value that other options spell is as strong as the strongest of them. */
static bool from_other_options(struct planner *planner, const struct recipe_option *option,
                               struct setting *setting)
{
    struct table names = {0};
    struct setting strongest = {.strength = BY_DEFAULT, .origin = "the recipe's default"};
    expr_mentions(option->from, NULL, &names);
    for (size_t i = 0; i < names.count; i++) {
        const struct recipe_option *other = planner_recipe_option(planner, names.entries[i].key);
        struct setting source = {0};
        if (other && !other->standard && !setting_final(planner, other->spec.name, &source))
            return false;
        if (source.strength > strongest.strength)
            strongest = source;
    }
    return from_recipe(planner, option, option->from, strongest.strength, strongest.origin, setting);
}

static bool from_preset(struct planner *planner, const struct recipe_option *option, struct setting *setting)
{
    struct setting preset;
    if (!planner->recipe->presets.count || text_equal(option->spec.name, "preset"))
        return true;
    if (!setting_final(planner, "preset", &preset))
        return false;
    const struct table *values =
        preset.value.text ? table_get(&planner->recipe->presets, preset.value.text) : NULL;
    const struct expr *expr = values ? table_get(values, option->spec.name) : NULL;
    return !expr || from_recipe(planner, option, expr, BY_PRESET,
                                text_format("the preset %s", preset.value.text), setting);
}

static bool from_sources(struct planner *planner, const struct recipe_option *option, struct setting *setting)
{
    const char *name = option->spec.name;
    const struct occurrence *word = options_last(&planner->request->typed, name);
    const struct occurrence *flag = option->standard ? options_last(&planner->request->options, name) : NULL;
    const char *variable = option->variable ? env_nonempty(&planner->env, option->variable) : NULL;
    if (word) {
        *setting =
            (struct setting){word->value, BY_WORD,
                             text_format("%s, after the recipe", word->flag ? word->flag : "a word"), false};
        int own = option->standard_choices.count ? text_index(word->value.text, option->spec.choices) : -1;
        if (own >= 0)
            setting->value = value_text(option->standard_choices.items[own]);
        return true;
    }
    if (flag) {
        *setting = (struct setting){.strength = BY_OPTION, .origin = flag->flag};
        return convert(planner, option, flag->flag, flag->value.text, &setting->value);
    }
    if (!from_recipe(planner, option, table_get(&planner->recipe->set, name), BY_SET, "the recipe's 'set'",
                     setting))
        return false;
    if (!setting->strength && variable) {
        *setting = (struct setting){.strength = BY_VARIABLE, .origin = text_format("$%s", option->variable)};
        return convert(planner, option, option->variable, variable, &setting->value);
    }
    return setting->strength || from_preset(planner, option, setting);
}

bool setting_given(struct planner *planner, const char *name, struct setting *setting)
{
    const struct recipe_option *option = planner_recipe_option(planner, name);
    struct setting spelled = {0};
    *setting = (struct setting){0};
    if (!from_sources(planner, option, setting) ||
        (option->from && !from_other_options(planner, option, &spelled)))
        return false;
    if (spelled.strength > setting->strength)
        *setting = spelled;
    return true;
}

bool setting_base(struct planner *planner, const char *name, struct setting *setting)
{
    const struct recipe_option *option = planner_recipe_option(planner, name);
    if (!setting_given(planner, name, setting))
        return false;
    return setting->strength ||
           from_recipe(planner, option, option->fallback, BY_DEFAULT, "the recipe's default", setting);
}

void setting_store(struct planner *planner, const char *name, struct setting setting)
{
    table_set(&planner->settings, name, memcpy(NEW(struct setting), &setting, sizeof setting));
}

/* Ranks that each plan for themselves can only agree on a seed through something that names the job. */
static bool draw_seed(struct planner *planner, struct setting *seed)
{
    const struct table *env = planner->request->machine.env;
    bool planned_many_times = planner->around.standing == STANDING_NODE ||
                              (planner->around.standing == STANDING_RANK && planner->around.world_size > 1);
    const char *job = env_nonempty(env, "PMIX_NAMESPACE"), *step = env_nonempty(env, "SLURM_STEP_ID");
    seed->origin = text_format("%s, drawn at random", seed->origin);
    /* A requeued job must resume with the seed that it began with. */
    if (!planned_many_times && !(planner_option(planner, "requeue") && planner->around.slurm_job)) {
        seed->value = value_placeholder(placeholder_marker(PLACEHOLDER_SEED));
        return true;
    }
    if (!job || !planned_many_times)
        job = planner->around.slurm_job
                  ? text_format("%s.%s", planner->around.slurm_job, step && planned_many_times ? step : "")
                  : NULL;
    if (!job)
        return FAIL(
                   planner->error,
                   "a random seed would differ between the processes of this job, which each run trainrun") ||
               HELP(planner->error, "give a number, or let trainrun start the ranks");
    seed->value = value_int(text_hash(job) & PLAN_MAX_SEED);
    return true;
}

static bool resolve_plain(struct planner *planner, const char *name, struct setting *setting)
{
    const struct recipe_option *option = planner_recipe_option(planner, name);
    if (!setting_base(planner, name, setting))
        return false;
    bool is_dir = text_equal(name, "dir");
    if (!setting->strength && (is_dir || text_equal(name, "python")))
        *setting = (struct setting){value_text(is_dir ? planner->recipe->folder : "python3"), BY_DEFAULT,
                                    "the default", false};
    if (!setting->strength && option->spec.type == OPTION_SWITCH)
        *setting = (struct setting){value_bool(false), BY_DEFAULT, "the default", false};
    /* The path must still hold after the change of folder. A record's own is relative to that folder already.
     */
    bool is_path = is_dir || (text_equal(name, "python") && setting->strength == BY_OPTION &&
                              strchr(setting->value.text, '/'));
    if (is_path && planner->recipe->cwd && setting->strength != BY_SET)
        setting->value = value_text(path_absolute(setting->value.text));
    if (text_equal(name, "seed") && setting->value.kind == VALUE_TEXT)
        return draw_seed(planner, setting);
    return true;
}

bool setting_final(struct planner *planner, const char *name, struct setting *setting)
{
    static const struct {
        const char *names[6], *task;
        bool (*resolve)(struct planner *planner);
    } groups[] = {
        {{"gpus"}, "'gpus'", resolve_gpus},
        {{"nodes", "world_size"}, "the size of the job", resolve_nodes},
        {{"batch_size", "global_batch_size", "max_batch_size", "grad_accum"},
         "the batch size",
         resolve_batch},
        {{"scaled_lr"}, "'scaled_lr'", resolve_rate},
    };
    for (size_t i = 0; i < COUNT_OF(groups) && !table_get(&planner->settings, name); i++)
        if (text_index(name, groups[i].names) >= 0 &&
            !planner_once(planner, groups[i].task, groups[i].resolve))
            return false;
    const struct setting *known = table_get(&planner->settings, name);
    if (known) {
        *setting = *known;
        return true;
    }
    if (table_get(&planner->started, name))
        return FAIL(planner->error, "'%s' depends on itself", name);
    table_set(&planner->started, name, "");
    if (!resolve_plain(planner, name, setting))
        return false;
    setting_store(planner, name, *setting);
    return true;
}

bool recipe_takes(const struct recipe *recipe, const char *name)
{
    if (text_index(name, LIST_OF("gpus", "nodes", "dir")) >= 0)
        return true;
    if (text_equal(name, "preset"))
        return recipe->presets.count;
    if (text_equal(name, "python"))
        return recipe_uses(recipe, "python") || recipe_uses(recipe, "program");
    if (text_ends_with(name, "batch_size"))
        return recipe_uses(recipe, "batch_size") || recipe_uses(recipe, "global_batch_size");
    if (text_index(name, LIST_OF("lr", "lr_scaling", "reference_batch")) >= 0)
        return recipe_uses(recipe, "lr") || recipe_uses(recipe, "scaled_lr");
    return recipe_uses(recipe, name);
}
