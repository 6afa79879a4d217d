/* The limits of this process that training jobs run into. */
#ifndef TRAINRUN_RESOURCE_LIMITS_H
#define TRAINRUN_RESOURCE_LIMITS_H

#include "trainrun/machine.h"

enum { FEW_OPEN_FILES = 1024 };

/* The most open files that the soft limit can be raised to. */
unsigned long long limits_open_files(void);
/* Raises the soft limit to `wanted`, or as far as the hard one allows. */
void limits_raise_open_files(unsigned wanted);
/* What is wrong with the locked-memory limit, or NULL. It matters only where there is RDMA hardware. */
const char *limits_locked_memory_problem(const struct machine *machine);

#endif
