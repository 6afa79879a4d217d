#include "modes.h"

#include <stdio.h>
#include <string.h>

#include "target.h"
#include "trainrun/base/env.h"
#include "trainrun/base/notice.h"

int mode_list(const struct table *env)
{
    struct words names = recipe_names(env_get(env, "TRAINRUN_PATH"));
    for (size_t i = 0; i < names.count; i++) {
        struct error error;
        const struct recipe *recipe = target_load_recipe(names.items[i], env, &error);
        if (!recipe)
            notice("warning: the recipe '%s' cannot be read: %s", names.items[i], error.message);
        else if (recipe_is_runnable(recipe))
            printf("%-21s %.*s\n", recipe->name, (int)strcspn(recipe->description, "\n"),
                   recipe->description);
    }
    return 0;
}
