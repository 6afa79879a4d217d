/* Reading the variables that engines and schedulers set. An empty one counts as unset. */
#ifndef TRAINRUN_CLUSTER_VARIABLES_H
#define TRAINRUN_CLUSTER_VARIABLES_H

#include "trainrun/base/error.h"
#include "trainrun/base/table.h"

/* `name` if it is set, else `fallback`. */
const char *variable_either(const struct table *env, const char *name, const char *fallback);
/* Leaves `value` as it is where the variable is unset, or `name` is NULL. */
bool variable_count(const struct table *env, const char *name, int least, int most, int *value,
                    struct error *error);
/* The error for two variables that cannot both be right. Always false. */
bool variables_disagree(const struct table *env, const char *first, const char *second, struct error *error);
/* Puts the variable's name in front of an error about its value. Always false. */
bool variable_blame(const char *name, struct error *error);

#endif
