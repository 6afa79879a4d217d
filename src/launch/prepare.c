#include "prepare.h"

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
#include "trainrun/base/quote.h"
#include "trainrun/base/secret.h"
#include "trainrun/process/program.h"
#include "trainrun/process/spawn.h"

enum { LARGEST_STEP_OUTPUT = 16 * 1024 * 1024 };

const char *prepare_show_command(struct words argv, struct words secrets)
{
    enum { LONGEST_SHOWN = 4096 };
    struct words shown = {0};
    for (size_t i = 0; i < argv.count; i++) {
        const char *word = secret_hide(argv.items[i], secrets), *newline = strchr(word, '\n');
        /* A script or a file's text would bury the rest of the line. */
        words_add(&shown, strlen(word) > LONGEST_SHOWN || (newline && strlen(word) > 80)
                              ? text_format("%.*s...", (int)strcspn(text_slice(word, 40), "\n"), word)
                              : word);
    }
    return quote_one_line(quote_command(shown));
}

bool prepare_enter(struct plan *plan, struct error *error)
{
    if (plan->log_root)
        plan->log_root = path_absolute(plan->log_root);
    if (plan->record_root)
        plan->record_root = path_absolute(plan->record_root);
    if (plan->cwd && chdir(plan->cwd) != 0)
        return FAIL(error, "cannot change to the folder '%s': %s", plan->cwd, strerror(errno));
    struct table changes = {0};
    if (plan->cwd && getenv("PWD"))
        table_set(&changes, "PWD", path_absolute("."));
    table_update(&changes, &plan->env);
    spawn_change_env(&changes);
    return true;
}

bool prepare_set_aside(const struct plan *plan, struct error *error)
{
    for (size_t i = 0; i < plan->lists[KEY_CLEARS].count; i++) {
        const char *folder = path_join("", plan->lists[KEY_CLEARS].items[i]);
        if (!file_holds_files(folder))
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

static bool run_step(const struct plan *plan, size_t index, bool *warned, struct error *error)
{
    const struct step *step = &plan->steps[index];
    const char *shown = prepare_show_command(step->argv, plan->secrets);
    if (!plan->work.config.quiet.value)
        notice("step %zu of %zu: %s", index + 1, plan->step_count, shown);
    if (step->output && !file_make_folders(path_folder(step->output), error))
        return false;
    int output =
        step->output ? open(step->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : SPAWN_INHERIT;
    if (step->output && output < 0)
        return FAIL_WITH(error, STATUS_INTERNAL, "cannot write '%s': %s", step->output, strerror(errno));
    const struct config *config = &plan->work.config;
    int status = config->requeue.value
                     ? program_run_until_warned(step->argv, output, config->grace.value, warned)
                     : program_run(step->argv, output);
    if (step->output) {
        size_t length;
        close(output);
        const char *printed = file_read(step->output, LARGEST_STEP_OUTPUT, &length);
        if (printed)
            file_write_all(STDOUT_FILENO, printed, length);
    }
    return !status || *warned ||
           FAIL_WITH(error, status, "step %zu of %zu failed with status %d: %s", index + 1, plan->step_count,
                     status, shown);
}

bool prepare_actions(const struct plan *plan, bool *warned, struct error *error)
{
    for (size_t i = 0; i < plan->lists[KEY_FOLDERS].count; i++)
        if (!file_make_folders(plan->lists[KEY_FOLDERS].items[i], error))
            return false;
    for (size_t i = 0; i < plan->file_count; i++)
        if (!file_replace(plan->files[i].path, plan->files[i].text, error))
            return false;
    for (size_t i = 0; i < plan->step_count && !*warned; i++)
        if (!run_step(plan, i, warned, error))
            return false;
    return true;
}
