/* Telling secrets from ordinary values, and hiding them. docs/plan.md has the rules. */
#ifndef TRAINRUN_BASE_SECRET_H
#define TRAINRUN_BASE_SECRET_H

#include "trainrun/base/table.h"

#define SECRET_HIDDEN "<hidden>"

/* What is only perhaps a secret is hidden too, but it may also be a setting of the experiment. */
enum secret_odds { SECRET_NO, SECRET_PERHAPS, SECRET_SURELY };

/* Of a variable. Where `value` is NULL, the name decides alone. */
enum secret_odds secret_judge(const char *name, const char *value);
/* The secrets among a command's words, each with a name in capitals that says where it stood. */
struct table secret_find_in_words(struct words words);

/* These add the values that must not be shown, also as JSON and the stage escape them. The longest stay
 * first, since one may hold another. Very short ones are left out: they would match everywhere. */
void secret_add_variables(const struct table *env, struct words *secrets);
void secret_add_words(struct words words, struct words *secrets);
void secret_add_assignments(const char *source_code, struct words *secrets);

/* `text` with each of `secrets` replaced by SECRET_HIDDEN. */
const char *secret_hide(const char *text, struct words secrets);

#endif
