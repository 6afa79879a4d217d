/* What marks a name or a value as a secret's. Names are in capitals. */
#ifndef TRAINRUN_BASE_SECRET_SIGNS_H
#define TRAINRUN_BASE_SECRET_SIGNS_H

#include <stdbool.h>

/* Such a name leaves no doubt, even as a flag. */
bool secret_signs_credential(const char *name);
/* It holds a long run of letters and digits, as the keys that services issue do. */
bool secret_signs_issued(const char *value);
/* A password, or a key in place of the user. `value` may be NULL. */
bool secret_signs_in_url(const char *value);

#endif
