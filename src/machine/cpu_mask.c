#include "cpu_mask.h"

void cpu_mask_add(struct cpu_mask *mask, int cpu)
{
    CPU_SET_S((size_t)cpu, sizeof mask->parts, mask->parts);
}

int cpu_mask_count(const struct cpu_mask *mask)
{
    return CPU_COUNT_S(sizeof mask->parts, mask->parts);
}

int cpu_mask_next(const struct cpu_mask *mask, int from)
{
    for (int cpu = from; cpu < MAX_CPUS; cpu++)
        if (CPU_ISSET_S((size_t)cpu, sizeof mask->parts, mask->parts))
            return cpu;
    return -1;
}

void cpu_mask_intersect(struct cpu_mask *mask, const struct cpu_mask *other)
{
    CPU_AND_S(sizeof mask->parts, mask->parts, mask->parts, other->parts);
}

void cpu_mask_unite(struct cpu_mask *mask, const struct cpu_mask *other)
{
    CPU_OR_S(sizeof mask->parts, mask->parts, mask->parts, other->parts);
}

void cpu_mask_subtract(struct cpu_mask *mask, const struct cpu_mask *other)
{
    cpu_mask_unite(mask, other);
    CPU_XOR_S(sizeof mask->parts, mask->parts, mask->parts, other->parts);
}
