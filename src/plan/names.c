/* What a recipe's expressions can see. Its own options and lets come first, so a name that a later release
 * adds here never changes an existing recipe. */
#include "planner.h"

#include "trainrun/base/arena.h"
#include "trainrun/base/file.h"
#include "trainrun/base/path.h"
#include "trainrun/base/placeholder.h"
#include "trainrun/machine/cpus.h"
#include "trainrun/machine/network.h"

static struct value environment_value(const struct table *env, const struct table *changes)
{
    struct table merged = {0}, *map = NEW(struct table);
    table_update(&merged, env);
    /* The exported settings come last, so they would be here or not by the order of evaluation. */
    for (size_t i = 0; i < changes->count; i++)
        if (!text_starts_with(changes->entries[i].key, "TRAINRUN_"))
            table_set(&merged, changes->entries[i].key, changes->entries[i].value);
    for (size_t i = 0; i < merged.count; i++)
        if (merged.entries[i].value)
            table_set(map, merged.entries[i].key, value_boxed(value_text(merged.entries[i].value)));
    return value_map(map);
}

static bool fact_env(struct planner *planner, struct value *out)
{
    return give(out, environment_value(&planner->env, &(struct table){0}));
}

static bool fact_worker_env(struct planner *planner, struct value *out)
{
    return planner_once(planner, "the environment", resolve_env) &&
           give(out, environment_value(&planner->env, &planner->plan->env));
}

static bool fact_program(struct planner *planner, struct value *out)
{
    const struct request *request = planner->request;
    struct setting python;
    struct words words = {0};
    if (!setting_final(planner, "python", &python))
        return false;
    if (request->target && request->target_kind != TARGET_PROGRAM)
        words_add(&words, python.value.text);
    if (request->target_kind == TARGET_MODULE)
        words_add(&words, "-m");
    if (request->target)
        words_add(&words, request->target);
    return give(out, value_words(words));
}

static bool fact_hosts(struct planner *planner, struct value *out)
{
    struct setting nodes;
    if (!setting_final(planner, "nodes", &nodes))
        return false;
    *out = value_list();
    for (size_t i = 0; i < planner->job->hosts.count; i++)
        value_append(out, value_text(planner->job->hosts.items[i].name));
    return true;
}

static bool fact_engine(struct planner *planner, struct value *out)
{
    return planner_once(planner, "the launcher", resolve_launcher) &&
           give(out, value_text(launcher_names[planner->job->launcher]));
}

static bool fact_processes(struct planner *planner, struct value *out)
{
    if (!planner_once(planner, "the launcher", resolve_launcher))
        return false;
    bool one_per_node = planner->job->launcher == LAUNCHER_NONE && !planner->is_rank;
    return give(out, value_int(one_per_node ? planner->job->nodes : planner->job->world_size));
}

static bool fact_is_rank(struct planner *planner, struct value *out)
{
    return give(out, value_bool(planner->around.standing == STANDING_RANK ||
                                (planner->around.standing == STANDING_NODE &&
                                 planner->around.engine == RANKS_SLURM)));
}

static bool fact_in_allocation(struct planner *planner, struct value *out)
{
    return give(out, value_bool(planner->around.standing == STANDING_ALLOCATION));
}

static bool fact_mpi_flavor(struct planner *planner, struct value *out)
{
    return give(out, value_text(mpi_flavor_name(mpi_flavor(&planner->env))));
}

static bool fact_bind(struct planner *planner, struct value *out)
{
    const char *mode;
    return planner_bind_mode(planner, &mode) && give(out, value_text(mode));
}

static bool fact_cpu_count(struct planner *planner, struct value *out)
{
    int granted = planner->around.standing == STANDING_ALLOCATION ? planner->around.cpus_per_node : 0;
    return give(out, value_int(granted ? granted : cpus_online(&planner->machine)));
}

static bool fact_core_count(struct planner *planner, struct value *out)
{
    int cores = cpus_cores(&planner->machine);
    return give(out, cores ? value_int(cores) : value_none());
}

static bool fact_local_address(struct planner *planner, struct value *out)
{
    return give(out, value_text(network_local_address(&planner->machine)));
}

static bool fact_bin_dir(struct planner *planner, struct value *out)
{
    return give(out, value_text(path_folder(planner->request->trainrun)));
}

/* Beside the program in a build folder, under share/ once installed. */
static bool fact_examples_dir(struct planner *planner, struct value *out)
{
    const char *folder = path_folder(planner->request->trainrun), *beside = path_join(folder, "examples");
    return give(out, value_text(file_is_folder(beside)
                                    ? beside
                                    : path_normalize(path_join(folder, "../share/trainrun/examples"))));
}

static bool fact_write_files(struct planner *planner, struct value *out)
{
    struct words words = {0};
    if (!planner_once(planner, "'files'", resolve_files))
        return false;
    WORDS_ADD(&words, planner->request->trainrun, STAGE_FLAG, "write");
    for (size_t i = 0; i < planner->plan->file_count; i++)
        WORDS_ADD(&words, planner->plan->files[i].path, planner->plan->files[i].text);
    return give(out, value_words(words));
}

