/* An environment is a table from names to text. In a table of changes, a NULL value means "unset". */
#ifndef TRAINRUN_BASE_ENV_H
#define TRAINRUN_BASE_ENV_H

#include "trainrun/base/table.h"

/* From NAME=VALUE entries, such as `environ`. */
struct table env_from(char *const *entries);
const char *env_get(const struct table *env, const char *name);
/* NULL for an empty value too. */
const char *env_nonempty(const struct table *env, const char *name);
/* "NAME=VALUE", for messages. */
const char *env_show(const struct table *env, const char *name);
/* NAME=VALUE entries for exec: `inherited`, which may be NULL, with `changes` made. */
struct words env_entries(char *const *inherited, const struct table *changes);

#endif
