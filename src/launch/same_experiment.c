#include "same_experiment.h"

#include <ctype.h>
#include <string.h>

#include "trainrun/base/file.h"
#include "trainrun/base/number.h"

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

/* What differs between two commands. */
struct changes {
    bool finds_more;            /* anything but a new number that names nothing */
    const char *left, *entered; /* a folder, and the free one that takes its place */
};

static const char *without_digits(const char *text)
{
    char *kept = text_copy(text), *end = kept;
    for (; *text; text++)
        if (!isdigit((unsigned char)*text))
            *end++ = *text;
    *end = '\0';
    return kept;
}

static const char *without_key(const char *word)
{
    return strchr(word, '=') ? strchr(word, '=') + 1 : word;
}

static void compare(const char *before, const char *after, struct changes *changes)
{
    if (!before || !after || !text_equal(without_digits(before), without_digits(after))) {
        changes->finds_more |= before || after;
    } else if (!text_equal(before, after)) {
        changes->finds_more |= file_exists(without_key(after));
        if (file_is_folder(without_key(before)))
            *changes = (struct changes){changes->finds_more, without_key(before), without_key(after)};
    }
}

/* A recipe may pick the next free folder, as in runs/exp${len(glob('runs/exp*'))}. */
bool same_experiment_folder(const struct plan *last, const struct plan *next, struct error *error)
{
    struct changes changes = {.finds_more = last->worker.count != next->worker.count ||
                                            last->env.count != next->env.count};
    for (size_t i = 0; i < last->worker.count && !changes.finds_more; i++)
        compare(last->worker.items[i], next->worker.items[i], &changes);
    for (size_t i = 0; i < last->env.count; i++)
        compare(last->env.entries[i].value, table_get(&next->env, last->env.entries[i].key), &changes);
    return changes.finds_more || !changes.left ||
           FAIL(error, "the worker would leave '%s' and start afresh in '%s'", changes.left, changes.entered);
}
