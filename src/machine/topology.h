/* The sets of CPUs that the kernel describes. */
#ifndef TRAINRUN_MACHINE_TOPOLOGY_H
#define TRAINRUN_MACHINE_TOPOLOGY_H

#include "cpu_mask.h"
#include "trainrun/machine/machine.h"

/* Neither is ever empty. */
struct cpu_mask topology_online(const struct machine *machine);
struct cpu_mask topology_allowed(const struct machine *machine);
/* Empty where the machine does not show it. */
struct cpu_mask topology_node(const struct machine *machine, int node);
/* Moves the hyperthreads of the first core in `rest` to `core`. False where the machine does not show them;
 * the first CPU alone is moved then. */
bool topology_take_core(const struct machine *machine, struct cpu_mask *rest, struct cpu_mask *core);

#endif
