/* The devices of this machine, as far as the plan needs them. */
#include "planner.h"

bool planner_devices_choice(struct planner *planner, const char **choice)
{
    *choice = planner_option(planner, "devices");
    return *choice || planner_text(planner, planner->recipe->devices, NULL, choice);
}

bool planner_bind_mode(struct planner *planner, const char **mode)
{
    static const struct option spec = {"bind", .choices = bind_mode_names};
    *mode = planner_option(planner, "bind");
    return *mode || planner_text(planner, planner->recipe->bind, &spec, mode);
}

bool planner_find_devices(struct planner *planner)
{
    const char *choice;
    if (planner->devices_known)
        return true;
    planner->devices_known = true;
    return planner_devices_choice(planner, &choice) &&
           devices_find(&planner->machine, &planner->devices, planner->error) &&
           (!choice || devices_select(&planner->machine, choice, &planner->devices, &planner->device_env,
                                      planner->error));
}

static bool check_count(struct planner *planner, const char *choice)
{
    const struct devices *devices = &planner->devices;
    const struct planned_value *gpus = table_get(&planner->plan->values, "gpus");
    int wanted = planner->job->gpus;
    const char *under = choice          ? text_format(" with --devices %s", choice)
                        : devices->mask ? text_format(" under %s", devices->mask)
                                        : "";
    if (planner->is_rank) {
        int local_rank = planner->around.local_rank;
        if (devices->count && (size_t)local_rank >= devices->count)
            planner_note(
                planner,
                "warning: local rank %d sees %zu device%s%s, so it cannot use its local rank as a device%s",
                local_rank, devices->count, devices->count == 1 ? "" : "s", under,
                planner->around.slurm_job ? "; ask Slurm for --gpus-per-node, not --gpus-per-task" : "");
        return true;
    }
    if (!devices->count) {
        struct setting asked;
        if (setting_final(planner, "gpus", &asked) && (wanted > 1 || asked.strength > BY_DEFAULT))
            planner_note(planner, "no GPU found%s; going on as for %d (--devices cpu silences this)", under,
                         wanted);
        return true;
    }
    if (devices->count >= (size_t)wanted)
        return true;
    const char *problem = text_format(
        "%d GPUs were asked for (%s), but %zu %s device%s can be used%s", wanted, gpus->origin,
        devices->count, devices->vendor ? devices->vendor : "GPU", devices->count == 1 ? "" : "s", under);
    /* A dry run on a workstation is often meant for a larger machine. */
    if (planner->machine.dry_run && !*planner->machine.sysroot && !*under) {
        planner_note(planner, "warning: %s here", problem);
        return true;
    }
    return FAIL(planner->error, "%s", problem) || HELP(planner->error, "ask for fewer, or use --gpus auto");
}

bool check_devices(struct planner *planner)
{
    const char *choice, *bind;
    if (!planner_devices_choice(planner, &choice) || !planner_bind_mode(planner, &bind))
        return false;
    planner->stage.bind = bind ? (enum bind_mode)text_index(bind, bind_mode_names) : BIND_NONE;
    planner->job->binds = planner->stage.bind;
    /* --nproc-per-node counts processes, which may share devices or use none. */
    planner->job->wants_gpus = !text_equal(choice, "cpu") && !planner_option(planner, "processes");
    planner->plan->needs.devices = planner->job->wants_gpus ? planner->job->gpus : 0;
    if (choice)
        table_set(&planner->plan->env, "TRAINRUN_DEVICES", choice);
    if (!ranks_run_here(planner)) {
        planner->stage.devices = choice;
        planner->stage.counts_devices = planner->job->wants_gpus;
        return true;
    }
    if (!planner->job->wants_gpus && !choice && !planner->stage.bind)
        return true;
    if (!planner_find_devices(planner))
        return false;
    table_update(&planner->plan->env, &planner->device_env);
    planner->plan->vendor = planner->devices.vendor;
    return !planner->job->wants_gpus || planner->request->checking || check_count(planner, choice);
}
