/* The functions of recipes that need the planner: given(), and those that look at files. */
#include "planner.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trainrun/base/file.h"
#include "trainrun/base/path.h"

static int shorter_first(const void *a, const void *b)
{
    const char *left = *(const char *const *)a, *right = *(const char *const *)b;
    return strlen(left) != strlen(right) ? (strlen(left) > strlen(right)) - (strlen(left) < strlen(right))
                                         : strcmp(left, right);
}

/* Only the last part is a pattern, so a folder's name is never one. Shorter names come first, which puts
 * step-900 before step-1000. */
static struct value matching_files(const char *pattern, const char *probed)
{
    struct words names = file_list(path_folder(probed)), found = {0};
    for (size_t i = 0; i < names.count; i++)
        if (fnmatch(path_name(pattern), names.items[i], FNM_PERIOD) == 0)
            words_add(&found,
                      text_format("%.*s%s", (int)(path_name(pattern) - pattern), pattern, names.items[i]));
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, shorter_first);
    return value_words(found);
}

static struct value resolved_path(const struct machine *machine, const char *probed)
{
    const char *path = file_resolve(probed),
               *root = *machine->sysroot ? file_resolve(machine->sysroot) : NULL;
    return value_text(path && root && root[1] && text_starts_with(path, text_format("%s/", root))
                          ? path + strlen(root)
                          : path);
}

bool planner_call(void *context, const char *name, const char *argument, struct value *value,
                  struct error *error)
{
    struct planner *planner = context;
    struct setting setting;
    if (text_equal(name, "given")) {
        if (!planner_recipe_option(planner, argument))
            return FAIL(error, "given() needs an option's name, not '%s'", argument) ||
                   SUGGEST(error, argument, table_keys(&planner->recipe->options).items);
        return setting_final(planner, argument, &setting) &&
               give(value, value_bool(setting.strength > BY_DEFAULT));
    }
    if (*argument != '/' && !planner_once(planner, "'cwd'", resolve_cwd))
        return false;
    const char *cwd = planner->plan->cwd;
    const char *probed =
        machine_path(&planner->machine,
                     *argument && *argument != '/' && cwd ? text_format("%s/%s", cwd, argument) : argument);
    if (text_equal(name, "glob"))
        return give(value, matching_files(argument, probed));
    if (text_equal(name, "realpath"))
        return give(value, resolved_path(&planner->machine, probed));
    return give(value, value_bool(text_equal(name, "exists")
                                      ? file_exists(probed)
                                      : access(probed, R_OK) == 0 && !file_is_folder(probed)));
}
