#include "same_experiment.h"

#include <string.h>

#include "trainrun/base/file.h"
#include "trainrun/base/number.h"
#include "trainrun/base/path.h"

bool same_experiment(const struct plan *last, const struct plan *next, bool may_resize, struct error *error)
{
    int before = last->placement.world.size, after = next->placement.world.size;
    for (const char *const *name = LIST_OF("global_batch_size", "scaled_lr", "gpus"); *name; name++)
        if (!text_equal(plan_shown(last, *name), plan_shown(next, *name)))
            return FAIL(error, "%s would change from %s to %s", *name, plan_shown(last, *name),
                        plan_shown(next, *name));
    if (!may_resize && after != before)
        return FAIL(error, "the job would have %d ranks instead of %d", after, before);
    bool starts_alike = next->placement.engine == last->placement.engine && next->argv.count &&
                        !next->work.ticket == !last->work.ticket;
    return starts_alike || FAIL(error, "the ranks would be started in another way");
}

static const char *steps_of(const struct plan *plan)
{
    struct words words = {0};
    for (size_t i = 0; i < plan->step_count; i++)
        words_extend(&words, plan->steps[i].argv);
    return words_join(words, "\n");
}

static void add_fractions(struct words *fractions, const char *text)
{
    static const char numeric[] = "0123456789.e-";
    for (size_t length; text && *(text += strcspn(text, "0123456789")); text += length) {
        length = strspn(text, numeric);
        const char *word = text_slice(text, length);
        double number;
        if (strpbrk(word, ".e") && number_parse_float(word, &number) == NUMBER_OK &&
            !text_ends_with(word, "."))
            words_add(fractions, word);
    }
}

/* Of all that the worker is told. */
static struct words fractions_of(const struct plan *plan)
{
    struct words fractions = {0};
    for (size_t i = 0; i < plan->worker.count; i++)
        add_fractions(&fractions, plan->worker.items[i]);
    for (size_t i = 0; i < plan->env.count; i++)
        add_fractions(&fractions, plan->env.entries[i].value);
    for (size_t i = 0; i < plan->file_count; i++)
        add_fractions(&fractions, plan->files[i].text);
    return fractions;
}

/* A recipe may work out a rate of its own, as in ${lr * world_size}. What rightly follows the split is a
 * count. */
bool same_experiment_in_recipe(const struct plan *old_split, const struct plan *new_split,
                               struct error *error)
{
    if (!text_equal(steps_of(old_split), steps_of(new_split)))
        return FAIL(error, "the recipe's steps depend on the split, and run only once");
    struct words before = fractions_of(old_split), after = fractions_of(new_split);
    for (size_t i = 0; i < before.count; i++)
        if (!words_contain(after, before.items[i]))
            return FAIL(
                error,
                "the recipe would change the number %s, which may be a rate; scale a rate with --lr-scaling",
                before.items[i]);
    for (size_t i = 0; i < after.count; i++)
        if (!words_contain(before, after.items[i]))
            return FAIL(error,
                        "the recipe would work out the new number %s, which may be a rate; scale a rate with "
                        "--lr-scaling",
                        after.items[i]);
    return true;
}

/* The worker's words and variables, each without its flag or key. */
static struct words values_of(const struct plan *plan)
{
    struct words values = {0};
    for (size_t i = 0; i < plan->worker.count; i++) {
        const char *word = plan->worker.items[i], *equals = strchr(word, '=');
        words_add(&values, equals ? equals + 1 : word);
    }
    for (size_t i = 0; i < plan->env.count; i++)
        if (plan->env.entries[i].value)
            words_add(&values, plan->env.entries[i].value);
    return values;
}

static struct words values_only_in(const struct plan *plan, const struct plan *other)
{
    struct words all = values_of(plan), others = values_of(other), own = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!words_contain(others, all.items[i]))
            words_add(&own, all.items[i]);
    return own;
}

static bool are_siblings(const char *a, const char *b)
{
    return text_equal(path_folder(path_normalize(a)), path_folder(path_normalize(b)));
}

/* A recipe may pick the next free folder, as in runs/exp${len(glob('runs/exp*'))}. */
bool same_experiment_folder(const struct plan *last, const struct plan *next, struct error *error)
{
    struct words dropped = values_only_in(last, next), added = values_only_in(next, last);
    for (size_t i = 0; i < added.count; i++)
        if (file_exists(added.items[i]))
            return true;
    for (size_t i = 0; i < dropped.count; i++)
        for (size_t j = 0; file_is_folder(dropped.items[i]) && j < added.count; j++)
            if (are_siblings(dropped.items[i], added.items[j]))
                return FAIL(error, "the worker would leave '%s' and start afresh in '%s'", dropped.items[i],
                            added.items[j]);
    return true;
}
