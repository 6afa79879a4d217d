/* The machine that we probe. Every probed path goes through here, so a folder can stand in for it. */
#ifndef TRAINRUN_MACHINE_MACHINE_H
#define TRAINRUN_MACHINE_MACHINE_H

#include "trainrun/base/table.h"

struct machine {
    const char *sysroot; /* "" for the real one */
    const struct table *env;
    bool dry_run; /* nothing will run here, so a sysroot may describe CPUs that we do not have */
};

/* `path` under the sysroot. A relative path stays as it is. */
const char *machine_path(const struct machine *machine, const char *path);
/* A small file's text without blanks around it, or NULL. */
const char *machine_read(const struct machine *machine, const char *path);
/* Always the real machine's. */
const char *machine_host_name(void);

#endif
