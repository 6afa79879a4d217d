/* Every text in a plan, for filling in what is chosen at launch and for hiding secrets. */
#include "trainrun/plan/plan.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/number.h"

struct mapping {
    const char *(*change)(const char *text, const void *context);
    const void *context;
};

static const char *map_text(struct mapping mapping, const char *text)
{
    return text ? mapping.change(text, mapping.context) : NULL;
}

static struct words map_words(struct mapping mapping, struct words words)
{
    struct words mapped = {0};
    for (size_t i = 0; i < words.count; i++)
        words_add(&mapped, map_text(mapping, words.items[i]));
    return mapped;
}

static struct table map_env(struct mapping mapping, const struct table *env)
{
    struct table mapped = {0};
    for (size_t i = 0; i < env->count; i++)
        table_set(&mapped, env->entries[i].key, map_text(mapping, env->entries[i].value));
    return mapped;
}

static const struct planned_value *map_value(struct mapping mapping, const struct planned_value *planned)
{
    if (planned->value.kind != VALUE_TEXT && planned->value.kind != VALUE_PLACEHOLDER)
        return planned;
    struct planned_value *mapped = NEW(struct planned_value);
    *mapped = *planned;
    mapped->value.text = map_text(mapping, planned->value.text);
    int64_t number;
    if (planned->value.kind == VALUE_PLACEHOLDER &&
        number_parse_int(mapped->value.text, &number) == NUMBER_OK)
        mapped->value = value_int(number);
    return mapped;
}

struct plan plan_map_text(const struct plan *plan,
                          const char *(*change)(const char *text, const void *context), const void *context)
{
    struct mapping mapping = {change, context};
    struct plan copy = *plan;
    struct words *lists[] = {&copy.argv,   &copy.worker,      &copy.folders,
                             &copy.clears, &copy.needs.reads, &copy.needs.writes};
    const char **texts[] = {&copy.cwd, &copy.watch.log_dir, &copy.watch.record_dir, &copy.watch.warning_file};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        *lists[i] = map_words(mapping, *lists[i]);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = map_text(mapping, *texts[i]);
    copy.env = map_env(mapping, &plan->env);
    copy.values = (struct table){0};
    for (size_t i = 0; i < plan->values.count; i++)
        table_set(&copy.values, plan->values.entries[i].key,
                  map_value(mapping, plan->values.entries[i].value));
    copy.ranks.items = arena_alloc(plan->ranks.count, sizeof *copy.ranks.items);
    for (size_t i = 0; i < plan->ranks.count; i++) {
        copy.ranks.items[i] = plan->ranks.items[i];
        copy.ranks.items[i].argv = map_words(mapping, plan->ranks.items[i].argv);
        copy.ranks.items[i].env = map_env(mapping, &plan->ranks.items[i].env);
    }
    copy.files = arena_alloc(plan->file_count, sizeof *copy.files);
    for (size_t i = 0; i < plan->file_count; i++)
        copy.files[i] = (struct planned_file){map_text(mapping, plan->files[i].path),
                                              map_text(mapping, plan->files[i].text)};
    copy.steps = arena_alloc(plan->step_count, sizeof *copy.steps);
    for (size_t i = 0; i < plan->step_count; i++)
        copy.steps[i] =
            (struct step){map_words(mapping, plan->steps[i].argv), map_text(mapping, plan->steps[i].output)};
    return copy;
}

static const char *note_markers(const char *text, const void *context)
{
    for (enum placeholder which = 0; which < PLACEHOLDER_COUNT; which++)
        *(unsigned *)context |= (unsigned)placeholder_in(text, which) << which;
    return text;
}

unsigned plan_placeholders(const struct plan *plan)
{
    unsigned found = 0;
    if (placeholder_any())
        plan_map_text(plan, note_markers, &found);
    return found;
}
