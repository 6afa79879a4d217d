/* The recipe that repeats a run: the whole merged recipe, with the values that this run used. The batch is
 * kept as a global one, so that the same experiment runs on another number of devices. */
#include "planner.h"

#include <string.h>

#include "trainrun/base/env.h"
#include "trainrun/base/path.h"
#include "trainrun/base/quote.h"

struct recorder {
    struct planner *planner;
    struct doc_node *doc, *set, *options, *refuse;
    struct table secrets; /* those that the text refers to */
};

static const struct position nowhere;

static struct doc_node *copy_of(const struct doc_node *node, enum doc_kind kind)
{
    struct doc_node *copy = doc_new(kind, nowhere);
    for (size_t i = 0; node && i < node->members.count && kind == DOC_MAP; i++)
        doc_put(copy, doc_key_at(node, i), nowhere, doc_member_at(node, i)->value);
    if (node && kind == DOC_LIST && node->kind != DOC_LIST)
        doc_append(copy, node);
    for (size_t i = 0; node && i < node->count; i++)
        doc_append(copy, node->items[i]);
    return copy;
}

static struct doc_node *copy_without(const struct doc_node *map, const char *const *keys)
{
    struct doc_node *copy = doc_new(DOC_MAP, nowhere);
    for (size_t i = 0; map && i < map->members.count; i++)
        if (text_index(doc_key_at(map, i), keys) < 0)
            doc_put(copy, doc_key_at(map, i), nowhere, doc_member_at(map, i)->value);
    return copy;
}

static void put_text(struct doc_node *map, const char *key, const char *text)
{
    doc_put(map, key, nowhere, doc_scalar(text, STYLE_QUOTED, nowhere));
}

static void add_rule(struct recorder *recorder, const char *condition, const char *message)
{
    struct doc_node *rule = doc_new(DOC_MAP, nowhere);
    put_text(rule, "if", condition);
    put_text(rule, "message", message);
    doc_append(recorder->refuse, rule);
}

static const char *variable_holding(const struct table *env, const char *secret)
{
    for (size_t i = 0; i < env->count; i++)
        if (text_equal(env->entries[i].value, secret) && text_is_name(env->entries[i].key) &&
            env_looks_secret(env->entries[i].key, secret))
            return env->entries[i].key;
    return NULL;
}

/* A template for `text`, in which a secret is a reference to the variable that holds it. */
static const char *without_secrets(struct recorder *recorder, const char *text, size_t from)
{
    struct words secrets = recorder->planner->plan->secrets;
    for (size_t i = from; i < secrets.count; i++) {
        if (!strstr(text, secrets.items[i]))
            continue;
        const char *name = variable_holding(&recorder->planner->env, secrets.items[i]);
        struct words pieces = text_split(text, secrets.items[i]);
        for (size_t j = 0; j < pieces.count; j++)
            pieces.items[j] = without_secrets(recorder, pieces.items[j], i + 1);
        if (name)
            table_set(&recorder->secrets, name, "");
        else
            add_rule(recorder, "True",
                     "the run used a secret that no variable held, and a record holds none");
        return words_join(pieces, name ? text_format("${env.%s}", name) : ENV_HIDDEN);
    }
    return expr_escape(text);
}

static const struct doc_node *literal(struct recorder *recorder, struct value value)
{
    const char *text = value.kind == VALUE_PLACEHOLDER ? "random" : value_to_text(value);
    return doc_scalar(without_secrets(recorder, text, 0), value_is_number(value) ? STYLE_PLAIN : STYLE_QUOTED,
                      nowhere);
}

static const struct doc_node *literal_list(struct recorder *recorder, struct value list)
{
    struct doc_node *node = doc_new(DOC_LIST, nowhere);
    for (size_t i = 0; i < list.count; i++)
        doc_append(node, literal(recorder, list.items[i]));
    return node;
}

static const struct setting *setting_of(const struct recorder *recorder, const char *name)
{
    return table_get(&recorder->planner->settings, name);
}

static void set_value(struct recorder *recorder, const char *name, const char *from)
{
    doc_put(recorder->set, name, nowhere, literal(recorder, setting_of(recorder, from)->value));
}

