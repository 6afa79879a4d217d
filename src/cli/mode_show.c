#include "modes.h"

#include <stdio.h>

#include "trainrun/base/env.h"

int mode_show(const char *name, const struct table *env)
{
    struct recipe_file file;
    struct error error;
    if (!recipe_find(name, env_get(env, "TRAINRUN_PATH"), &file, &error))
        return error_print(&error);
    fputs(file.source->text, stdout);
    return 0;
}
