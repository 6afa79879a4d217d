/* What happens before the launch. Nothing of the user's is ever deleted. */
#include "launching.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "trainrun/base/file.h"
#include "trainrun/base/notice.h"
#include "trainrun/base/path.h"
#include "trainrun/machine/network.h"

/* Linux's limit on one argument or variable. */
enum { LONGEST_WORD = 128 * 1024 - 1, LARGEST_STEP_OUTPUT = 16 * 1024 * 1024 };

bool can_find_program(const char *name, struct error *error)
{
    if (placeholder_in(name, PLACEHOLDER_SEED) || placeholder_per_rank(name) ||
        file_find_program(name, getenv("PATH")))
        return true;
    file_cannot_run(name, errno, error);
    if (!strchr(name, '/') && *name && file_exists(name))
        return HELP(error,
                    text_ends_with(name, ".py")
                        ? "to run %s with Python, put no '--' before it, or ${python} in a recipe"
                        : "for the file in this folder, write ./%s",
                    name);
    if (strchr(name, '='))
        return HELP(error,
                    "no shell runs the command: set a variable with --env, or under 'env' in a recipe");
    if (text_equal(name, "python"))
        return HELP(
            error,
            "activate the environment that has it; a recipe that uses ${python} takes --python python3");
    return false;
}

bool can_write_in(const char *folder, struct error *error)
{
    int problem = file_folder_problem(folder);
    return !problem ||
           FAIL(error, "cannot write in the folder '%s': %s", placeholder_show(folder), strerror(problem)) ||
           HELP(error, "choose another folder, or fix its permissions");
}

bool can_claim_port(int port, struct error *error)
{
    int problem = port ? network_port_problem(port) : 0;
    return !problem || FAIL(error, "the master port %d cannot be used: %s", port, strerror(problem)) ||
           HELP(error,
                "choose another; with neither --master-port nor MASTER_PORT, one node gets a free one");
}

static bool holds_files(const char *folder)
{
    return file_is_folder(folder) && (file_list(folder).count || access(folder, R_OK) != 0);
}

struct words written_folders(const struct plan *plan)
{
    struct words folders = {0};
    words_extend(&folders, plan->folders);
    for (size_t i = 0; i < plan->clears.count; i++)
        words_add(&folders, holds_files(plan->clears.items[i])
                                ? path_folder(path_join("", plan->clears.items[i]))
                                : NULL);
    for (size_t i = 0; i < plan->file_count; i++)
        words_add(&folders, path_folder(plan->files[i].path));
    for (size_t i = 0; i < plan->step_count; i++)
        words_add(&folders, plan->steps[i].output ? path_folder(plan->steps[i].output) : NULL);
    words_add(&folders, plan->log_root);
    words_add(&folders, plan->record_root);
    struct table distinct = {0};
    for (size_t i = 0; i < folders.count; i++)
        if (folders.items[i])
            table_set(&distinct, folders.items[i], "");
    return table_keys(&distinct);
}

static bool words_fit(struct words argv, struct error *error)
{
    for (size_t i = 0; i < argv.count; i++)
        if (strlen(argv.items[i]) > LONGEST_WORD)
            return FAIL(error, "a word for '%s' is longer than the system's limit of 128 KiB: %.40s...",
                        argv.items[0], argv.items[i]);
    return true;
}

static bool find_programs(const struct plan *plan, struct error *error)
{
    const char *script = plan->needs.script;
    bool by_engine = plan->job.launcher > LAUNCHER_LOCAL;
    if ((by_engine && !can_find_program(plan->argv.items[0], error)) ||
        (plan->step_count && !can_find_program(plan->steps[0].argv.items[0], error)))
        return false;
    /* A step may yet build a program that is named by its path. */
    for (size_t i = 0; plan->worker_starts_here && i < plan->needs.programs.count; i++)
        if (!(plan->step_count && strchr(plan->needs.programs.items[i], '/')) &&
            !can_find_program(plan->needs.programs.items[i], error))
            return false;
    if (script && plan->script_was_named && !plan->step_count && access(script, R_OK) != 0)
        return FAIL_WITH(error, errno == EACCES ? STATUS_CANNOT_RUN : STATUS_NOT_FOUND,
                         "cannot read the script '%s': %s", script, strerror(errno));
    return true;
}

bool preflight(const struct plan *plan, struct error *error)
{
    struct words folders = written_folders(plan);
    for (size_t i = 0; i < folders.count; i++)
        if (!can_write_in(folders.items[i], error))
            return false;
    for (size_t i = 0; i < plan->file_count; i++)
        if (file_is_folder(plan->files[i].path))
            return FAIL(error, "cannot write the file '%s': it is a folder", plan->files[i].path);
    for (size_t i = 0; i < plan->step_count; i++)
        if (!words_fit(plan->steps[i].argv, error))
            return false;
    return words_fit(plan->argv, error) && find_programs(plan, error) &&
           can_claim_port(plan->claimed_port, error);
}

bool set_folders_aside(const struct plan *plan, struct error *error)
{
    for (size_t i = 0; i < plan->clears.count; i++) {
        const char *folder = path_join("", plan->clears.items[i]);
        if (!holds_files(folder))
            continue;
        char stamp[32];
        time_t now = time(NULL);
        strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime(&now));
        const char *aside = text_format("%s.old-%s", folder, stamp);
        for (int copy = 2; file_exists(aside); copy++)
            aside = text_format("%s.old-%s-%d", folder, stamp, copy);
        if (rename(folder, aside) != 0)
            return FAIL_WITH(error, STATUS_INTERNAL, "cannot rename '%s' to '%s': %s", folder, aside,
                             strerror(errno));
        notice("the old '%s' is now '%s'", folder, aside);
    }
    return true;
}

static bool run_step(const struct plan *plan, size_t index, bool quiet, struct error *error)
{
    const struct step *step = &plan->steps[index];
    const char *shown = shown_command(step->argv, plan->secrets);
    if (!quiet)
        notice("step %zu of %zu: %s", index + 1, plan->step_count, shown);
    if (step->output && !file_make_folders(path_folder(step->output), error))
        return false;
    int output = step->output ? open(step->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1;
    if (step->output && output < 0)
        return FAIL_WITH(error, STATUS_INTERNAL, "cannot write '%s': %s", step->output, strerror(errno));
    int status = run_command(step->argv, output);
    if (step->output) {
        size_t length;
        close(output);
        const char *printed = file_read(step->output, LARGEST_STEP_OUTPUT, &length);
        if (printed)
            file_write_all(STDOUT_FILENO, printed, length);
    }
    return !status || FAIL_WITH(error, status, "step %zu of %zu failed with status %d: %s", index + 1,
                                plan->step_count, status, shown);
}

bool prepare(const struct plan *plan, bool quiet, struct error *error)
{
    for (size_t i = 0; i < plan->folders.count; i++)
        if (!file_make_folders(plan->folders.items[i], error))
            return false;
    for (size_t i = 0; i < plan->file_count; i++)
        if (!file_replace(plan->files[i].path, plan->files[i].text, error))
            return false;
    for (size_t i = 0; i < plan->step_count; i++)
        if (!run_step(plan, i, quiet, error))
            return false;
    return true;
}
