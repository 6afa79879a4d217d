#include "run.h"

#include <unistd.h>

#include "prepare.h"
#include "record.h"
#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/base/number.h"
#include "trainrun/base/path.h"
#include "trainrun/base/secret.h"
#include "trainrun/node/addresses.h"

static const char *fill(const char *text, const void *chosen)
{
    return placeholder_fill(text, chosen);
}

void run_fill_in(const struct run *run, struct plan *plan)
{
    if (placeholder_any())
        plan_rewrite(plan, fill, run->chosen);
}

void run_choose_port(struct run *run, int port)
{
    run->chosen[PLACEHOLDER_FREE_PORT] = number_format_int(port);
    run->chosen[PLACEHOLDER_FREE_ADDRESSES] = addresses_at(run->plan.ranks.hosts, port);
}

/* Nodes with no head may share the folder, and then it is rank 0's record that counts. */
static bool record_in(const struct run *run, const struct plan *plan, const struct conditions *conditions,
                      const char *folder, struct error *error)
{
    if (!folder || (plan->placement.world.node_rank > 0 && file_exists(path_join(folder, "plan.json"))))
        return true;
    if (conditions && !conditions_write(*conditions, folder, plan->placement.surroundings.requeues, error))
        return false;
    return record_write(plan, folder, run->chosen[PLACEHOLDER_SEED], error);
}

/* The logs' folder gets a copy, which also marks it as taken. */
bool run_record(const struct run *run, const struct plan *plan, const struct conditions *conditions,
                struct error *error)
{
    const char *folder = run->chosen[PLACEHOLDER_RECORD_FOLDER], *logs = run->chosen[PLACEHOLDER_LOG_FOLDER];
    return record_in(run, plan, conditions, folder, error) &&
           (text_equal(logs, folder) || record_in(run, plan, conditions, logs, error));
}

struct job run_job(const struct run *run, const struct plan *plan)
{
    struct job job = {&plan->work,
                      plan->ranks,
                      .values = &plan->values,
                      .machine = &run->request->machine,
                      .surroundings = &plan->placement.surroundings,
                      .watched_folder = plan->watched_folder};
    if (plan->work.ticket) {
        job.engine.argv = plan->argv;
        job.engine.route = plan->route;
        job.engine.world_size = plan->placement.world.size;
    }
    if (plan->work.supervises) {
        struct table env = env_from(environ);
        words_extend(&job.secrets, plan->secrets);
        secret_add_variables(&env, &job.secrets);
    }
    return job;
}

const char *run_describe(const struct plan *plan)
{
    bool several = plan->ranks.count && plan->work.supervises;
    const char *values[PLACEHOLDER_COUNT] = {[PLACEHOLDER_TICKET] = plan->work.ticket ? "<ticket>" : NULL};
    const char *line = prepare_show_command(placeholder_fill_words(plan->argv, values), plan->secrets);
    const char *wrapped = plan->work.wrap.count ? plan->work.config.wrap_ranks.value : NULL;
    if (!several)
        return line;
    /* The line is the first rank's, which may have no wrapper. */
    return text_format(
        "%zu x %s%s", plan->ranks.count, line,
        wrapped ? text_format(" (%s wraps rank %s)", placeholder_show(plan->work.wrap.items[0]), wrapped)
                : "");
}
