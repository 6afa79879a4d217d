#include "torchrun_line.h"

#include "target.h"
#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"
#include "trainrun/base/number.h"
#include "trainrun/config/spellings.h"
#include "trainrun/machine/cpus.h"
#include "trainrun/machine/devices.h"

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

/* A pod's surroundings hold its counts already, as what a recipe may use less of. */
static bool take_counts(struct request *request, const struct surroundings *around, struct error *error)
{
    const struct config *config = &request->config;
    const char *nodes = env_nonempty(request->machine.env, "PET_NNODES");
    bool is_pod = around->scheduler == &scheduler_kubernetes;
    bool leaves_larger_job = config->standalone.value && nodes && !text_equal(nodes, "1");
    bool is_open = !has_setting(config, "gpus") && !config->devices.value && !leaves_larger_job;
    const char *processes = env_get(request->machine.env, "PET_NPROC_PER_NODE");
    bool is_pods_number = around->role == ROLE_NODE && around->gpus_per_node;
    bool is_grant =
        is_pod && (is_pods_number || (target_is_recipe(request) && !text_equal(processes, "cpu")));
    if (is_open && !is_grant && !take_rows(request, LIST_OF("nproc_per_node"), error))
        return false;
    if (config->standalone.value)
        return true;
    if (!is_pod && !has_setting(config, "nodes") && !take_rows(request, LIST_OF("nnodes"), error))
        return false;
    return take_rows(request,
                     is_pod ? LIST_OF("master_addr", "master_port")
                            : LIST_OF("node_rank", "master_addr", "master_port"),
                     error);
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
    if (!take_rows(request, LIST_OF("standalone"), error) || !take_counts(request, around, error))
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
    table_update(env, request->machine.env);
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
static bool read_variables(struct request *request, struct error *error)
{
    struct surroundings around = {0};
    struct error later;
    if (request->submits_to || !has_variables(request->machine.env))
        return true;
    if (!request->config.standalone.value && request->config.nnodes.value)
        restate_pod(request);
    if (!surroundings_detect(request->machine.env, &around, &later) && !request->config.standalone.value)
        return true;
    bool stands_for_node = request->config.nnodes.value && (!around.dialect || around.dialect->is_mpi);
    return (around.role == ROLE_RANK && !stands_for_node) || take_variables(request, &around, error);
}

/* What torchrun's `auto` and `cpu` mean where the ranks will run: "gpu", or a number of CPUs. */
static bool count_processes(const struct request *request, const char **count, struct notices *notices,
                            struct error *error)
{
    const struct config *config = &request->config;
    struct surroundings surroundings = {0};
    struct devices devices = {0};
    bool prefers_gpus = text_equal(*count, "auto");
    if (!prefers_gpus && !text_equal(*count, "cpu"))
        return true;
    if (!config->standalone.value && !surroundings_detect(request->machine.env, &surroundings, error))
        return false;
    bool in_allocation = surroundings.role == ROLE_ALLOCATION;
    if (prefers_gpus && !in_allocation && !devices_find(&request->machine, &devices, error))
        return false;
    bool has_gpus = prefers_gpus && (devices.count || surroundings.gpus_per_node || surroundings.uneven_gpus);
    bool runs_elsewhere = request->submits_to || config->hosts.value || config->hostfile.value;
    if (runs_elsewhere || (in_allocation && !has_gpus && !surroundings.cpus_per_node))
        return FAIL(error, "--nproc-per-node %s cannot count the devices or CPUs of other machines",
                    *count) ||
               HELP(error, "give a number");
    if (has_gpus)
        *count = "gpu";
    else
        *count =
            number_format_int(in_allocation ? surroundings.cpus_per_node : cpus_usable(&request->machine));
    if (prefers_gpus && !has_gpus)
        notice_add(notices, NOTICE_NOTE, "no GPU found, so 'auto' means a process for each of %s CPUs",
                   *count);
    return true;
}

bool torchrun_line_read(struct request *request, struct notices *notices, struct error *error)
{
    struct config *config = &request->config;
    if (!read_variables(request, error))
        return false;
    const char *processes = config->nproc_per_node.value;
    if (!count_processes(request, &processes, notices, error) || !spellings_restate(config, processes, error))
        return false;
    if (!config->device_kind || !target_is_recipe(request))
        return true;
    return FAIL(error, "a recipe needs the number of devices, and only torchrun can count %s",
                config->device_kind) ||
           HELP(error, "give a number");
}
