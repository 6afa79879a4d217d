/* The size of /dev/shm, where NCCL and data loaders share memory. */
#ifndef TRAINRUN_MACHINE_SHM_H
#define TRAINRUN_MACHINE_SHM_H

#include "trainrun/machine/machine.h"

/* Anything less is a container's default, such as Docker's 64 MiB, rather than a choice. */
enum { SHM_SMALL_BYTES = 256 * 1024 * 1024 };

/* -1 where the size is unknown or has no limit. Under a sysroot, `size=` in its /proc/mounts comes first. */
long long shm_bytes(const struct machine *machine);
/* What to say of one that is too small, or NULL. */
const char *shm_advice(const struct machine *machine);

#endif
