/* `trainrun --stage`: the thin end of a plan, on the far side of an engine. It reads no recipe. */
#include "launching.h"

#include <fcntl.h>
#include <unistd.h>

#include "system.h"
#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/base/notice.h"

static int write_files(struct words words)
{
    struct error error;
    for (size_t i = 0; i + 1 < words.count; i += 2)
        if (!file_replace(words.items[i], words.items[i + 1], &error))
            return error_print(&error);
    return 0;
}

static bool take_seat(const struct stage *stage, const struct table *env, struct seat *seat,
                      struct error *error)
{
    struct surroundings around;
    if (!surroundings_detect(env, stage->engine, &around, error))
        return false;
    *seat = seat_of_task(&around, stage->ranks_per_task);
    if (!seat->world_size || (stage->world_size && seat->world_size != stage->world_size))
        return FAIL(error, "the engine started a world of %d ranks, but the job was planned for %d",
                    seat->world_size, stage->world_size) ||
               HELP(error, "set the counts with trainrun's options, not the engine's");
    bool torchruns = stage->engine == RANKS_TORCH;
    const char *address = torchruns ? env_get(env, "MASTER_ADDR") : stage->master_addr,
               *port = torchruns ? env_get(env, "MASTER_PORT") : stage->master_port;
    seat->master_addr = address ? address : seat->master_addr;
    seat->master_port = port ? port : seat->master_port;
    return true;
}

static bool lay_out(struct stage *stage, const struct machine *machine, struct rank_plans *ranks,
                    struct error *error)
{
    struct seat seat;
    struct devices devices = {0};
    struct words notes = {0};
    if (!take_seat(stage, machine->env, &seat, error) ||
        ((stage->bind || stage->devices || stage->counts_devices) &&
         !devices_find(machine, &devices, error)) ||
        (stage->devices && !devices_select(machine, stage->devices, &devices, &stage->env, error)))
        return false;
    if (stage->counts_devices && devices.count && devices.count < (size_t)seat.local_size)
        return FAIL(error, "%s has %d ranks, but only %zu of its devices can be used%s", system_host_name(),
                    seat.local_size, devices.count,
                    devices.mask ? text_format(" under %s", devices.mask) : "") ||
               HELP(error, "ask for fewer with --gpus; --check shows this beforehand");
    if (!ranks_lay_out(stage, &seat, machine, &devices, ranks, &notes, error))
        return false;
    for (size_t i = 0; i < notes.count && seat.first_local_rank == 0; i++)
        notice("%s", notes.items[i]);
    /* On a node that shares no files with the first, the run's folders are not there yet. */
    return (!stage->watch.log_dir || file_make_folders(stage->watch.log_dir, error)) &&
           (!stage->watch.record_dir || file_make_folders(stage->watch.record_dir, error));
}

static void mark_warning(const char *path)
{
    int descriptor = path ? open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW) : -1;
    if (descriptor < 0)
        return;
    file_write_all(descriptor, "warned\n", sizeof "warned");
    close(descriptor);
}

int launch_stage(struct words words, const struct table *env)
{
    struct machine machine = {.sysroot = "", .env = env};
    struct words after_first = {words.items + !!words.count, words.count - !!words.count};
    if (words.count && text_equal(words.items[0], "write"))
        return write_files(after_first);
    if (words.count && text_equal(words.items[0], "check"))
        return check_node(after_first, &machine);

    struct stage stage;
    struct rank_plans ranks;
    struct error error;
    if (!stage_decode(words, &stage, &error))
        return error_print(&error);
    machine.sysroot = stage.sysroot;
    if (!lay_out(&stage, &machine, &ranks, &error))
        return error_print(&error);
    bool warned = false;
    int status =
        start_ranks(ranks, &stage.watch, stage.supervises, stage.engine == RANKS_SLURM, &machine, &warned);
    if (warned)
        mark_warning(stage.watch.warning_file);
    return status;
}
