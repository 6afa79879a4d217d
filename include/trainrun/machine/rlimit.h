/* The limits of this process that training jobs run into. */
#ifndef TRAINRUN_MACHINE_RLIMIT_H
#define TRAINRUN_MACHINE_RLIMIT_H

#include "trainrun/machine/machine.h"

enum { FEW_OPEN_FILES = 1024 };

/* The most open files that the soft limit can be raised to. */
unsigned long long rlimit_open_files(void);
/* Raises the soft limit to `wanted`, or as far as the hard one allows. */
void rlimit_raise_open_files(unsigned wanted);
/* What is wrong with the locked-memory limit, or NULL. It matters only where there is RDMA hardware. */
const char *rlimit_locked_memory_problem(const struct machine *machine);

#endif
