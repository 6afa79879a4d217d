/* The modes that describe recipes and options rather than run one. */
#include "cli.h"

#include <stdio.h>
#include <string.h>

#include "trainrun/base/env.h"
#include "trainrun/base/notice.h"

int list_recipes(const struct table *env)
{
    struct words names = recipe_names(env_get(env, "TRAINRUN_PATH"));
    for (size_t i = 0; i < names.count; i++) {
        struct error error;
        const struct recipe *recipe = load_named_recipe(names.items[i], env, &error);
        if (!recipe)
            notice("warning: the recipe '%s' cannot be read: %s", names.items[i], error.message);
        else if (recipe_is_runnable(recipe))
            printf("%-21s %.*s\n", recipe->name, (int)strcspn(recipe->description, "\n"),
                   recipe->description);
    }
    return 0;
}

int show_recipe(const char *name, const struct table *env)
{
    struct recipe_file file;
    struct error error;
    if (!recipe_find(name, env_get(env, "TRAINRUN_PATH"), &file, &error))
        return error_print(&error);
    fputs(file.source->text, stdout);
    return 0;
}

static struct words runnable_recipes(const struct table *env)
{
    struct words names = recipe_names(env_get(env, "TRAINRUN_PATH")), runnable = {0};
    for (size_t i = 0; i < names.count; i++) {
        struct error error;
        const struct recipe *recipe = load_named_recipe(names.items[i], env, &error);
        if (recipe && recipe_is_runnable(recipe))
            words_add(&runnable, names.items[i]);
    }
    return runnable;
}

static struct words values_of(const struct option *option, const struct table *env)
{
    struct words values = {0};
    words_add_list(&values, option->choices);
    WORDS_ADD(&values, option->keyword);
    return text_equal(option->name, "show") ? recipe_names(env_get(env, "TRAINRUN_PATH")) : values;
}

/* The options that apply after the words so far: ours, a recipe's, or none after a program. */
static struct options options_after(struct words words, const struct table *env, bool *ours)
{
    struct parsed parsed;
    struct error error;
    *ours = !options_parse_leading(own_options(), words, &parsed, &error) ||
            (!parsed.rest.count && !parsed.after_dashes);
    if (*ours)
        return own_options();
    const struct recipe *recipe = !parsed.after_dashes && recipe_is_named_by(parsed.rest.items[0])
                                      ? load_named_recipe(parsed.rest.items[0], env, &error)
                                      : NULL;
    return recipe ? recipe->flags : (struct options){0};
}

int complete(struct words words, const struct table *env)
{
    struct words before = {0}, candidates = {0};
    for (size_t i = 0; i + 1 < words.count; i++)
        words_add(&before, words.items[i]);
    const char *partial = words.count ? words.items[words.count - 1] : "", *equals = strchr(partial, '='),
               *prefix = "";
    bool ours;
    struct options options = options_after(before, env, &ours);
    const struct option *pending =
        before.count ? options_find(options, before.items[before.count - 1]) : NULL;
    if (pending && pending->type != OPTION_SWITCH && !pending->bare) {
        candidates = values_of(pending, env);
    } else if (equals && (pending = options_find(options, text_slice(partial, (size_t)(equals - partial))))) {
        prefix = text_slice(partial, (size_t)(equals + 1 - partial));
        candidates = values_of(pending, env);
    } else if (ours && *partial != '-') {
        candidates = runnable_recipes(env);
    }
    for (size_t i = 0; i < options.count && !candidates.count && *partial == '-' && !equals; i++)
        for (const char *const *flag = options.items[i]->flags; flag && *flag; flag++)
            if (text_starts_with(*flag, partial) && !(ours && strchr(*flag, '_')))
                puts(*flag);
    for (size_t i = 0; i < options.count && !pending && *partial != '-'; i++)
        if (options.items[i]->positional)
            words_add_list(&candidates, options.items[i]->choices);
    for (size_t i = 0; i < candidates.count; i++)
        if (text_starts_with(candidates.items[i], partial + strlen(prefix)))
            printf("%s%s\n", prefix, candidates.items[i]);
    return 0;
}
