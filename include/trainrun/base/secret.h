/* Telling secrets from ordinary values, and hiding them. docs/plan.md has the rules. */
#ifndef TRAINRUN_BASE_SECRET_H
#define TRAINRUN_BASE_SECRET_H

#include "trainrun/base/table.h"

#define SECRET_HIDDEN "<hidden>"
/* A shorter one would match everywhere, so it is not hidden in text. */
enum { SECRET_SHORTEST = 5 };

/* What is only perhaps a secret is hidden too, but it may also be a setting of the experiment. */
enum secret_odds { SECRET_NO, SECRET_PERHAPS, SECRET_SURELY };

/* Of a variable. Where `value` is NULL, the name decides alone. */
enum secret_odds secret_judge(const char *name, const char *value);
/* A number, a word, or a tokenizer's mark such as </s> or [PAD]. */
bool secret_is_everyday(const char *value);

/* The secrets among a command's words, each with a name in capitals that says where it stood. */
struct table secret_find_in_words(struct words words);
void secret_find_in_text(const char *text, struct table *found);

/* These add the values that must not be shown, also as JSON and the stage escape them. The longest stay
 * first, since one may hold another. */
void secret_add_variables(const struct table *env, struct words *secrets);
void secret_add_words(struct words words, struct words *secrets);
void secret_add_from_code(const char *source_code, struct words *secrets);

/* `text` with each of `secrets` replaced by SECRET_HIDDEN. */
const char *secret_hide(const char *text, struct words secrets);

#endif
