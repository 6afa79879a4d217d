/* `trainrun --stage`: the thin end of a plan, on the far side of an engine. It reads no recipe. */
#include "trainrun/launch/launch.h"

#include "own_share.h"
#include "remote_survey.h"
#include "requeue.h"
#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/node/stage.h"

static int write_files(struct words words)
{
    struct error error;
    for (size_t i = 0; i + 1 < words.count; i += 2)
        if (!file_replace(words.items[i], words.items[i + 1], &error))
            return error_print(&error);
    return 0;
}

static bool find_share(const struct node_work *work, const struct table *env, struct surroundings *task,
                       struct share *share, struct error *error)
{
    if (work->dialect ? !surroundings_expect(env, work->dialect, task, error)
                      : !surroundings_detect(env, task, error))
        return false;
    *share = layout_share_of_task(task, work->ranks_per_task);
    if (!share->world_size || (work->world_size && share->world_size != work->world_size))
        return FAIL(error, "the engine started a world of %d ranks, but the job was planned for %d",
                    share->world_size, work->world_size) ||
               HELP(error, "set the counts with trainrun's options, not the engine's");
    bool engine_chose = work->dialect && task->dialect && task->dialect->sets_master;
    const char *address = engine_chose ? env_get(env, "MASTER_ADDR") : work->master_addr;
    const char *port = engine_chose ? env_get(env, "MASTER_PORT") : work->master_port;
    if (address)
        share->master_addr = address;
    if (port)
        share->master_port = port;
    return true;
}

static bool find_devices(struct node_work *work, const struct machine *machine, int local_size,
                         struct devices *devices, struct error *error)
{
    if (!binding_mode_named(work->config.bind.value) && !work->devices && !work->counts_devices)
        return true;
    if (!devices_find(machine, devices, error))
        return false;
    if (work->devices && !devices_select(machine, work->devices, devices, &work->env, error))
        return false;
    if (!work->counts_devices || !devices->count || devices->count >= (size_t)local_size)
        return true;
    FAIL(error, "%s has %d ranks, but only %zu of its devices can be used%s", machine_host_name(), local_size,
         devices->count, devices->mask ? text_format(" under %s", devices->mask) : "");
    return HELP(error, "ask for fewer with --gpus; --check shows this beforehand");
}

/* On a node that shares no files with the first, the run's folders are not there yet. */
static bool make_run_folders(const struct node_work *work, struct error *error)
{
    if (work->log_folder && !file_make_folders(work->log_folder, error))
        return false;
    return !work->record_folder || file_make_folders(work->record_folder, error);
}

static int run_work(struct words words, const struct table *env)
{
    struct node_work work;
    struct surroundings task;
    struct share share;
    struct error error;
    if (!work_decode(words, &work, &error) || !find_share(&work, env, &task, &share, &error))
        return error_print(&error);

    struct machine machine = {.sysroot = work.sysroot ? work.sysroot : "", .env = env};
    struct devices devices = {0};
    struct rank_plans ranks;
    struct notices notices = {0};
    if (!find_devices(&work, &machine, share.local_size, &devices, &error) ||
        !layout_ranks(&work, &share, &machine, &devices, &ranks, &notices, &error) ||
        !make_run_folders(&work, &error))
        return error_print(&error);
    if (share.first_local_rank == 0)
        notice_print_all(notices, false, (struct words){0});

    bool warned = false;
    int status = own_share_start(&work, ranks, task.is_task ? task.scheduler : NULL, &machine, &warned);
    if (warned)
        requeue_note_warning(work.warning_file);
    return status;
}

int launch_stage(struct words words, const struct table *env)
{
    enum stage_task task;
    struct error error;
    if (!stage_open(&words, &task, &error))
        return error_print(&error);
    switch (task) {
    case STAGE_WRITE:
        return write_files(words);
    case STAGE_CHECK:
        return remote_survey_run(words, env);
    default:
        return run_work(words, env);
    }
}
