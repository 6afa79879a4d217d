/* The order in which a plan is built, and the small things that every step needs. */
#include "planner.h"

#include <string.h>

#include "trainrun/base/env.h"

bool planner_once(struct planner *planner, const char *name, bool (*task)(struct planner *planner))
{
    if (table_get(&planner->finished, name))
        return true;
    if (table_get(&planner->started, name))
        return FAIL(planner->error, "%s depends on itself", name);
    table_set(&planner->started, name, "");
    if (!task(planner))
        return false;
    table_set(&planner->finished, name, "");
    return true;
}

const char *planner_option(const struct planner *planner, const char *name)
{
    const struct occurrence *found = options_last(&planner->request->options, name);
    return found ? value_to_text(found->value) : NULL;
}

const char *planner_flag(const struct planner *planner, const char *name)
{
    const struct occurrence *found = options_last(&planner->request->options, name);
    return found ? found->flag : NULL;
}

struct words planner_option_all(const struct planner *planner, const char *name)
{
    const struct parsed *options = &planner->request->options;
    struct words all = {0};
    for (size_t i = 0; i < options->count; i++)
        if (text_equal(options->items[i].option->name, name))
            words_add(&all, value_to_text(options->items[i].value));
    return all;
}

bool planner_text(struct planner *planner, const struct expr *expr, const struct option *spec,
                  const char **text)
{
    struct value value;
    *text = NULL;
    if (expr && !expr_text(expr, &planner->scope, NULL, true, text, planner->error))
        return false;
    if (!*text || !spec)
        return true;
    if (!option_convert(spec, spec->name, *text, &value, planner->error))
        return LOCATE(planner->error, expr_position(expr));
    *text = value_to_text(value);
    return true;
}

void planner_note(struct planner *planner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    words_add(&planner->plan->notes, text_vformat(format, arguments));
    va_end(arguments);
}

static bool read_given_env(struct planner *planner)
{
    struct words entries = planner_option_all(planner, "env");
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i], *name = text_slice(entry, strcspn(entry, "="));
        if (!text_is_name(name) || !strchr(entry, '='))
            return FAIL(planner->error, "--env needs NAME=VALUE, not '%s'", name) ||
                   HELP(planner->error,
                        "to send a variable that is set already to other hosts, use --forward NAME");
        if (text_index(name, LIST_OF("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")) >= 0)
            return FAIL(planner->error, "--env cannot set %s: it follows from the placement", name);
        table_set(&planner->given_env, name, strchr(entry, '=') + 1);
    }
    table_update(&planner->env, &planner->given_env);
    return add_recipes_given_env(planner);
}

static bool apply_rules(struct planner *planner)
{
    struct words refusals = {0};
    if (!sequence_texts(planner->recipe->refuse, &planner->scope, &refusals, planner->error))
        return false;
    if (!refusals.count)
        return true;
    /* A message's second line is its help. */
    const char *message = text_trim(refusals.items[0]), *end = strchr(message, '\n');
    FAIL(planner->error, "%s: %.*s", planner->recipe->name, (int)strcspn(message, "\n"), message);
    return end ? HELP(planner->error, "%s", end + 1) : false;
}

static bool add_warnings(struct planner *planner)
{
    struct words warnings = {0};
    bool ok = sequence_texts(planner->recipe->warn, &planner->scope, &warnings, planner->error);
    for (size_t i = 0; i < warnings.count; i++)
        planner_note(planner, "warning: %s", text_trim(warnings.items[i]));
    return ok;
}

bool plan_build(const struct request *request, struct plan *plan, struct error *error)
{
    struct planner planner = {.request = request,
                              .recipe = request->recipe,
                              .plan = plan,
                              .job = &plan->job,
                              .error = error,
                              .machine = request->machine};
    *plan = (struct plan){.recipe = request->recipe->name};
    planner.machine.env = &planner.env;
    planner_open_scope(&planner);
    if (!recipe_is_runnable(request->recipe))
        return FAIL_AT(error, request->recipe->doc->where, "the recipe '%s' has no 'command'",
                       plan->recipe) ||
               HELP(error, table_get(&request->recipe->options, "command")
                               ? "it is indented under 'options': move it to the left margin"
                               : "add one, such as 'command: ${python} ${dir}/train.py ${rest}', or extend a "
                                 "recipe that has one");
    bool ok = plan_check_names(request->recipe, error) && find_place(&planner) && read_given_env(&planner) &&
              plan_values(&planner) && apply_rules(&planner) &&
              planner_once(&planner, "the launcher", resolve_launcher) &&
              planner_once(&planner, "the environment", resolve_env) && check_devices(&planner) &&
              choose_master(&planner) && plan_watch(&planner) && plan_rank_extras(&planner) &&
              plan_actions(&planner) && plan_command(&planner) && add_warnings(&planner);
    if (!ok)
        return false;
    env_add_secrets(&planner.given_env, &plan->secrets);
    env_add_secrets(request->machine.env, &plan->secrets);
    return !plan->record_root || plan_experiment(&planner);
}
