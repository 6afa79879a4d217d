/* Which CPUs and memory each rank gets. Planning only reads; applying uses system calls. */
#ifndef TRAINRUN_MACHINE_BINDING_H
#define TRAINRUN_MACHINE_BINDING_H

#include "trainrun/machine/devices.h"

enum bind_mode { BIND_NONE, BIND_NUMA, BIND_CORES };

/* By the value of --bind, which may be NULL. */
enum bind_mode binding_mode_named(const char *name);

/* {0} is unbound. */
struct binding {
    int *cpus; /* ascending */
    size_t cpu_count;
    bool has_memory_node;
    int memory_node;
};

/* One binding per local rank; rank i uses device i. What cannot be bound is left unbound, with a line added
 * to `warnings`. */
struct binding *binding_plan(const struct machine *machine, enum bind_mode mode,
                             const struct devices *devices, int local_size, struct words *warnings);

/* As "0-4,40-44"; "" when unbound. */
const char *binding_cpu_list(const struct binding *binding);

/* Binds the calling process. Returns NULL, or a warning about the part that failed; the rest still holds. */
const char *binding_apply(const struct binding *binding);

#endif
