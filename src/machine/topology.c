#include "topology.h"

#include <unistd.h>

#include "probe.h"
#include "trainrun/base/number.h"

/* Reads "0-3,8". Anything else, NULL included, gives no CPUs. */
static struct cpu_mask parse_cpu_list(const char *text)
{
    struct cpu_mask mask = {0};
    struct words ranges = text_split(text ? text : "", ",");
    for (size_t i = 0; i < ranges.count; i++) {
        int first, last;
        if (!number_parse_range(ranges.items[i], "-", 0, MAX_CPUS - 1, &first, &last))
            return (struct cpu_mask){0};
        for (int cpu = first; cpu <= last; cpu++)
            cpu_mask_add(&mask, cpu);
    }
    return mask;
}

static struct cpu_mask read_online(const struct machine *machine)
{
    return parse_cpu_list(machine_read(machine, "/sys/devices/system/cpu/online"));
}

static struct cpu_mask real_online(void)
{
    struct cpu_mask mask = {0};
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    for (int cpu = 0; cpu == 0 || (cpu < count && cpu < MAX_CPUS); cpu++)
        cpu_mask_add(&mask, cpu);
    return mask;
}

struct cpu_mask topology_online(const struct machine *machine)
{
    struct cpu_mask online = read_online(machine);
    return cpu_mask_count(&online) ? online : real_online();
}

/* A dry run plans for the sysroot's CPUs, unless taskset or the like has narrowed ours on purpose. */
static struct cpu_mask pretend_allowed(const struct machine *machine, const struct cpu_mask *real)
{
    const char *status = machine_read(machine, "/proc/self/status");
    struct cpu_mask stated = parse_cpu_list(probe_field(status, "Cpus_allowed_list"));
    if (!cpu_mask_count(&stated) && cpu_mask_count(real) >= sysconf(_SC_NPROCESSORS_ONLN))
        stated = read_online(machine);
    return cpu_mask_count(&stated) ? stated : *real;
}

struct cpu_mask topology_allowed(const struct machine *machine)
{
    struct cpu_mask real = {0};
    if (sched_getaffinity(0, sizeof real.parts, real.parts) != 0)
        real = real_online();
    return machine->dry_run && *machine->sysroot ? pretend_allowed(machine, &real) : real;
}

struct cpu_mask topology_node(const struct machine *machine, int node)
{
    return parse_cpu_list(
        machine_read(machine, text_format("/sys/devices/system/node/node%d/cpulist", node)));
}

bool topology_take_core(const struct machine *machine, struct cpu_mask *rest, struct cpu_mask *core)
{
    int cpu = cpu_mask_next(rest, 0);
    const char *path = text_format("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    *core = parse_cpu_list(machine_read(machine, path));
    bool shown = cpu_mask_count(core) > 0;
    cpu_mask_add(core, cpu);
    cpu_mask_intersect(core, rest);
    cpu_mask_subtract(rest, core);
    return shown;
}
