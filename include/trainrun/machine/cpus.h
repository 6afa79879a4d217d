/* The CPUs of the machine, and our share of them. */
#ifndef TRAINRUN_MACHINE_CPUS_H
#define TRAINRUN_MACHINE_CPUS_H

#include "trainrun/machine/machine.h"

/* Logical CPUs that are online, from /sys/devices/system/cpu/online. At least 1. */
int cpus_online(const struct machine *machine);
/* Physical cores, or 0 where the topology is not shown. */
int cpus_cores(const struct machine *machine);
/* How many we may use at once: the allowed set, capped by the cgroup's quota. At least 1. */
int cpus_usable(const struct machine *machine);

#endif
