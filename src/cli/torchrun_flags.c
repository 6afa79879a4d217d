#include "cli.h"

#include <string.h>

#include "trainrun/cpus.h"
#include "trainrun/env.h"
#include "trainrun/number.h"

static bool restate(struct parsed *options, const struct occurrence *given, const char *name,
                    const char *text, struct error *error)
{
    const struct occurrence *own = parsed_last(options, name);
    if (own && !text_equal(own->value.text, text))
        return FAIL(error, "%s %s and %s %s disagree", own->flag, own->value.text, given->flag,
                    given->value.text);
    add_own_option(options, name, given->flag, value_text(text));
    return true;
}

static bool translate_processes(struct request *request, struct occurrence given, struct error *error)
{
    const struct table *env = request->machine.env;
    const char *count = given.value.text;
    struct devices devices = {0};
    if (text_equal(count, "auto")) {
        if (!devices_find(&request->machine, &devices, error))
            return false;
        count = devices.count || env_get(env, "SLURM_GPUS_PER_NODE") || env_get(env, "SLURM_GPUS_ON_NODE")
                    ? "gpu"
                    : "cpu";
    }
    if (text_equal(count, "gpu"))
        return restate(&request->options, &given, "gpus", "auto", error);
    add_own_option(&request->options, "processes", given.flag, value_bool(true));
    return restate(&request->options, &given, "gpus",
                   text_equal(count, "cpu") ? number_format_int(cpus_usable(&request->machine)) : count,
                   error);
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
    const struct occurrence *run_path = parsed_last(options, "run_path"),
                            *processes = parsed_last(options, "nproc_per_node");
    if (run_path)
        return FAIL(error, "%s is not supported", run_path->flag) ||
               HELP(error, "leave it out: each rank runs the script in an interpreter of its own");
    if (processes && !translate_processes(request, *processes, error))
        return false;
    const struct occurrence *nodes = parsed_last(options, "nnodes");
    return !nodes || translate_nodes(options, *nodes, error);
}
