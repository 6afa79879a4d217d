#include "flags.h"

#include "trainrun/base/file.h"
#include "trainrun/base/number.h"
#include "trainrun/base/path.h"
#include "trainrun/cluster/engine.h"
#include "trainrun/config/spellings.h"
#include "trainrun/machine/cpus.h"
#include "trainrun/machine/devices.h"

struct options flags_table(void)
{
    return config_options(engine_choices);
}

bool flags_check_modes(const struct config *config, struct error *error)
{
    const char *mode = NULL;
    for (const struct config_row *row = config_rows; row->option.name; row++) {
        struct config_origin origin = config_origin_of(config, row);
        if (!(row->traits & CONFIG_MODE) || !config_asked(origin))
            continue;
        if (mode)
            return FAIL(error, "%s and %s cannot be used together", mode, origin.name);
        mode = origin.name;
    }
    if (config->typed.rest.count && (config->list.value || config->show.value))
        return FAIL(error, "%s takes no word '%s'", mode, config->typed.rest.items[0]);
    return true;
}

/* An unknown option is often somebody else's, in the wrong place. */
static bool explain_unknown(struct words typed, struct error *error)
{
    const char *place = words_contain(typed, "--sbatch")
                            ? "sbatch's options are written as in --launcher-arg=--time=1:00:00"
                            : "a recipe's or worker's options go after its name";
    return error->help ? HELP(error, "%s Otherwise, %s", error->help, place) : HELP(error, "%s", place);
}

static bool choose_sysroot(struct request *request, struct error *error)
{
    const char *folder = request->config.sysroot.value;
    request->machine.sysroot = folder ? path_absolute(folder) : "";
    return !folder || file_is_folder(folder) || FAIL(error, "--sysroot: '%s' is not a folder", folder);
}

/* What torchrun's `auto` and `cpu` mean where the ranks will run: "gpu", or a number of CPUs. */
static bool count_processes(const struct request *request, const char **count, struct error *error)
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
    return true;
}

bool flags_read(struct words typed, struct request *request, struct error *error)
{
    struct config *config = &request->config;
    config_init(config);
    if (!config_parse(config, flags_table(), typed, error))
        return config->typed.unknown && explain_unknown(typed, error);
    if (!flags_check_modes(config, error) || !choose_sysroot(request, error))
        return false;
    request->machine.dry_run = config->dry_run.value;
    request->submits_to = config->sbatch.value ? &scheduler_slurm : NULL;
    const char *processes = config->nproc_per_node.value;
    return count_processes(request, &processes, error) && spellings_restate(config, processes, error);
}
