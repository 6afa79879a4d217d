/* What the words after trainrun's own options mean. */
#include "cli.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"

void add_own_option(struct parsed *parsed, const char *name, const char *flag, struct value value)
{
    struct option *option = NEW(struct option);
    option->name = name;
    APPEND(parsed->items, parsed->count, (struct occurrence){option, flag, .value = value});
}

const struct recipe *load_named_recipe(const char *word, const struct table *env, struct error *error)
{
    const char *search_path = env_get(env, "TRAINRUN_PATH");
    struct recipe_file file;
    return recipe_find(word, search_path, &file, error) ? recipe_load(file, search_path, error) : NULL;
}

static const char *flag_of(const char *word)
{
    return text_slice(word, strcspn(word, "="));
}

/* A misplaced safety flag must not start a job. */
static bool take_dry_run(struct request *request, struct error *error)
{
    struct words kept = {0};
    bool literal = false;
    for (size_t i = 0; i < request->words.count; i++) {
        const char *word = request->words.items[i];
        struct parsed found;
        literal |= text_equal(word, "--");
        if (literal || !text_equal(flag_of(word), "--dry-run"))
            words_add(&kept, word);
        else if (!options_parse_leading(own_options(), (struct words){(const char *[]){word, NULL}, 1},
                                        &found, error))
            return false;
        else
            add_own_option(&request->options, "dry_run", "--dry-run", found.items[0].value);
    }
    request->words = kept;
    return true;
}

static bool refuse_unknown(const struct request *request, struct error *error)
{
    const struct recipe *recipe = request->recipe;
    const char *word = request->typed.rest.items[0], *flag = flag_of(word);
    bool is_flag = *word == '-' && word[1] && !text_equal(word, "--");
    FAIL(error, is_flag ? "the recipe '%s' has no option '%s'" : "the recipe '%s' takes no word '%s'",
         recipe->name, is_flag ? flag : word);
    const char *nearest = is_flag ? text_nearest(flag, options_flags(recipe->flags).items) : NULL;
    if (options_find(own_options(), flag) && !(nearest && text_equal(text_replace(nearest, "_", "-"), flag)))
        return HELP(error, "trainrun's own %s goes before the recipe's name", flag);
    if (nearest)
        return HELP(error, "did you mean '%s'?", nearest);
    return HELP(error,
                "see 'trainrun %s --help'; a recipe passes other words on where its command has ${rest}",
                request->options.rest.items[0]);
}

static void note_misplaced(const struct request *request, struct words *notes)
{
    const char *target = request->options.rest.items[0];
    for (size_t i = 0; i < request->typed.rest.count; i++) {
        const char *flag = flag_of(request->typed.rest.items[i]);
        if (text_index(flag, LIST_OF("--dry-run", "--dry_run", "--dryrun")) >= 0)
            words_add(notes,
                      text_format(
                          "warning: %s goes to the worker; for trainrun's dry run, put --dry-run before '%s'",
                          flag, target));
        else if (request->target ? is_placement_flag(flag)
                                 : options_find(own_options(), text_replace(flag, "_", "-")) &&
                                       !options_last(&request->typed, "help"))
            words_add(notes,
                      text_format("note: %s goes to the worker; as trainrun's option, it belongs before '%s'",
                                  flag, target));
    }
}

static bool read_recipe_words(struct request *request, bool *help, struct error *error)
{
    const struct recipe *recipe = request->recipe;
    if (!take_dry_run(request, error) ||
        !options_parse_argparse(recipe->flags, request->words, recipe->abbreviations, &request->typed, error))
        return false;
    struct words rest = request->typed.rest;
    *help = options_last(&request->typed, "help") ||
            (recipe->help == HELP_EXACT && (words_contain(rest, "-h") || words_contain(rest, "--help")));
    if (*help || !rest.count)
        return true;
    if (!recipe->forwards_unknown)
        return refuse_unknown(request, error);
    if (recipe_uses(recipe, "rest") || recipe_uses(recipe, "args") || !recipe_is_runnable(recipe))
        return true;
    return FAIL(error, "'%s' would be lost: the recipe '%s' forwards unknown words, but never uses them",
                rest.items[0], recipe->name) ||
           HELP(error, "add ${rest} to its command");
}

bool read_target(struct request *request, bool *help, struct words *notes, struct error *error)
{
    const struct parsed *options = &request->options;
    const struct occurrence *module = options_last(options, "module"),
                            *no_python = options_last(options, "no_python");
    if (!options->rest.count)
        return FAIL(error, "nothing to run: name a recipe, a script or a program") ||
               HELP(error, "see 'trainrun --list' and 'trainrun --help'");
    if (module && no_python)
        return FAIL(error, "%s and %s contradict each other", module->flag, no_python->flag);
    const char *word = options->rest.items[0];
    bool is_program = options->after_dashes || no_python;
    request->words = (struct words){options->rest.items + 1, options->rest.count - 1};
    if (module || is_program || !recipe_is_named_by(word)) {
        request->target = word;
        request->target_kind = module                                       ? TARGET_MODULE
                               : !is_program && text_ends_with(word, ".py") ? TARGET_SCRIPT
                                                                            : TARGET_PROGRAM;
        request->typed.rest = request->words;
    }
    request->recipe = load_named_recipe(request->target ? PROGRAM_RECIPE : word, request->machine.env, error);
    if (!request->recipe || (!request->target && !read_recipe_words(request, help, error)))
        return false;
    note_misplaced(request, notes);
    return true;
}
