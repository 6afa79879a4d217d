/* The worker's variables: --env beats the recipe, which beats what we inherit. */
#include "planner.h"

#include <fnmatch.h>
#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"

static bool set_variable(struct planner *planner, const char *name, const struct recipe_variable *variable,
                         struct table *changes)
{
    const char *old = env_get(&planner->env, name), *text;
    bool applies = true;
    if (env_get(&planner->given_env, name) || (old && variable->mode == VARIABLE_DEFAULT))
        return true;
    if (variable->condition &&
        !expr_test(variable->condition, &planner->scope, NULL, &applies, planner->error))
        return false;
    if (!applies)
        return true;
    if (!planner_text(planner, variable->value, NULL, &text))
        return false;
    bool extends = variable->mode == VARIABLE_PREPEND || variable->mode == VARIABLE_APPEND;
    /* An empty entry of a search path would mean the current folder. */
    if (!text || (extends && !*text))
        return true;
    if (extends && old && *old)
        text = variable->mode == VARIABLE_PREPEND ? text_format("%s:%s", text, old)
                                                  : text_format("%s:%s", old, text);
    table_set(changes, name, text);
    return true;
}

static bool set_variables(struct planner *planner, const struct table *variables, struct table *changes)
{
    for (size_t i = 0; i < variables->count; i++)
        if (!set_variable(planner, variables->entries[i].key, variables->entries[i].value, changes))
            return false;
    return true;
}

bool add_recipes_given_env(struct planner *planner)
{
    struct table values = {0};
    if (!set_variables(planner, &planner->recipe->given_env, &values))
        return false;
    table_update(&planner->given_env, &values);
    table_update(&planner->env, &values);
    /* What was worked out on the way saw the environment without them. */
    planner->names = (struct table){0};
    return true;
}

static bool match_forwarded(struct planner *planner)
{
    struct words patterns = planner_option_all(planner, "forward");
    size_t given = patterns.count;
    struct table names = {0};
    if (!sequence_texts(planner->recipe->forward, &planner->scope, &patterns, planner->error))
        return false;
    table_update(&names, &planner->given_env);
    for (size_t i = 0; i < patterns.count; i++) {
        bool matched = false;
        for (size_t j = 0; j < planner->env.count; j++) {
            const char *name = planner->env.entries[j].key;
            if (text_is_name(name) && fnmatch(patterns.items[i], name, 0) == 0) {
                table_set(&names, name, "");
                matched = true;
            }
        }
        if (!matched && i < given)
            planner_note(planner, "warning: --forward '%s' matches no variable", patterns.items[i]);
    }
    planner->forwarded = table_keys(&names);
    return true;
}

/* Each is unset where it has no value, so that an outer trainrun's cannot pass for ours. */
static void export_setting(struct planner *planner, const char *name)
{
    const struct planned_value *planned = table_get(&planner->plan->values, name);
    const char *text = planned ? value_to_text(planned->value) : NULL,
               *variable = text_format("TRAINRUN_%s", text_upper(name));
    if (planner->job->elastic_nodes && (text_equal(name, "nodes") || text_equal(name, "world_size")))
        text = NULL;
    if (!env_get(&planner->given_env, variable) && (text || env_get(&planner->env, variable)))
        table_set(&planner->plan->env, variable, text);
}

bool resolve_env(struct planner *planner)
{
    if (!set_variables(planner, &planner->recipe->env, &planner->plan->env))
        return false;
    table_update(&planner->plan->env, &planner->given_env);
    return match_forwarded(planner);
}

void export_settings(struct planner *planner)
{
    for (size_t i = 0; i < STANDARD_SETTINGS; i++)
        export_setting(planner, recipe_standard_options[i].name);
    export_setting(planner, "world_size");
    export_setting(planner, "scaled_lr");
    if (!env_get(&planner->plan->env, "TRAINRUN_DEVICES"))
        export_setting(planner, "devices");
}

struct words remote_variables(const struct planner *planner)
{
    /* Without these, a remote shell would find another interpreter or other libraries. */
    static const char *const paths[] = {"PATH",        "LD_LIBRARY_PATH", "PYTHONPATH",
                                        "VIRTUAL_ENV", "CONDA_PREFIX",    NULL};
    struct words wanted = table_keys(&planner->plan->env);
    words_extend(&wanted, table_keys(&planner->recipe->env));
    words_extend(&wanted, planner->forwarded);
    words_add_list(&wanted, paths);
    struct table env = {0}, names = {0};
    table_update(&env, &planner->env);
    table_update(&env, &planner->plan->env);
    for (size_t i = 0; i < wanted.count; i++)
        if (env_get(&env, wanted.items[i]))
            table_set(&names, wanted.items[i], "");
    return table_keys(&names);
}

struct words unexported_variables(const struct planner *planner, struct words words)
{
    struct table exported = {0};
    struct words all = remote_variables(planner), missing = {0};
    for (size_t i = 1; i < words.count; i++)
        if (text_equal(words.items[i - 1], "-x"))
            table_set(&exported, text_slice(words.items[i], strcspn(words.items[i], "=")), "");
    for (size_t i = 0; i < all.count; i++)
        if (!table_get(&exported, all.items[i]) && (table_get(&planner->recipe->env, all.items[i]) ||
                                                    words_contain(planner->forwarded, all.items[i])))
            words_add(&missing, all.items[i]);
    return missing;
}

bool plan_rank_extras(struct planner *planner)
{
    const struct recipe *recipe = planner->recipe;
    struct stage *stage = &planner->stage;
    if (!recipe->rank_prefix.count && !recipe->rank_env.count)
        return true;
    int count = planner->is_rank && planner->around.local_rank >= planner->job->gpus
                    ? planner->around.local_rank + 1
                    : planner->job->gpus;
    struct table names = planner->names;
    bool any = false;
    stage->extras = arena_alloc((size_t)count, sizeof *stage->extras);
    for (int rank = 0; rank < count; rank++) {
        struct rank_extras *extras = &stage->extras[rank];
        /* A `let` may use local_rank, so none is remembered from one rank to the next. */
        planner->names = (struct table){0};
        planner->local_rank = value_boxed(value_int(rank));
        if (!sequence_words(recipe->rank_prefix, &planner->scope, NULL, &extras->before, planner->error) ||
            !set_variables(planner, &recipe->rank_env, &extras->env))
            return false;
        any |= extras->before.count || extras->env.count;
    }
    planner->names = names;
    planner->local_rank = NULL;
    stage->extras_count = any ? (size_t)count : 0;
    return true;
}
