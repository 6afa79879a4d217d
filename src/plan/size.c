/* How many ranks, on which nodes. Counts that disagree are an error, never a smaller job. */
#include "planner.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/number.h"

static struct setting counted(int count, const char *origin)
{
    return (struct setting){value_int(count), BY_SURROUNDINGS, origin, false};
}

static int most_slots(struct hosts hosts, bool *uneven)
{
    int most = 0;
    *uneven = false;
    for (size_t i = 0; i < hosts.count; i++) {
        *uneven |= hosts.items[i].slots != hosts.items[0].slots;
        most = hosts.items[i].slots > most ? hosts.items[i].slots : most;
    }
    return most;
}

static bool contradiction(struct planner *planner, const char *what, struct setting asked, const char *fact)
{
    FAIL(planner->error, "%s %s were asked for (%s), but %s", value_to_text(asked.value), what, asked.origin,
         fact);
    if (planner->around.standing == STANDING_RANK)
        return HELP(planner->error,
                    "leave the count out, or add --standalone to start a new job from this process");
    return HELP(planner->error, "leave the count out, or make the two agree");
}

/* The count that is fixed already, by the engine or by the hosts' slots. */
static bool fixed_gpus(struct planner *planner, struct setting *gpus, bool *fixed)
{
    const struct surroundings *around = &planner->around;
    bool is_rank = around->standing == STANDING_RANK;
    /* Under an engine inside a Slurm step, Slurm's task counts describe the outer launch. */
    int slots = most_slots(is_rank && around->engine == RANKS_SLURM ? around->hosts : planner->named_hosts,
                           &planner->job->uneven);
    if (is_rank && !slots)
        slots = around->local_size ? around->local_size : around->world_size;
    *fixed = slots;
    if (!slots)
        return true;
    if (gpus->value.kind == VALUE_INT && gpus->strength > BY_DEFAULT &&
        (gpus->value.integer != slots || planner->job->uneven)) {
        const char *count = planner->job->uneven ? "unequal numbers of" : number_format_int(slots);
        return contradiction(
            planner, "GPUs per node", *gpus,
            is_rank ? text_format("this is %s, with %s ranks per node", around->description, count)
                    : text_format("the hosts have %s slots", count));
    }
    if (gpus->value.kind != VALUE_INT || gpus->strength <= BY_DEFAULT)
        *gpus = counted(slots, is_rank ? around->description : "the hosts' slots");
    return true;
}

/* What Slurm or the pod grants, where no count was asked for. */
static bool granted_gpus(struct planner *planner, struct setting *gpus)
{
    const struct surroundings *around = &planner->around;
    bool uneven = false;
    int tasks = around->standing == STANDING_ALLOCATION ? most_slots(around->hosts, &uneven) : 0;
    if (tasks > 1 && around->gpus_per_node && (tasks != around->gpus_per_node || uneven))
        return FAIL(planner->error, "%s has %s%d tasks but %d GPUs per node", around->description,
                    uneven ? "up to " : "", tasks, around->gpus_per_node) ||
               HELP(planner->error, "ask Slurm for one task per GPU or one per node, or choose the ranks per "
                                    "node with --gpus");
    if (tasks <= 1 && around->uneven_gpus)
        return FAIL(planner->error, "%s", around->uneven_gpus) ||
               HELP(planner->error,
                    "ask Slurm for --gpus-per-node, or choose the ranks per node with --gpus");
    planner->job->uneven = tasks > 1 && uneven;
    if (tasks > 1 || around->gpus_per_node)
        *gpus = counted(tasks > 1 ? tasks : around->gpus_per_node, around->description);
    return true;
}

