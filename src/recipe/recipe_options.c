/* A recipe's `options`, turned into rows for the option parser. */
#include "loading.h"

#include <ctype.h>
#include <string.h>

#include "trainrun/base/arena.h"

static const char *const type_names[] = {"text", "path", "int", "float", "bool", "switch", NULL};

static bool read_as(const struct doc_node *node, const char *what, struct option spec, struct value *value,
                    struct error *error)
{
    return doc_expect(node, DOC_SCALAR, what, error) &&
           (option_convert(&spec, what, node->text, value, error) || LOCATE(error, node->where));
}

bool recipe_read_boolean(const struct doc_node *node, const char *what, bool *truth, struct error *error)
{
    struct value value = value_bool(*truth);
    bool ok = !node || read_as(node, what, (struct option){.type = OPTION_BOOL}, &value, error);
    *truth = ok && value.integer;
    return ok;
}

static bool read_bound(const struct doc_node *node, const char *what, bool *has, double *bound,
                       struct error *error)
{
    struct value value;
    if (!node)
        return true;
    *has = read_as(node, what, (struct option){.type = OPTION_FLOAT}, &value, error);
    *bound = *has ? value.real : 0;
    return *has;
}

static bool read_text(const struct doc_node *node, const char *what, const char **text, struct error *error)
{
    if (node && node->kind == DOC_SCALAR)
        *text = node->text;
    return !node || doc_expect(node, DOC_SCALAR, what, error);
}

static bool read_type(const struct doc_node *entry, struct recipe_option *option, struct error *error)
{
    const struct doc_node *type = doc_get(entry, "type"), *fallback = doc_get(entry, "default");
    struct value name;
    if (!type) {
        /* As text, `false` would be true in every condition. */
        int boolean = fallback && !option->standard && fallback->text && fallback->style == STYLE_PLAIN
                          ? text_index(text_lower(fallback->text), LIST_OF("false", "true"))
                          : -1;
        if (boolean >= 0)
            option->spec.type = boolean ? OPTION_BOOL : OPTION_SWITCH;
        return true;
    }
    if (!read_as(type, "'type'", (struct option){.choices = type_names}, &name, error))
        return false;
    option->spec.type = (enum option_type)text_index(name.text, type_names);
    bool fractional_epochs = text_equal(option->spec.name, "epochs") && option->spec.type == OPTION_FLOAT;
    if (option->standard && option->spec.type != option->standard->type && !fractional_epochs)
        return FAIL_AT(error, type->where, "'%s' is a standard setting, whose type is %s", option->spec.name,
                       type_names[option->standard->type]);
    return true;
}

static bool read_choices(const struct doc_node *node, struct recipe_option *option, struct error *error)
{
    struct words choices = {0};
    if (!node)
        return true;
    bool renames = node->kind == DOC_MAP && option->standard && option->standard->choices;
    if (!renames &&
        (!doc_expect(node, DOC_LIST, "'choices'", error) || !doc_words(node, "'choices'", &choices, error)))
        return false;
    for (size_t i = 0; i < node->members.count; i++)
        if (!doc_expect(doc_member_at(node, i)->value, DOC_SCALAR, "a choice", error) ||
            !doc_words(doc_member_at(node, i)->value, "a choice", &choices, error))
            return false;
    option->standard_choices = table_keys(&node->members);
    struct words meanings = renames ? option->standard_choices : choices;
    if (!meanings.count || meanings.count > RECIPE_MAX_OPTIONS)
        return FAIL_AT(error, node->where, "'choices' must have between 1 and %d items", RECIPE_MAX_OPTIONS);
    struct value value;
    for (size_t i = 0; i < meanings.count; i++)
        if (!option_convert(&option->spec, "a choice", meanings.items[i], &value, error))
            return LOCATE(error, node->where);
    option->spec.choices = choices.items;
    return true;
}