static const struct fact {
    const char *name;
    bool (*get)(struct planner *planner, struct value *out);
    enum placeholder deferred; /* where there is no function */
} facts[] = {
    {"rest", .get = planner_rest},
    {"args", .get = planner_args},
    {"program", .get = fact_program},
    {"env", .get = fact_env},
    {"worker_env", .get = fact_worker_env},
    {"hosts", .get = fact_hosts},
    {"engine", .get = fact_engine},
    {"processes", .get = fact_processes},
    {"is_rank", .get = fact_is_rank},
    {"in_allocation", .get = fact_in_allocation},
    {"mpi_flavor", .get = fact_mpi_flavor},
    {"bind", .get = fact_bind},
    {"cpu_count", .get = fact_cpu_count},
    {"core_count", .get = fact_core_count},
    {"local_address", .get = fact_local_address},
    {"bin_dir", .get = fact_bin_dir},
    {"examples_dir", .get = fact_examples_dir},
    {"write_files", .get = fact_write_files},
    {"rank", .deferred = PLACEHOLDER_RANK},
    {"local_rank", .deferred = PLACEHOLDER_LOCAL_RANK},
    {"node_rank", .deferred = PLACEHOLDER_NODE_RANK},
    {"master_addr", .deferred = PLACEHOLDER_MASTER_ADDR},
    {"master_port", .deferred = PLACEHOLDER_MASTER_PORT},
    {"cpus_per_rank", .deferred = PLACEHOLDER_CPUS_PER_RANK},
};

static const char *const derived_settings[] = {"world_size", "scaled_lr", NULL};
static const char *const functions[] = {"given()", "exists()", "readable()", "realpath()", "glob()", NULL};

static const struct fact *find_fact(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (text_equal(facts[i].name, name))
            return &facts[i];
    return NULL;
}

static bool evaluate(struct planner *planner, const char *name, struct value *value)
{
    const struct expr *let = table_get(&planner->recipe->lets, name);
    const struct fact *fact = find_fact(name);
    if (let)
        return expr_eval(let, &planner->scope, NULL, value, planner->error);
    if (!fact)
        return FAIL(planner->error, "unknown name '%s'", name);
    if (fact->get)
        return fact->get(planner, value);
    return give(value, fact->deferred == PLACEHOLDER_LOCAL_RANK && planner->local_rank
                           ? *planner->local_rank
                           : value_placeholder(placeholder_marker(fact->deferred)));
}

static bool lookup(void *context, const char *name, struct value *value, struct error *error)
{
    static const struct value in_progress;
    struct planner *planner = context;
    const struct recipe_option *option = planner_recipe_option(planner, name);
    struct setting setting;
    if (option || text_index(name, derived_settings) >= 0)
        return setting_final(planner, name, &setting) && give(value, setting_spelled(option, setting.value));
    const struct value *known = table_get(&planner->names, name);
    if (known == &in_progress)
        return FAIL(error, "'%s' depends on itself", name);
    if (known)
        return give(value, *known);
    table_set(&planner->names, name, &in_progress);
    if (!evaluate(planner, name, value))
        return false;
    table_set(&planner->names, name, value_boxed(*value));
    return true;
}

void planner_open_scope(struct planner *planner)
{
    planner->scope = (struct scope){lookup, planner_call, planner, 0, 0};
}

static bool unknown_name(const struct recipe *recipe, const char *name, struct position where,
                         struct error *error)
{
    bool function = text_ends_with(name, "()");
    struct words known = function ? expr_function_names() : table_keys(&recipe->options);
    words_add_list(&known, function ? functions : derived_settings);
    for (size_t i = 0; !function && i < COUNT_OF(facts); i++)
        words_add(&known, facts[i].name);
    words_extend(&known, function ? (struct words){0} : table_keys(&recipe->lets));
    FAIL_AT(error, where, "unknown %s '%s'", function ? "function" : "name", name);
    if (text_index(name, LIST_OF("options", "settings")) >= 0)
        return HELP(error, "an option is used by its name alone, as in ${batch_size}");
    if (text_nearest(name, known.items) || function)
        return SUGGEST(error, name, known.items);
    if (text_equal(name, text_upper(name)))
        return HELP(error, "for an environment variable, write env.%s", name);
    return HELP(error, "declare it, as in 'options: {%s: DEFAULT}', or put quotes around it if it is text",
                name);
}

bool plan_check_names(const struct recipe *recipe, struct error *error)
{
    for (size_t i = 0; i < recipe->mentions.count; i++) {
        const char *name = recipe->mentions.entries[i].key;
        if (!table_get(&recipe->options, name) && !table_get(&recipe->lets, name) && !find_fact(name) &&
            text_index(name, derived_settings) < 0 && text_index(name, functions) < 0)
            return unknown_name(recipe, name, *(const struct position *)recipe->mentions.entries[i].value,
                                error);
    }
    return true;
}
