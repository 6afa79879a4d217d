#include "trainrun/cluster/variables.h"

#include "trainrun/base/env.h"
#include "trainrun/base/number.h"

const char *variable_either(const struct table *env, const char *name, const char *fallback)
{
    return env_nonempty(env, name) ? name : fallback;
}

bool variable_count(const struct table *env, const char *name, int least, int most, int *value,
                    struct error *error)
{
    const char *text = name ? env_nonempty(env, name) : NULL;
    if (!text || number_parse_count(text, least, most, value))
        return true;
    FAIL(error, "%s is not a number from %d to %d", env_show(env, name), least, most);
    return HELP(error, "correct or unset the variable");
}

bool variables_disagree(const struct table *env, const char *first, const char *second, struct error *error)
{
    FAIL(error, "%s disagrees with %s", env_show(env, first), env_show(env, second));
    return HELP(error, "one of them was set by hand or is left from another job; unset it");
}

bool variable_blame(const char *name, struct error *error)
{
    error->message = text_format("%s: %s", name, error->message);
    return false;
}
