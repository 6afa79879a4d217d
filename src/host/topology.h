/* Sets of CPUs, and the ones that the kernel describes. */
#ifndef TRAINRUN_HOST_TOPOLOGY_H
#define TRAINRUN_HOST_TOPOLOGY_H

#include <sched.h>

#include "trainrun/machine.h"

/* The most that Linux can be built for. */
enum { MAX_CPUS = 8192 };

/* Start from {0}. `parts` is what the affinity calls take. */
struct cpu_mask {
    cpu_set_t parts[MAX_CPUS / CPU_SETSIZE];
};

void cpu_mask_add(struct cpu_mask *mask, int cpu);
int cpu_mask_count(const struct cpu_mask *mask);
/* The lowest CPU in the mask that is at least `from`, or -1. */
int cpu_mask_next(const struct cpu_mask *mask, int from);
void cpu_mask_intersect(struct cpu_mask *mask, const struct cpu_mask *other);
void cpu_mask_unite(struct cpu_mask *mask, const struct cpu_mask *other);
void cpu_mask_subtract(struct cpu_mask *mask, const struct cpu_mask *other);

/* Neither is ever empty. */
struct cpu_mask topology_online(const struct machine *machine);
struct cpu_mask topology_allowed(const struct machine *machine);
/* Empty where the machine does not show it. */
struct cpu_mask topology_node(const struct machine *machine, int node);
/* Moves the hyperthreads of the first core in `rest` to `core`. False where the machine does not show them;
 * the first CPU alone is moved then. */
bool topology_take_core(const struct machine *machine, struct cpu_mask *rest, struct cpu_mask *core);

#endif
