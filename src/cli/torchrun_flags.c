#include "cli.h"

#include "trainrun/base/number.h"
#include "trainrun/machine/cpus.h"

static bool restate(struct parsed *options, const struct occurrence *given, const char *name,
                    const char *text, struct error *error)
{
    const struct occurrence *own = options_last(options, name);
    if (own && !text_equal(own->value.text, text))
        return FAIL(error, "%s %s and %s %s disagree", own->flag, own->value.text, given->flag,
                    given->value.text);
    add_own_option(options, name, given->flag, value_text(text));
    return true;
}

/* What `auto` and `cpu` mean where the ranks will run: "gpu", or a number of CPUs. */
static bool count_processes(const struct request *request, const char **count, struct error *error)
{
    const struct parsed *options = &request->options;
    struct surroundings around = {0};
    struct devices devices = {0};
    bool prefers_gpus = text_equal(*count, "auto");
    if (!options_last(options, "standalone") &&
        !surroundings_detect(request->machine.env, RANKS_ANY, &around, error))
        return false;
    bool allocated = around.standing == STANDING_ALLOCATION;
    if (prefers_gpus && !allocated && !devices_find(&request->machine, &devices, error))
        return false;
    bool gpus = prefers_gpus && (devices.count || around.gpus_per_node || around.uneven_gpus);
    if (request->for_batch_script || options_last(options, "hosts") || options_last(options, "hostfile") ||
        (allocated && !gpus && !around.cpus_per_node))
        return FAIL(error, "--nproc-per-node %s cannot count the devices or CPUs of other machines",
                    *count) ||
               HELP(error, "give a number");
    *count =
        gpus ? "gpu" : number_format_int(allocated ? around.cpus_per_node : cpus_usable(&request->machine));
    return true;
}

static bool translate_processes(struct request *request, struct occurrence given, struct error *error)
{
    const char *count = given.value.text;
    if ((text_equal(count, "auto") || text_equal(count, "cpu")) && !count_processes(request, &count, error))
        return false;
    if (text_equal(count, "gpu"))
        return restate(&request->options, &given, "gpus", "auto", error);
    add_own_option(&request->options, "processes", given.flag, value_bool(true));
    return restate(&request->options, &given, "gpus", count, error);
}

static bool translate_nodes(struct parsed *options, struct occurrence given, struct error *error)
{
    struct words ends = text_split(given.value.text, ":");
    int least, most;
    if (ends.count > 2 || !number_parse_count(ends.items[0], 1, MAX_HOSTS, &least) ||
        !number_parse_count(ends.items[ends.count - 1], least, MAX_HOSTS, &most))
        return FAIL(error, "%s: '%s' is neither a number of nodes nor a range MIN:MAX", given.flag,
                    given.value.text);
    if (least != most)
        add_own_option(options, "elastic_nodes", given.flag, given.value);
    return restate(options, &given, "nodes", number_format_int(most), error);
}

bool translate_torchrun_flags(struct request *request, struct error *error)
{
    struct parsed *options = &request->options;
    const struct occurrence *run_path = options_last(options, "run_path"),
                            *processes = options_last(options, "nproc_per_node");
    if (run_path)
        return FAIL(error, "%s is not supported", run_path->flag) ||
               HELP(error, "leave it out: each rank runs the script in an interpreter of its own");
    if (processes && !translate_processes(request, *processes, error))
        return false;
    const struct occurrence *nodes = options_last(options, "nnodes");
    return !nodes || translate_nodes(options, *nodes, error);
}
