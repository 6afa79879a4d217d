#include "trainrun/plan/ranks.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"
#include "trainrun/base/number.h"
#include "trainrun/base/placeholder.h"
#include "trainrun/machine/cpus.h"

struct seat seat_of_task(const struct surroundings *around, int ranks_per_task)
{
    struct seat seat = {
        .first_rank = around->rank * ranks_per_task,
        .first_local_rank = around->local_rank * ranks_per_task,
        .count = ranks_per_task,
        .local_size = around->local_size * ranks_per_task,
        .world_size = around->world_size * ranks_per_task,
        .node_rank = around->local_size == around->world_size ? 0 : around->node_rank,
        .nodes = around->nodes,
        .master_addr = around->master_addr,
        .master_port = around->master_port ? number_format_int(around->master_port) : NULL,
    };
    /* MPI names no node, but ranks that fill equal nodes in order give it away. */
    if (seat.node_rank < 0 && around->local_size && around->world_size % around->local_size == 0 &&
        around->rank % around->local_size == around->local_rank)
        seat.node_rank = around->rank / around->local_size;
    return seat;
}

static void set_number(struct table *env, const char *name, int number)
{
    table_set(env, name, number_format_int(number));
}

static void set_default(struct table *env, const struct table *inherited, const char *name, const char *value)
{
    if (!env_get(inherited, name))
        table_set(env, name, value);
}

struct table seat_env(const struct seat *seat, const struct stage *stage, const struct table *inherited)
{
    struct table env = {0};
    set_number(&env, "WORLD_SIZE", seat->world_size);
    if (seat->local_size)
        set_number(&env, "LOCAL_WORLD_SIZE", seat->local_size);
    if (seat->node_rank >= 0)
        set_number(&env, "GROUP_RANK", seat->node_rank);
    if (seat->master_addr)
        table_set(&env, "MASTER_ADDR", seat->master_addr);
    if (seat->master_port)
        table_set(&env, "MASTER_PORT", seat->master_port);
    if (!stage->supervises)
        return env;
    /* The supervisor counts on from here. */
    set_number(&env, "TRAINRUN_RESTART_COUNT", 0);
    set_number(&env, "TORCHELASTIC_RESTART_COUNT", 0);
    set_number(&env, "TORCHELASTIC_MAX_RESTARTS", stage->watch.max_restarts);
    set_number(&env, "GROUP_WORLD_SIZE", seat->nodes);
    set_number(&env, "ROLE_WORLD_SIZE", seat->world_size);
    table_set(&env, "ROLE_NAME", "default");
    /* Lightning and others start ranks of their own unless this is set. */
    table_set(&env, "TORCHELASTIC_RUN_ID",
              text_format("trainrun-%s", seat->master_port ? seat->master_port : "0"));
    set_default(&env, inherited, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    set_default(&env, inherited, "PYTHONUNBUFFERED", "1");
    return env;
}

int cpus_per_rank(const struct machine *machine, int local_size)
{
    int share = cpus_usable(machine) / (local_size ? local_size : 1);
    return share ? share : 1;
}

static bool stage_holds(const struct stage *stage, enum placeholder which)
{
    bool found = false;
    for (size_t i = 0; i < stage->worker.count; i++)
        found |= placeholder_in(stage->worker.items[i], which);
    for (size_t i = 0; i < stage->env.count; i++)
        found |= placeholder_in(stage->env.entries[i].value, which);
    return found;
}

static bool add_env(struct rank_plan *rank, const struct table *env, const char *const *values,
                    struct error *error)
{
    for (size_t i = 0; i < env->count; i++) {
        const char *value = placeholder_fill(env->entries[i].value, values);
        if (placeholder_per_rank(value))
            return FAIL(error, "%s needs a value that this engine does not tell: %s", env->entries[i].key,
                        placeholder_show(value));
        table_set(&rank->env, env->entries[i].key, value);
    }
    return true;
}

static bool fill_rank(const struct stage *stage, const char *const *values, struct rank_plan *rank,
                      struct error *error)
{
    struct rank_extras extras = {0};
    if (stage->extras_count) {
        if ((size_t)rank->local_rank >= stage->extras_count)
            return FAIL(error, "local rank %d was started, but the job was planned for %zu on a node",
                        rank->local_rank, stage->extras_count);
        extras = stage->extras[rank->local_rank];
    }
    rank->argv = placeholder_fill_words(extras.before, values);
    words_extend(&rank->argv, placeholder_fill_words(stage->worker, values));
    for (size_t i = 0; i < rank->argv.count; i++)
        if (placeholder_per_rank(rank->argv.items[i]))
            return FAIL(error, "the command needs a value that this engine does not tell: %s",
                        placeholder_show(rank->argv.items[i]));
    return add_env(rank, &stage->env, values, error) && add_env(rank, &extras.env, values, error);
}

static void choose_streams(const struct watch *watch, struct rank_plan *rank)
{
    int hidden = watch->hidden && (size_t)rank->local_rank < strlen(watch->hidden)
                     ? watch->hidden[rank->local_rank] - '0'
                     : 0;
    if (watch->show_ranks && !rank_list_contains(watch->show_ranks, rank->rank))
        hidden = HIDE_STDOUT | HIDE_STDERR;
    rank->hide_stdout = hidden & HIDE_STDOUT;
    rank->hide_stderr = hidden & HIDE_STDERR;
}

bool ranks_lay_out(const struct stage *stage, const struct seat *seat, const struct machine *machine,
                   const struct devices *devices, struct rank_plans *ranks, struct words *notes,
                   struct error *error)
{
    int local_size =
        seat->local_size > seat->first_local_rank ? seat->local_size : seat->first_local_rank + seat->count;
    struct words warnings = {0};
    const struct binding *bindings =
        stage->bind ? binding_plan(machine, stage->bind, devices, local_size, &warnings) : NULL;
    struct table shared = seat_env(seat, stage, machine->env);
    const char *values[PLACEHOLDER_COUNT] = {
        [PLACEHOLDER_NODE_RANK] = seat->node_rank < 0 ? NULL : number_format_int(seat->node_rank),
        [PLACEHOLDER_MASTER_ADDR] = seat->master_addr,
        [PLACEHOLDER_MASTER_PORT] = seat->master_port,
        [PLACEHOLDER_CPUS_PER_RANK] = stage_holds(stage, PLACEHOLDER_CPUS_PER_RANK) || stage->extras_count
                                          ? number_format_int(cpus_per_rank(machine, local_size))
                                          : NULL,
    };
    for (size_t i = 0; i < warnings.count; i++)
        words_add(notes, text_format("warning: %s", warnings.items[i]));
    ranks->count = (size_t)seat->count;
    ranks->items = arena_alloc(ranks->count, sizeof *ranks->items);
    for (int i = 0; i < seat->count; i++) {
        struct rank_plan *rank = &ranks->items[i];
        *rank = (struct rank_plan){.rank = seat->first_rank + i, .local_rank = seat->first_local_rank + i};
        table_set(&rank->env, "RANK", values[PLACEHOLDER_RANK] = number_format_int(rank->rank));
        table_set(&rank->env, "LOCAL_RANK",
                  values[PLACEHOLDER_LOCAL_RANK] = number_format_int(rank->local_rank));
        if (stage->supervises)
            table_set(&rank->env, "ROLE_RANK", values[PLACEHOLDER_RANK]);
        table_update(&rank->env, &shared);
        if (bindings)
            rank->binding = bindings[rank->local_rank];
        choose_streams(&stage->watch, rank);
        if (!fill_rank(stage, values, rank, error))
            return false;
    }
    return true;
}