static bool count_devices(struct planner *planner, const char *choice, struct setting *gpus)
{
    bool remote = planner->around.standing == STANDING_ALLOCATION || planner->named_hosts.count;
    struct devices listed = {.mask_variable = "CUDA_VISIBLE_DEVICES"};
    struct table unused = {0};
    if (remote && !choice)
        return FAIL(planner->error, "'auto' cannot count the GPUs of other machines, and %s",
                    planner->named_hosts.count ? "the hosts have no slots" : "Slurm has granted none") ||
               HELP(planner->error, "give --gpus N");
    if (remote ? !devices_select(&planner->machine, choice, &listed, &unused, planner->error)
               : !planner_find_devices(planner))
        return false;
    size_t count = remote ? listed.count : planner->devices.count;
    if (!count)
        return FAIL(planner->error, "'auto' found no GPU%s",
                    planner->devices.mask ? text_format(" under %s", planner->devices.mask) : "") ||
               HELP(planner->error, "give --gpus N to start N ranks without one");
    *gpus = (struct setting){value_int((int64_t)count),
                             gpus->strength > BY_SURROUNDINGS ? gpus->strength : BY_SURROUNDINGS,
                             choice ? "--devices" : "the devices found", true};
    return true;
}

static bool open_gpus(struct planner *planner, struct setting *gpus)
{
    const struct surroundings *around = &planner->around;
    const char *choice;
    if (!planner_devices_choice(planner, &choice))
        return false;
    bool on_cpu = text_equal(choice, "cpu"), asked = gpus->strength > BY_DEFAULT;
    if (asked && gpus->value.kind == VALUE_INT) {
        bool slurm_limits =
            around->slurm_job && around->gpus_per_node && !on_cpu && !planner_option(planner, "processes");
        return !slurm_limits || gpus->value.integer <= around->gpus_per_node ||
               contradiction(planner, "GPUs per node", *gpus,
                             text_format("%s has %d", around->description, around->gpus_per_node));
    }
    if (choice && !on_cpu)
        return count_devices(planner, choice, gpus);
    struct setting granted = {0};
    if (!granted_gpus(planner, &granted) ||
        (!asked && !granted.strength && !setting_base(planner, "gpus", gpus)))
        return false;
    if (granted.strength)
        *gpus = granted;
    else if (around->gpus_auto && !asked)
        *gpus = (struct setting){value_text("auto"), BY_SURROUNDINGS, around->description, false};
    else if (!gpus->strength)
        *gpus = (struct setting){value_int(1), BY_DEFAULT, "the default", false};
    return gpus->value.kind == VALUE_INT || count_devices(planner, NULL, gpus);
}

bool resolve_gpus(struct planner *planner)
{
    struct setting gpus;
    bool fixed;
    if (!setting_given(planner, "gpus", &gpus) || !fixed_gpus(planner, &gpus, &fixed) ||
        (!fixed && !open_gpus(planner, &gpus)))
        return false;
    /* The recipe's limits hold for a count from anywhere. */
    struct value checked;
    if ((gpus.strength == BY_SURROUNDINGS || gpus.derived) &&
        !option_convert(&planner_recipe_option(planner, "gpus")->spec,
                        text_format("GPUs per node (%s)", gpus.origin), value_to_text(gpus.value), &checked,
                        planner->error))
        return false;
    planner->job->gpus = (int)gpus.value.integer;
    setting_store(planner, "gpus", gpus);
    return true;
}

/* A host that the recipe names twice counts twice, as in the host file that it writes. */
static bool recipe_hosts(struct planner *planner, struct hosts *hosts)
{
    const struct expr *expr = planner->recipe->hosts;
    struct value names;
    if (!expr_eval(expr, &planner->scope, NULL, &names, planner->error))
        return false;
    for (size_t i = 0; i < (names.kind == VALUE_LIST ? names.count : names.kind != VALUE_NONE); i++) {
        const char *name = value_to_text(names.kind == VALUE_LIST ? names.items[i] : names);
        struct hosts some = {0};
        if (!hosts_parse_list(name ? name : "", &some, planner->error))
            return LOCATE(planner->error, expr_position(expr));
        if (some.items[0].slots)
            return FAIL_AT(planner->error, expr_position(expr), "'hosts' takes names without slots, not '%s'",
                           name);
        if (hosts->count + some.count > MAX_HOSTS)
            return FAIL_AT(planner->error, expr_position(expr), "past the limit of %d hosts", MAX_HOSTS);
        for (size_t j = 0; j < some.count; j++)
            APPEND(hosts->items, hosts->count, some.items[j]);
    }
    return true;
}

