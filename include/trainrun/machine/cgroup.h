/* What our control group, of version 1 or 2, allows and has counted. */
#ifndef TRAINRUN_MACHINE_CGROUP_H
#define TRAINRUN_MACHINE_CGROUP_H

#include "trainrun/machine/machine.h"

/* The tightest CPU quota on us or an ancestor, in whole CPUs (at least 1), or 0 for none. */
int cgroup_cpu_quota(const struct machine *machine);
/* How many processes the kernel has killed here for lack of memory, or -1 where it does not say. */
long cgroup_oom_kills(const struct machine *machine);

#endif
