/* The shapes that the kernel's files come in. */
#ifndef TRAINRUN_MACHINE_PROBE_H
#define TRAINRUN_MACHINE_PROBE_H

#include "trainrun/machine/machine.h"

struct numbers {
    int *items;
    size_t count;
};

/* The N of each entry of `folder` that is named `prefix` and N, ascending. */
struct numbers probe_numbered(const struct machine *machine, const char *folder, const char *prefix);
/* The value on the line "KEY VALUE" or "KEY: VALUE", or NULL. `text` may be NULL. */
const char *probe_field(const char *text, const char *key);
/* A whole number that is not negative, else -1. `text` may be NULL. */
long long probe_number(const char *text);

#endif
