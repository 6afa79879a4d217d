/* Run records. An earlier one is never overwritten, also when two runs start at once. */
#include "launching.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/base/path.h"
#include "trainrun/run/git.h"

#define CLAIM ".recording"

static bool holds_a_run(const char *folder)
{
    struct words names = file_list(folder);
    for (size_t i = 0; i < names.count; i++)
        for (const char *const *start = LIST_OF("plan.json", "experiment.yaml", "outcome.", "rank-"); *start;
             start++)
            if (text_starts_with(names.items[i], *start))
                return true;
    return false;
}

/* mkdir decides between runs that start together, on network file systems too. */
const char *claim_run_folder(const char *root, struct error *error)
{
    if (!file_make_folders(root, error))
        return NULL;
    if (mkdir(path_join(root, CLAIM), 0777) == 0) {
        if (!holds_a_run(root))
            return root;
        release_run_folder(root);
    }
    for (int number = 2; number < INT_MAX; number++) {
        const char *folder = path_join(root, text_format("run-%d", number));
        if (mkdir(folder, 0777) == 0)
            return folder;
        if (errno != EEXIST)
            break;
    }
    FAIL_WITH(error, STATUS_INTERNAL, "cannot create a folder in '%s': %s", root, strerror(errno));
    return NULL;
}

void release_run_folder(const char *folder)
{
    rmdir(path_join(folder, CLAIM));
}

static const char *hide_secrets(const char *text, const void *secrets)
{
    return env_hide(text, *(const struct words *)secrets);
}

static const char *model_folder(const struct plan *plan)
{
    const struct planned_value *dir = table_get(&plan->values, "dir");
    return plan->script_was_named && plan->needs.script && text_equal(dir->value.text, ".")
               ? path_folder(plan->needs.script)
               : dir->value.text;
}

bool write_record(const struct plan *plan, const char *folder, const char *seed, struct error *error)
{
    struct plan shown = plan_map_text(plan, hide_secrets, &plan->secrets);
    for (size_t i = 0; i < shown.env.count; i++)
        if (shown.env.entries[i].value && env_looks_secret(shown.env.entries[i].key, NULL))
            shown.env.entries[i].value = ENV_HIDDEN;
    cJSON *json = plan_to_json(&shown);
    json_put(json, "trainrun_version", json_text(TRAINRUN_VERSION));
    json_put(json, "git_commit", json_text(git_commit(model_folder(plan))));
    const char *text = text_format("%s\n", json_finish(json)), *experiment = plan_experiment_text(plan, seed);
    if (!experiment)
        return FAIL_WITH(error, STATUS_INTERNAL, "cannot write the experiment as YAML");
    return file_replace(path_join(folder, "experiment.yaml"), experiment, error) &&
           file_replace(path_join(folder, "plan.json"), text, error);
}
