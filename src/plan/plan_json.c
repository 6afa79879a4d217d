/* The plan as JSON. Its keys are a contract: add, never rename or remove. */
#include "trainrun/plan/plan.h"

static cJSON *env_json(const struct table *env)
{
    cJSON *object = cJSON_CreateObject();
    for (size_t i = 0; i < env->count; i++)
        if (env->entries[i].value)
            json_put(object, env->entries[i].key, json_text(env->entries[i].value));
    return object;
}

static cJSON *unset_json(const struct table *env)
{
    struct words names = {0};
    for (size_t i = 0; i < env->count; i++)
        if (!env->entries[i].value)
            words_add(&names, env->entries[i].key);
    return json_words(names);
}

static cJSON *host_json(const char *name, int slots)
{
    cJSON *host = cJSON_CreateObject();
    json_put(host, "name", json_text(name));
    json_put(host, "slots", json_value(value_int(slots)));
    return host;
}

static cJSON *hosts_json(const struct job *job)
{
    cJSON *hosts = cJSON_CreateArray();
    for (size_t i = 0; i < job->hosts.count; i++)
        cJSON_AddItemToArray(hosts, host_json(job->hosts.items[i].name, job->hosts.items[i].slots));
    if (!job->hosts.count && job->launcher != LAUNCHER_SRUN)
        cJSON_AddItemToArray(hosts, host_json("localhost", job->gpus));
    return hosts;
}

static cJSON *cpus_json(const struct binding *binding)
{
    return binding->cpu_count ? cJSON_CreateIntArray(binding->cpus, (int)binding->cpu_count)
                              : cJSON_CreateNull();
}

static cJSON *ranks_json(const struct plan *plan)
{
    cJSON *ranks = cJSON_CreateArray();
    for (size_t i = 0; i < plan->ranks.count; i++) {
        const struct rank_plan *rank = &plan->ranks.items[i];
        if (plan->job.launcher != LAUNCHER_LOCAL && !rank->binding.cpu_count)
            continue;
        cJSON *entry = cJSON_CreateObject();
        json_put(entry, "rank", json_value(value_int(rank->rank)));
        json_put(entry, "local_rank", json_value(value_int(rank->local_rank)));
        json_put(entry, "env", env_json(&rank->env));
        json_put(entry, "cpus", cpus_json(&rank->binding));
        json_put(
            entry, "memory_node",
            json_value(rank->binding.has_memory_node ? value_int(rank->binding.memory_node) : value_none()));
        json_put(entry, "argv", json_words(rank->argv));
        cJSON_AddItemToArray(ranks, entry);
    }
    return ranks;
}

static void add_values(cJSON *json, const struct plan *plan)
{
    cJSON *values = cJSON_AddObjectToObject(json, "values"),
          *origins = cJSON_AddObjectToObject(json, "origins");
    for (size_t i = 0; i < plan->values.count; i++) {
        const struct planned_value *planned = plan->values.entries[i].value;
        json_put(values, plan->values.entries[i].key, json_value(planned->value));
        json_put(origins, plan->values.entries[i].key, json_text(planned->origin));
    }
}

static void add_actions(cJSON *json, const struct plan *plan)
{
    cJSON *files = cJSON_AddObjectToObject(json, "files");
    for (size_t i = 0; i < plan->file_count; i++)
        json_put(files, plan->files[i].path, json_text(plan->files[i].text));
    json_put(json, "folders", json_words(plan->folders));
    json_put(json, "clears", json_words(plan->clears));
    cJSON *steps = cJSON_AddArrayToObject(json, "steps"),
          *outputs = cJSON_AddArrayToObject(json, "step_outputs");
    for (size_t i = 0; i < plan->step_count; i++) {
        cJSON_AddItemToArray(steps, json_words(plan->steps[i].argv));
        cJSON_AddItemToArray(outputs, json_text(plan->steps[i].output));
    }
}

static cJSON *deferred_json(const struct plan *plan)
{
    struct words names = {0};
    unsigned deferred = plan_placeholders(plan);
    for (enum placeholder which = 0; which < PLACEHOLDER_COUNT; which++)
        if (deferred >> which & 1 && !words_contain(names, placeholder_name(which)))
            words_add(&names, placeholder_name(which));
    return json_words(names);
}

static const char *show_markers(const char *text, const void *unused)
{
    (void)unused;
    return placeholder_show(text);
}

cJSON *plan_to_json(const struct plan *with_markers)
{
    const struct plan shown = plan_map_text(with_markers, show_markers, NULL), *plan = &shown;
    cJSON *json = cJSON_CreateObject();
    json_put(json, "version", json_value(value_int(PLAN_VERSION)));
    json_put(json, "recipe", json_text(plan->recipe));
    json_put(json, "launcher", json_text(launcher_names[plan->job.launcher]));
    json_put(json, "argv", json_words(plan->argv));
    json_put(json, "worker", json_words(plan->worker));
    json_put(json, "env", env_json(&plan->env));
    json_put(json, "unset", unset_json(&plan->env));
    json_put(json, "cwd", json_text(plan->cwd));
    add_values(json, plan);
    json_put(json, "hosts", hosts_json(&plan->job));
    json_put(json, "vendor", json_text(plan->vendor));
    json_put(json, "ranks", ranks_json(plan));
    add_actions(json, plan);
    json_put(json, "deferred", deferred_json(with_markers));
    return json;
}