static void record_batch(struct recorder *recorder)
{
    const struct recipe *recipe = recorder->planner->recipe;
    const struct setting *steps = setting_of(recorder, "grad_accum");
    bool sized = setting_of(recorder, "global_batch_size")->strength;
    if (sized)
        set_value(recorder, "global_batch_size", "global_batch_size");
    else if (setting_of(recorder, "batch_size")->strength)
        set_value(recorder, "batch_size", "batch_size");
    if (sized && (steps->value.integer > 1 || setting_of(recorder, "max_batch_size")->strength))
        set_value(recorder, "max_batch_size", "batch_size");
    else if (recipe_takes(recipe, "grad_accum"))
        set_value(recorder, "grad_accum", "grad_accum");
    if ((sized && !recipe->worker_scales_lr) || recorder->planner->job->elastic_nodes)
        return;
    int world = recorder->planner->job->world_size;
    const char *reason = sized ? "its worker scales the rate by their number"
                               : "trainrun was not told its batch size, so the global batch would change";
    add_rule(
        recorder, text_format("world_size != %d", world),
        text_format("this run had %d devices and cannot be repeated on ${world_size}: %s", world, reason));
}

/* An option that only spells a standard setting is left out, or it would contradict a new value of that. */
static bool spells_another(const struct recipe *recipe, const char *name)
{
    struct table names = {0};
    for (size_t i = 0; i < STANDARD_OPTIONS; i++) {
        const struct recipe_option *option = recipe->options.entries[i].value;
        if (option->from)
            expr_mentions(option->from, NULL, &names);
    }
    return table_get(&names, name);
}

static void record_option(struct recorder *recorder, const struct recipe_option *option)
{
    const struct recipe *recipe = recorder->planner->recipe;
    const char *name = option->spec.name;
    const struct setting *setting = setting_of(recorder, name);
    bool is_batch = text_ends_with(name, "batch_size") || text_equal(name, "grad_accum");
    /* Nodes of unequal size have no count that could be asked for again. */
    bool is_count = text_equal(name, "gpus") || text_equal(name, "nodes");
    bool unused = option->standard ? is_batch || (is_count && recorder->planner->job->uneven) ||
                                         !recipe_takes(recipe, name)
                                   : spells_another(recipe, name);
    bool unscaled = text_equal(name, "reference_batch") && !setting_of(recorder, "scaled_lr")->derived;
    struct doc_node *entry = copy_without(doc_get(recorder->options, name), LIST_OF("env"));
    if (setting->value.kind != VALUE_NONE && !unused && !unscaled) {
        /* A default stays one where the recipe can tell it from what was given. */
        bool tells = !option->standard || recipe_uses(recipe, "args") || recipe_uses(recipe, "given()");
        if (setting->strength > BY_DEFAULT || !option->declared || !tells ||
            text_index(name, LIST_OF("gpus", "nodes", "seed", "dir", "python")) >= 0)
            set_value(recorder, name, name);
        else
            doc_put(entry, "default", nowhere, literal(recorder, setting->value));
    }
    if (option->declared)
        doc_put(recorder->options, name, nowhere, entry);
}

static void record_variables(struct recorder *recorder)
{
    const struct planner *planner = recorder->planner;
    struct doc_node *env = doc_new(DOC_MAP, nowhere),
                    *forward = copy_of(doc_get(recorder->doc, "forward"), DOC_LIST);
    for (size_t i = 0; i < planner->given_env.count; i++) {
        const char *name = planner->given_env.entries[i].key, *value = planner->given_env.entries[i].value;
        if (env_looks_secret(name, value))
            table_set(&recorder->secrets, name, "");
        put_text(env, name,
                 env_looks_secret(name, value) ? text_format("${env.%s}", name)
                                               : without_secrets(recorder, value, 0));
    }
    struct words patterns = planner_option_all(planner, "forward");
    for (size_t i = 0; i < patterns.count; i++)
        doc_append(forward, literal(recorder, value_text(patterns.items[i])));
    if (env->members.count)
        doc_put(recorder->doc, "given_env", nowhere, env);
    if (forward->count)
        doc_put(recorder->doc, "forward", nowhere, forward);
}

