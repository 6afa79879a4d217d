#include "slurm_record.h"

#include <string.h>

#include "slurm_resources.h"
#include "trainrun/base/env.h"
#include "trainrun/base/number.h"
#include "trainrun/cluster/hostlist.h"

static const char *shown_field(const char *text, const char *name)
{
    const char *found = strstr(text, text_format(" %s=", name));
    const char *value = found ? strchr(found, '=') + 1 : "";
    return text_slice(value, strcspn(value, " \n"));
}

bool slurm_record_state(const char *text, struct job_state *state)
{
    struct error ignored;
    const char *name = shown_field(text, "JobState"), *preempted = shown_field(text, "PreemptTime");
    const char *const *with_processes =
        LIST_OF("RUNNING", "SUSPENDED", "STOPPED", "COMPLETING", "SIGNALING", "RESIZING");
    const char *const *queued = LIST_OF("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED",
                                        "RESV_DEL_HOLD", "SPECIAL_EXIT");
    *state = (struct job_state){name, .has_processes = text_index(name, with_processes) >= 0,
                                .is_queued = text_index(name, queued) >= 0,
                                .is_preempted = text_equal(name, "RUNNING") && *preempted &&
                                                !text_equal(preempted, "None")};
    number_parse_count(shown_field(text, "Restarts"), 0, INT32_MAX, &state->requeues);
    /* A job that waits has no list. */
    return hostlist_expand(shown_field(text, "NodeList"), &state->nodes, &ignored) ||
           (*name && !state->has_processes);
}

struct held {
    int least, most;
};

/* Each group of like nodes is shown as " Nodes=n[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:a100:4(IDX:0-3)". */
static struct held gpus_held(const char *text)
{
    struct held held = {MAX_SLOTS, 0};
    for (; (text = strstr(text, " GRES=")); text++) {
        int count = slurm_resources_count(shown_field(text, "GRES"));
        held.least = count < held.least ? count : held.least;
        held.most = count > held.most ? count : held.most;
    }
    return held.most ? held : (struct held){0};
}

/* Returns whether the variable tells of a request that this job never made. */
static bool drop_if_stale(const char *text, const char *field, const struct table *env, const char *name,
                          struct table *variables)
{
    const char *value = env_nonempty(env, name);
    bool is_stale =
        value && slurm_resources_count(shown_field(text, field)) !=
                     slurm_resources_count(text_format("gpu:%s", text_replace(value, ",", ",gpu:")));
    if (is_stale)
        table_set(variables, name, NULL);
    return is_stale;
}

void slurm_record_correct(const char *text, const struct table *env, const struct surroundings *job,
                          struct correction *found)
{
    struct table *variables = &found->variables;
    bool has_stale = drop_if_stale(text, "TresPerNode", env, "SLURM_GPUS_PER_NODE", variables);
    has_stale |= drop_if_stale(text, "TresPerTask", env, "SLURM_GPUS_PER_TASK", variables);
    has_stale |= drop_if_stale(text, "TresPerJob", env, "SLURM_GPUS", variables);
    /* Without them, a step has the job's memory. */
    for (const char *const *name = LIST_OF("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU");
         has_stale && *name; name++)
        if (env_get(env, *name))
            table_set(variables, *name, NULL);

    struct held held = gpus_held(text);
    found->has_gpus = held.most;
    int per_node = slurm_resources_count(shown_field(text, "TresPerNode"));
    int total = slurm_resources_count(shown_field(text, "TresPerJob"));
    /* A shell that is a step goes by its own node, which misleads only where a total was split. */
    const char *count = job->is_inside_step ? "SLURM_GPUS_ON_NODE" : "SLURM_GPUS_PER_NODE";
    if (job->is_inside_step && job->gpus_per_node && !total)
        return;
    /* An exclusive job holds more than it asked for. */
    if (per_node && job->hosts.items[0].slots == per_node)
        table_set(variables, count, number_format_int(per_node));
    else if (total && total % job->nodes == 0 && total / job->nodes <= held.least)
        table_set(variables, count, number_format_int(total / job->nodes));
    else if (held.least != held.most)
        found->uneven_gpus =
            text_format("the nodes of %s hold from %d to %d GPUs", job->description, held.least, held.most);
    else if (held.most)
        table_set(variables, "SLURM_GPUS_ON_NODE", number_format_int(held.most));
}

void slurm_record_correct_task(const char *text, struct correction *found)
{
    int total = slurm_resources_count(shown_field(text, "TresPerStep"));
    if (total && !slurm_resources_count(shown_field(text, "TresPerNode")))
        table_set(&found->variables, "SLURM_GPUS", number_format_int(total));
}