static bool nodes_of_hosts(struct planner *planner, struct hosts hosts, struct setting *nodes)
{
    struct job *job = planner->job;
    bool asked = nodes->strength > BY_DEFAULT;
    /* Part of an allocation may be used, since its size is only an upper bound. */
    if (asked && !job->hosts_given && !job->uneven && (size_t)nodes->value.integer < hosts.count) {
        planner_note(planner, "warning: using %s of the %zu nodes of %s (%s)", value_to_text(nodes->value),
                     hosts.count, planner->around.description, nodes->origin);
        hosts.count = (size_t)nodes->value.integer;
    }
    if (asked && (size_t)nodes->value.integer != hosts.count)
        return contradiction(planner, "nodes", *nodes,
                             job->hosts_given
                                 ? text_format("%zu hosts are named", hosts.count)
                                 : text_format("%s has %zu", planner->around.description, hosts.count));
    if (!asked)
        *nodes = counted((int)hosts.count, job->hosts_given ? "the hosts" : planner->around.description);
    job->hosts = (struct hosts){arena_alloc(hosts.count, sizeof *hosts.items), hosts.count};
    for (size_t i = 0; i < hosts.count; i++)
        job->hosts.items[i] =
            (struct host){hosts.items[i].name, job->uneven ? hosts.items[i].slots : job->gpus};
    return true;
}

static bool count_nodes(struct planner *planner, struct setting *nodes)
{
    const struct surroundings *around = &planner->around;
    bool placed = around->standing == STANDING_RANK || around->standing == STANDING_NODE;
    struct hosts hosts = planner->named_hosts;
    if (!hosts.count && !placed && planner->recipe->hosts && !recipe_hosts(planner, &hosts))
        return false;
    planner->job->hosts_given = hosts.count;
    planner->job->uneven &= !hosts.count || hosts.items[0].slots;
    if (placed && around->nodes && nodes->strength > BY_DEFAULT && nodes->value.integer != around->nodes &&
        !planner->job->elastic_nodes)
        return contradiction(planner, "nodes", *nodes,
                             text_format("this is %s, on %d", around->description, around->nodes));
    if (!hosts.count && around->standing != STANDING_ALONE)
        hosts = around->hosts;
    if (hosts.count)
        return nodes_of_hosts(planner, hosts, nodes);
    if (nodes->strength <= BY_DEFAULT && placed && around->nodes)
        *nodes = counted(around->nodes, around->description);
    if (!nodes->strength && !setting_base(planner, "nodes", nodes))
        return false;
    if (!nodes->strength)
        *nodes = (struct setting){value_int(1), BY_DEFAULT, "the default", false};
    return true;
}

bool resolve_nodes(struct planner *planner)
{
    struct job *job = planner->job;
    struct setting gpus, nodes;
    if (!setting_final(planner, "gpus", &gpus) || !setting_given(planner, "nodes", &nodes) ||
        !count_nodes(planner, &nodes))
        return false;
    job->nodes = (int)nodes.value.integer;
    int64_t world = job->uneven ? 0 : (int64_t)job->nodes * job->gpus;
    const char *origin =
        job->uneven ? "the sum over the nodes" : text_format("%d nodes x %d GPUs", job->nodes, job->gpus);
    for (size_t i = 0; job->uneven && i < job->hosts.count; i++)
        world += job->hosts.items[i].slots;
    if (planner->around.standing == STANDING_RANK) {
        world = planner->around.world_size;
        origin = planner->around.description;
    }
    if (world > MAX_RANKS)
        return FAIL(planner->error, "%lld ranks are past the limit of %d", (long long)world, MAX_RANKS);
    job->world_size = (int)world;
    setting_store(planner, "nodes", nodes);
    setting_store(planner, "world_size", (struct setting){value_int(world), BY_SURROUNDINGS, origin, true});
    return true;
}
