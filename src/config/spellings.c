#include "trainrun/config/spellings.h"

#include "trainrun/base/bounds.h"
#include "trainrun/base/number.h"

static bool restate(struct config *config, struct config_text given, const char *name, const char *value,
                    struct error *error)
{
    struct config_text own = config_setting(config, name);
    if (config_asked(own.origin) && !text_equal(own.value, value))
        return FAIL(error, "%s %s and %s %s disagree", own.origin.name, own.value, given.origin.name,
                    given.value);
    config_set_setting(config, name, (struct config_text){given.origin, value});
    return true;
}

static bool restate_processes(struct config *config, const char *processes, struct error *error)
{
    config->counts_processes = !text_equal(processes, "gpu");
    return restate(config, config->nproc_per_node, "gpus", config->counts_processes ? processes : "auto",
                   error);
}

static bool restate_nodes(struct config *config, struct error *error)
{
    struct config_text given = config->nnodes;
    struct words ends = text_split(given.value, ":");
    int least, most;
    if (ends.count > 2 || !number_parse_count(ends.items[0], 1, MAX_HOSTS, &least) ||
        !number_parse_count(ends.items[ends.count - 1], least, MAX_HOSTS, &most))
        return FAIL(error, "%s: '%s' is neither a number of nodes nor a range MIN:MAX", given.origin.name,
                    given.value);
    if (least != most)
        config->node_range = given.value;
    return restate(config, given, "nodes", number_format_int(most), error);
}

bool spellings_restate(struct config *config, const char *processes, struct error *error)
{
    if (config->run_path.value)
        return FAIL(error, "%s is not supported", config->run_path.origin.name) ||
               HELP(error, "leave it out: each rank runs the script in an interpreter of its own");
    if (processes && !restate_processes(config, processes, error))
        return false;
    return !config->nnodes.value || restate_nodes(config, error);
}

bool spellings_pass_on(const struct config *config, struct words *words, struct error *error)
{
    for (size_t i = 0; i < config->typed.count; i++) {
        const struct occurrence *given = &config->typed.items[i];
        const struct option *option = given->option;
        unsigned traits = config_row_of(option)->traits;
        /* A row's name has underscores, which every version of torchrun reads. */
        if (traits & (CONFIG_TORCHRUN_TOO | CONFIG_TORCHRUN_ONLY))
            words_add(words, option->type == OPTION_SWITCH
                                 ? text_format("--%s", option->name)
                                 : text_format("--%s=%s", option->name, value_to_text(given->value)));
        else if (traits & CONFIG_SUPERVISES)
            return FAIL(error, "%s needs trainrun to be the ranks' parent, but the launcher is 'torchrun'",
                        given->flag);
    }
    return true;
}