static bool record_words(struct recorder *recorder)
{
    struct planner *planner = recorder->planner;
    struct value rest, program;
    if (!planner_rest(planner, &rest) || !planner->scope.lookup(planner, "program", &program, planner->error))
        return false;
    if (rest.count)
        doc_put(recorder->doc, "rest", nowhere, literal_list(recorder, rest));
    if (!planner->request->target)
        return true;
    struct doc_node *lets = copy_of(doc_get(recorder->doc, "let"), DOC_MAP),
                    *words = copy_of(literal_list(recorder, program), DOC_LIST);
    if (planner->request->target_kind != TARGET_PROGRAM)
        words->items[0] = doc_scalar("${python}", STYLE_QUOTED, nowhere);
    doc_put(lets, "program", nowhere, words);
    doc_put(recorder->doc, "let", nowhere, lets);
    return true;
}

bool plan_experiment(struct planner *planner)
{
    const struct recipe *recipe = planner->recipe;
    struct recorder recorder = {planner,
                                doc_new(DOC_MAP, nowhere),
                                doc_new(DOC_MAP, nowhere),
                                copy_of(doc_get(recipe->doc, "options"), DOC_MAP),
                                doc_new(DOC_LIST, nowhere),
                                {0}};
    struct doc_node *doc = recorder.doc;
    doc_put(doc, "version", nowhere, doc_scalar(text_format("%d", RECIPE_VERSION), STYLE_PLAIN, nowhere));
    doc_put(doc, "set", nowhere, recorder.set);
    const struct doc_node *others = copy_without(recipe->doc, LIST_OF("version", "set"));
    for (size_t i = 0; i < others->members.count; i++)
        doc_put(doc, doc_key_at(others, i), nowhere, doc_member_at(others, i)->value);
    for (size_t i = 0; i < recipe->options.count; i++)
        record_option(&recorder, recipe->options.entries[i].value);
    doc_put(doc, "options", nowhere, recorder.options);
    record_batch(&recorder);
    record_variables(&recorder);
    for (const char *const *key = LIST_OF("launcher", "mpi", "bind", "devices"); *key; key++)
        if (planner_option(planner, *key) &&
            (!text_equal(*key, "devices") || text_equal(planner_option(planner, *key), "cpu")))
            put_text(doc, *key, planner_option(planner, *key));
    if (planner->is_rank && !recipe->mpi &&
        (planner->around.engine == RANKS_OPENMPI || planner->around.engine == RANKS_HYDRA))
        put_text(doc, "mpi", "True");
    if (!record_words(&recorder))
        return false;
    /* Relative paths in the words must mean the same from any folder. */
    doc_put(doc, "cwd", nowhere,
            literal(&recorder, value_text(path_absolute(planner->plan->cwd ? planner->plan->cwd : "."))));
    for (size_t i = 0; i < recorder.secrets.count; i++)
        add_rule(&recorder, text_format("env.%s == None", recorder.secrets.entries[i].key),
                 text_format("set %s: the run used it, and a record holds no secret",
                             recorder.secrets.entries[i].key));
    const struct doc_node *rules = copy_of(doc_get(recipe->doc, "refuse"), DOC_LIST);
    for (size_t i = 0; i < rules->count; i++)
        doc_append(recorder.refuse, rules->items[i]);
    if (recorder.refuse->count)
        doc_put(doc, "refuse", nowhere, recorder.refuse);
    planner->plan->experiment = doc;
    return true;
}

const char *plan_experiment_text(const struct plan *plan, const char *seed)
{
    struct doc_node *doc = copy_of(plan->experiment, DOC_MAP), *set = copy_of(doc_get(doc, "set"), DOC_MAP);
    if (seed)
        doc_put(set, "seed", nowhere, doc_scalar(seed, STYLE_PLAIN, nowhere));
    doc_put(doc, "set", nowhere, set);
    const char *yaml = doc_write_yaml(doc);
    return yaml ? text_format("# A recorded run of '%s'. Repeat it with: trainrun experiment.yaml\n%s",
                              quote_one_line(plan->recipe), yaml)
                : NULL;
}
