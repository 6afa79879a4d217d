/* Candidates for the shells' completion, one on each line. */
#include "modes.h"

#include <stdio.h>
#include <string.h>

#include "flags.h"
#include "target.h"
#include "trainrun/base/env.h"

struct completion {
    const struct table *env;
    struct options options; /* those that apply here */
    bool before_target;     /* they are trainrun's own */
};

/* The options after the words so far are ours, a recipe's, or none after a program. */
static struct completion completion_after(struct words words, const struct table *env)
{
    struct parsed parsed;
    struct error error;
    if (!options_parse_leading(flags_table(), words, &parsed, &error) ||
        (!parsed.rest.count && !parsed.after_dashes))
        return (struct completion){env, flags_table(), true};
    bool names_recipe = !parsed.after_dashes && recipe_is_named_by(parsed.rest.items[0]);
    const struct recipe *recipe = names_recipe ? target_load_recipe(parsed.rest.items[0], env, &error) : NULL;
    return (struct completion){env, recipe ? recipe->flags : (struct options){0}, false};
}

static void offer(struct words candidates, const char *prefix, const char *partial)
{
    for (size_t i = 0; i < candidates.count; i++)
        if (text_starts_with(candidates.items[i], partial))
            printf("%s%s\n", prefix, candidates.items[i]);
}

static struct words values_of(const struct completion *completion, const struct option *option)
{
    struct words values = {0};
    if (completion->before_target && config_row_of(option) == config_row_named("show"))
        return recipe_names(env_get(completion->env, "TRAINRUN_PATH"));
    words_add_list(&values, option->choices);
    WORDS_ADD(&values, option->keyword);
    return values;
}

/* Our flags with underscores are only torchrun's spellings of the others. */
static struct words flags_of(const struct completion *completion)
{
    struct words all = options_flags(completion->options), flags = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!completion->before_target || !strchr(all.items[i], '_'))
            words_add(&flags, all.items[i]);
    return flags;
}

static struct words runnable_recipes(const struct table *env)
{
    struct words names = recipe_names(env_get(env, "TRAINRUN_PATH")), runnable = {0};
    for (size_t i = 0; i < names.count; i++) {
        struct error error;
        const struct recipe *recipe = target_load_recipe(names.items[i], env, &error);
        if (recipe && recipe_is_runnable(recipe))
            words_add(&runnable, names.items[i]);
    }
    return runnable;
}

static struct words plain_words(const struct completion *completion)
{
    struct words words = {0};
    if (completion->before_target)
        return runnable_recipes(completion->env);
    for (size_t i = 0; i < completion->options.count; i++)
        if (completion->options.items[i]->positional)
            words_add_list(&words, completion->options.items[i]->choices);
    return words;
}

int mode_complete(struct words words, const struct table *env)
{
    struct words before = {0};
    for (size_t i = 0; i + 1 < words.count; i++)
        words_add(&before, words.items[i]);
    struct completion completion = completion_after(before, env);
    const char *partial = words.count ? words.items[words.count - 1] : "";
    size_t flag_length = strcspn(partial, "=");
    const struct option *previous =
        before.count ? options_find(completion.options, before.items[before.count - 1]) : NULL;
    const struct option *attached =
        partial[flag_length] ? options_find(completion.options, text_slice(partial, flag_length)) : NULL;

    if (previous && previous->type != OPTION_SWITCH && !previous->bare)
        offer(values_of(&completion, previous), "", partial);
    else if (attached)
        offer(values_of(&completion, attached), text_slice(partial, flag_length + 1),
              partial + flag_length + 1);
    else if (*partial == '-')
        offer(flags_of(&completion), "", partial);
    else
        offer(plain_words(&completion), "", partial);
    return 0;
}