static bool read_flags(const struct doc_node *entry, struct recipe_option *option, struct error *error)
{
    const struct doc_node *node = doc_get(entry, "flags");
    struct words flags = {0};
    if (option->spec.positional) {
        option->spec.flags = NULL;
        option->spec.required |= !doc_get(entry, "default");
        return (!node && option->spec.type != OPTION_SWITCH) ||
               FAIL_AT(error, entry->where, "a positional option has no flags and is not a switch");
    }
    if (!node && !option->standard)
        words_add(&flags, text_format("--%s", text_replace(option->spec.name, "_", "-")));
    if (node && !doc_words(node, "'flags'", &flags, error))
        return false;
    if (node || !option->standard)
        option->spec.flags = flags.items;
    for (size_t i = 0; i < flags.count; i++) {
        const char *flag = flags.items[i];
        if (*flag != '-' || !flag[strspn(flag, "-")] || isdigit((unsigned char)flag[1]) ||
            strpbrk(flag, " =,"))
            return FAIL_AT(error, entry->where, "'%s' is not a flag", flag) ||
                   HELP(error, "write flags as a list, such as [-b, --batch-size]");
        if (text_equal(flag, "--dry-run"))
            return FAIL_AT(error, entry->where, "--dry-run is trainrun's own flag");
    }
    return true;
}

static bool compile_default(struct compiler *compiler, const struct doc_node *node,
                            struct recipe_option *option)
{
    if (!node || doc_is_null(node))
        return true;
    option->spec.shown_default = node->text && *node->text ? node->text : NULL;
    return recipe_compile_template(compiler, node, text_format("the default of '%s'", option->spec.name),
                                   &option->fallback);
}

static struct recipe_option *option_named(const struct recipe *recipe, const char *name)
{
    return (struct recipe_option *)table_get(&recipe->options, name);
}

/* `scaling` and `reference_batch` under `lr` are the defaults of two other settings. */
static bool compile_scaling(struct compiler *compiler, const struct doc_node *entry, const char *name,
                            struct recipe *recipe)
{
    const struct doc_node *scaling = doc_get(entry, "scaling"),
                          *reference = doc_get(entry, "reference_batch");
    if ((scaling || reference) && !text_equal(name, "lr"))
        return FAIL_AT(compiler->error, entry->where,
                       "'scaling' and 'reference_batch' belong under the option 'lr'");
    if (scaling && text_equal(scaling->text, "worker")) {
        recipe->worker_scales_lr = true;
        scaling = NULL;
    }
    return compile_default(compiler, scaling, option_named(recipe, "lr_scaling")) &&
           compile_default(compiler, reference, option_named(recipe, "reference_batch"));
}

/* Which values it takes. */
static bool read_domain(const struct doc_node *entry, struct recipe_option *option, struct error *error)
{
    const struct option *standard = option->standard;
    struct option *spec = &option->spec;
    if (!read_type(entry, option, error) || !read_choices(doc_get(entry, "choices"), option, error))
        return false;
    /* A word such as `auto` could stand for a number outside the recipe's range. */
    if (doc_get(entry, "min") || doc_get(entry, "max"))
        spec->keyword = NULL;
    if (!read_bound(doc_get(entry, "min"), "'min'", &spec->has_min, &spec->min, error) ||
        !read_bound(doc_get(entry, "max"), "'max'", &spec->has_max, &spec->max, error))
        return false;
    /* A recipe may narrow a standard setting's range, but the arithmetic relies on its ends. */
    if (standard && standard->has_min) {
        spec->min = spec->min > standard->min ? spec->min : standard->min;
        spec->max = spec->max < standard->max ? spec->max : standard->max;
    }
    return true;
}

/* How it is typed and shown. */
static bool read_syntax(const struct doc_node *entry, struct recipe_option *option, struct error *error)
{
    struct option *spec = &option->spec;
    spec->flags = option->standard ? option->standard->flags : NULL;
    if (!recipe_read_boolean(doc_get(entry, "required"), "'required'", &spec->required, error) ||
        !recipe_read_boolean(doc_get(entry, "keep_text"), "'keep_text'", &spec->keep_text, error) ||
        !recipe_read_boolean(doc_get(entry, "positional"), "'positional'", &spec->positional, error))
        return false;
    if (!read_text(doc_get(entry, "help"), "'help'", &spec->help, error) ||
        !read_text(doc_get(entry, "bare"), "'bare'", &spec->bare, error))
        return false;
    return read_flags(entry, option, error);
}

