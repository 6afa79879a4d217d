#include "trainrun/machine/cpus.h"

#include "topology.h"
#include "trainrun/machine/cgroup.h"

int cpus_online(const struct machine *machine)
{
    struct cpu_mask online = topology_online(machine);
    return cpu_mask_count(&online);
}

int cpus_cores(const struct machine *machine)
{
    struct cpu_mask rest = topology_online(machine), core;
    int cores = 0;
    for (; cpu_mask_count(&rest); cores++)
        if (!topology_take_core(machine, &rest, &core))
            return 0;
    return cores;
}

int cpus_usable(const struct machine *machine)
{
    struct cpu_mask allowed = topology_allowed(machine);
    int count = cpu_mask_count(&allowed);
    int quota = count > 1 ? cgroup_cpu_quota(machine) : 0;
    return quota && quota < count ? quota : count;
}
