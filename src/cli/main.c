/* Reads the command line, and picks the mode. */
#include "cli.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/base/notice.h"
#include "trainrun/base/path.h"
#include "trainrun/run/launch.h"

static const char *own_path(const char *invoked_as, const struct table *env)
{
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    if (length > 0)
        return text_slice(path, (size_t)length);
    const char *found = file_find_program(invoked_as, env_get(env, "PATH"));
    return path_absolute(found ? found : invoked_as);
}

static int print(const char *text)
{
    fputs(text, stdout);
    return 0;
}

static bool check_modes(const struct parsed *options, struct error *error)
{
    const struct occurrence *first = NULL;
    for (const char *const *mode = LIST_OF("dry_run", "check", "sbatch", "list", "show"); *mode; mode++) {
        const struct occurrence *given = options_last(options, *mode);
        if (given && first)
            return FAIL(error, "%s and %s cannot be used together", first->flag, given->flag);
        first = given ? given : first;
    }
    if (options->rest.count && (options_last(options, "list") || options_last(options, "show")))
        return FAIL(error, "%s takes no word '%s'", first->flag, options->rest.items[0]);
    return true;
}

static bool read_options(struct words typed, struct request *request, struct error *error)
{
    struct parsed *options = &request->options;
    if (!options_parse_leading(own_options(), typed, options, error)) {
        if (!text_starts_with(error->message, "unknown"))
            return false;
        const char *place = words_contain(typed, "--sbatch")
                                ? "sbatch's options are written as in --launcher-arg=--time=1:00:00"
                                : "a recipe's or worker's options go after its name";
        return error->help ? HELP(error, "%s Otherwise, %s", error->help, place) : HELP(error, "%s", place);
    }
    if (!check_modes(options, error))
        return false;
    const struct occurrence *sysroot = options_last(options, "sysroot");
    if (sysroot && !file_is_folder(sysroot->value.text))
        return FAIL(error, "--sysroot: '%s' is not a folder", sysroot->value.text);
    request->machine.sysroot = sysroot ? path_absolute(sysroot->value.text) : "";
    request->machine.dry_run = options_last(options, "dry_run");
    request->for_batch_script = options_last(options, "sbatch");
    request->checking = options_last(options, "check");
    return translate_torchrun_flags(request, error);
}

static void print_notes(struct words notes, bool quiet, struct words secrets)
{
    for (size_t i = 0; i < notes.count; i++)
        if (!quiet || text_starts_with(notes.items[i], "warning"))
            notice("%s", env_hide(notes.items[i], secrets));
}

static int use_plan(const struct request *request, const struct plan *plan, struct words typed)
{
    const struct occurrence *dry_run = options_last(&request->options, "dry_run");
    struct error error;
    if (dry_run)
        return print(text_equal(dry_run->value.text, "json")
                         ? text_format("%s\n", json_finish(plan_to_json(plan)))
                         : plan_to_sh(plan));
    if (request->checking)
        return check_plan(plan, &request->machine, request->trainrun);
    if (!request->for_batch_script)
        return launch_plan(plan, &request->machine, options_last(&request->options, "quiet"));
    const char *script = batch_script(request, plan, typed, &error);
    return script ? print(script) : error_print(&error);
}

static int run_target(struct request *request, struct words typed)
{
    struct words notes = {0};
    struct error error;
    struct plan plan;
    bool help = options_last(&request->options, "help"), help_after = false;
    if (!read_target(request, &help_after, &notes, &error) || !check_modes(&request->options, &error))
        return error_print(&error);
    if (help || (help_after && request->recipe->help != HELP_FORWARD))
        return print(recipe_help(request->recipe));
    /* The worker has a help of its own to add, so it starts too. A mode's result keeps stdout to itself. */
    request->machine.dry_run = options_last(&request->options, "dry_run");
    if (help_after) {
        fputs(recipe_help(request->recipe),
              request->machine.dry_run || request->for_batch_script ? stderr : stdout);
        fflush(stdout);
    }
    if (!plan_build(request, &plan, &error))
        return error_print(&error);
    words_extend(&notes, plan.notes);
    print_notes(notes, options_last(&request->options, "quiet"), plan.secrets);
    return use_plan(request, &plan, typed);
}

static int run(const char *invoked_as, struct words typed)
{
    struct table env = env_from(environ);
    struct words after_first = {typed.items + !!typed.count, typed.count - !!typed.count};
    if (text_equal(typed.items[0], STAGE_FLAG))
        return launch_stage(after_first, &env);
    if (text_equal(typed.items[0], "--complete"))
        return complete(after_first, &env);

    struct request request = {.machine.env = &env, .trainrun = own_path(invoked_as, &env)};
    const struct parsed *options = &request.options;
    struct error error;
    if (!read_options(typed, &request, &error))
        return error_print(&error);
    if (options_last(options, "version"))
        return print("trainrun " TRAINRUN_VERSION "\n");
    if (options_last(options, "help") && !options->rest.count)
        return print(own_help());
    if (options_last(options, "list"))
        return list_recipes(&env);
    if (options_last(options, "show"))
        return show_recipe(options_last(options, "show")->value.text, &env);
    return run_target(&request, typed);
}

int main(int argc, char **argv)
{
    int status =
        argc ? run(argv[0], (struct words){(const char **)argv + 1, (size_t)argc - 1}) : STATUS_USAGE;
    /* Half a plan or script must not pass for a whole one. */
    if (fflush(stdout) != 0 || ferror(stdout)) {
        notice("error: cannot write the output: %s", strerror(errno));
        return STATUS_INTERNAL;
    }
    return status;
}
