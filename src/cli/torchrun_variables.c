#include "torchrun_variables.h"

#include "target.h"
#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"
#include "trainrun/base/number.h"

static bool take_variable(struct request *request, const struct config_row *row, const char *variable,
                          struct error *error)
{
    const char *text = env_nonempty(request->machine.env, variable);
    struct option option = row->option;
    struct value value;
    if (!text || config_asked(config_origin_of(&request->config, row)))
        return true;
    if (option.type == OPTION_SWITCH)
        option.type = OPTION_INT;
    if (!option_convert(&option, variable, text, &value, error))
        return false;
    /* Operators spell out torchrun's defaults, which must not ask for a parent. */
    bool is_off = row->option.type == OPTION_SWITCH
                      ? !value.integer
                      : row->traits & CONFIG_SUPERVISES && text_equal(text, "0");
    if (!is_off)
        config_set(&request->config, row, value, (struct config_origin){LAYER_VARIABLE, variable});
    return true;
}

static bool take_rows(struct request *request, const char *const *names, struct error *error)
{
    for (; *names; names++)
        if (!take_variable(request, config_row_named(*names), text_format("PET_%s", text_upper(*names)),
                           error))
            return false;
    return true;
}

static bool has_setting(const struct config *config, const char *name)
{
    return config_asked(config_setting(config, name).origin);
}

static bool names_hosts(const struct config *config)
{
    return config->hosts.value || config->hostfile.value;
}

/* A pod's surroundings hold its count already, as what a recipe may use less of. */
static bool takes_processes(const struct request *request, const struct surroundings *around)
{
    const struct config *config = &request->config;
    const char *nodes = env_nonempty(request->machine.env, "PET_NNODES");
    if (has_setting(config, "gpus") || config->devices.value || names_hosts(config))
        return false;
    if (config->standalone.value && nodes && !text_equal(nodes, "1"))
        return false;
    if (around->scheduler != &scheduler_kubernetes ||
        text_equal(env_get(request->machine.env, "PET_NPROC_PER_NODE"), "cpu"))
        return true;
    return !target_is_recipe(request) && !(around->role == ROLE_NODE && around->gpus_per_node);
}

static bool take_place(struct request *request, const struct surroundings *around, struct error *error)
{
    const struct config *config = &request->config;
    bool is_open =
        around->scheduler != &scheduler_kubernetes && !has_setting(config, "nodes") && !names_hosts(config);
    if (is_open && !take_rows(request, LIST_OF("nnodes"), error))
        return false;
    /* A task or a pod knows its rank, and a job's shell starts all nodes. */
    bool lacks_rank = around->role == ROLE_ALONE || around->role == ROLE_RANK;
    if (lacks_rank && config->nnodes.value && !names_hosts(config) &&
        !take_rows(request, LIST_OF("node_rank"), error))
        return false;
    return take_rows(request, LIST_OF("master_addr", "master_port"), error);
}

static bool take_variables(struct request *request, const struct surroundings *around, struct error *error)
{
    struct config *config = &request->config;
    const char *python = env_nonempty(request->machine.env, "PYTHON_EXEC");
    for (const struct config_row *row = config_rows; row->option.name; row++) {
        bool is_read =
            row->traits & CONFIG_OF_TORCHRUN && !(row->traits & (CONFIG_NO_VARIABLE | CONFIG_PLACES));
        if (is_read && !take_rows(request, LIST_OF(row->option.name), error))
            return false;
    }
    if (!take_rows(request, LIST_OF("standalone"), error))
        return false;
    if (takes_processes(request, around) && !take_rows(request, LIST_OF("nproc_per_node"), error))
        return false;
    if (!config->standalone.value && !take_place(request, around, error))
        return false;
    if (python && !has_setting(config, "python") && !target_is_recipe(request))
        config_set_setting(config, "python", (struct config_text){{LAYER_VARIABLE, "PYTHON_EXEC"}, python});
    return take_variable(request, config_row_named("shutdown_timeout"), "TORCH_ELASTIC_SHUTDOWN_TIMEOUT",
                         error);
}

/* A flag beats its variable, also for the code that reads a pod's. */
static void restate_pod(struct request *request)
{
    const struct config *config = &request->config;
    struct table *env = NEW(struct table);
    *env = table_copy(request->machine.env);
    if (config->nnodes.value && env_get(env, "PET_NNODES"))
        table_set(env, "PET_NNODES", config->nnodes.value);
    if (config_asked(config->node_rank.origin) && env_get(env, "PET_NODE_RANK"))
        table_set(env, "PET_NODE_RANK", number_format_int(config->node_rank.value));
    request->machine.env = env;
}

static bool has_variables(const struct table *env)
{
    for (size_t i = 0; i < env->count; i++)
        if (text_starts_with(env->entries[i].key, "PET_"))
            return true;
    return env_get(env, "PYTHON_EXEC") || env_get(env, "TORCH_ELASTIC_SHUTDOWN_TIMEOUT");
}

/* In a rank, they tell of the launch that has happened. Flaws in the surroundings are the planner's to
 * report. */
bool torchrun_variables_read(struct request *request, struct error *error)
{
    struct surroundings around = {0};
    struct error later;
    if (request->submits_to || !has_variables(request->machine.env))
        return true;
    if (!request->config.standalone.value &&
        (request->config.nnodes.value || request->config.nproc_per_node.value))
        restate_pod(request);
    if (!surroundings_detect(request->machine.env, &around, &later) && !request->config.standalone.value)
        return true;
    bool stands_for_node = request->config.nnodes.value && (!around.dialect || around.dialect->is_mpi);
    return (around.role == ROLE_RANK && !stands_for_node) || take_variables(request, &around, error);
}
