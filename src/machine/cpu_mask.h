/* Sets of CPUs. */
#ifndef TRAINRUN_MACHINE_CPU_MASK_H
#define TRAINRUN_MACHINE_CPU_MASK_H

#include <sched.h>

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

#endif