static bool compile_option(struct compiler *compiler, const struct doc_node *entry,
                           struct recipe_option *option)
{
    struct error *error = compiler->error;
    option->declared = true;
    if (!read_domain(entry, option, error) || !read_syntax(entry, option, error) ||
        !read_text(doc_get(entry, "env"), "'env'", &option->variable, error))
        return false;
    return compile_default(compiler, doc_get(entry, "default"), option) &&
           recipe_compile_expression(compiler, doc_get(entry, "from"), "'from'", &option->from) &&
           recipe_compile_expression(compiler, doc_get(entry, "in_args"), "'in_args'", &option->in_args);
}

static bool add_row(struct recipe *recipe, struct table *owners, const struct option *spec,
                    struct position where, struct error *error)
{
    for (const char *const *flag = spec->flags; flag && *flag; flag++) {
        if (table_get(owners, *flag))
            return FAIL_AT(error, where, "the flag %s belongs to both '%s' and '%s'", *flag,
                           (const char *)table_get(owners, *flag), spec->name);
        table_set(owners, *flag, spec->name);
    }
    APPEND(recipe->flags.items, recipe->flags.count, spec); /* NOLINT(bugprone-sizeof-expression) */
    return true;
}

static bool check_name(const char *name, struct position where, struct error *error)
{
    if (text_equal(name, "help") || text_index(name, recipe_derived_settings) >= 0)
        return FAIL_AT(error, where, "trainrun sets '%s' itself, so an option cannot have that name", name);
    if (!text_is_name(name))
        return FAIL_AT(error, where, "'%s' cannot be an option's name", name) ||
               HELP(error, "use letters, digits and '_', or write the flag itself, as in '--%s'", name);
    for (size_t i = 0; i < STANDARD_OPTIONS; i++)
        if (!text_equal(name, recipe_standard_options[i].name) &&
            text_equal(text_lower(name), recipe_standard_options[i].name))
            return FAIL_AT(error, where, "'%s' is a standard setting in the wrong case", name) ||
                   HELP(error, "did you mean '%s'?", recipe_standard_options[i].name);
    return true;
}

bool recipe_compile_options(struct compiler *compiler, struct recipe *recipe)
{
    static const char *const help_flags[] = {"-h", "--help", NULL};
    static const struct option help = {"help", help_flags, OPTION_SWITCH, .help = "Show this help"};
    const struct doc_node *options = doc_get(recipe->doc, "options");
    struct table owners = {0};
    for (size_t i = 0; i < STANDARD_OPTIONS; i++) {
        struct recipe_option *option = NEW(struct recipe_option);
        *option = (struct recipe_option){recipe_standard_options[i], &recipe_standard_options[i],
                                         .declared = false};
        option->spec.flags = NULL;
        table_set(&recipe->options, option->spec.name, option);
    }
    option_named(recipe, "preset")->spec.choices = table_keys(&recipe->presets).items;
    if (recipe->help != HELP_EXACT)
        add_row(recipe, &owners, &help, recipe->doc->where, compiler->error);
    if (options && options->members.count > RECIPE_MAX_OPTIONS)
        return FAIL_AT(compiler->error, options->where, "past the limit of %d options", RECIPE_MAX_OPTIONS);
    for (size_t i = 0; options && i < options->members.count; i++) {
        const char *name = doc_key_at(options, i);
        const struct doc_node *entry = doc_member_at(options, i)->value;
        struct recipe_option *option = option_named(recipe, name);
        if (!option) {
            option = NEW(struct recipe_option);
            option->spec = (struct option){name, .help = ""};
            table_set(&recipe->options, name, option);
        }
        if ((!option->standard && !check_name(name, entry->where, compiler->error)) ||
            !compile_option(compiler, entry, option) || !compile_scaling(compiler, entry, name, recipe) ||
            !add_row(recipe, &owners, &option->spec, entry->where, compiler->error))
            return false;
    }
    return compile_default(compiler, doc_get(recipe->doc, "dir"), option_named(recipe, "dir")) &&
           compile_default(compiler, doc_get(recipe->doc, "python"), option_named(recipe, "python"));
}
