/* Both settings survive exec, and pass to the worker's threads and children. */
#include "trainrun/machine/binding.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cpu_mask.h"

enum { MAX_NODES = 1024, WORD_BITS = sizeof(unsigned long) * CHAR_BIT };
/* From the kernel's headers, which a compiler for musl may not see. */
enum { MPOL_PREFERRED = 1 };

static int set_cpus(const struct binding *binding)
{
    struct cpu_mask mask = {0};
    for (size_t i = 0; i < binding->cpu_count; i++)
        cpu_mask_add(&mask, binding->cpus[i]);
    return sched_setaffinity(0, sizeof mask.parts, mask.parts) == 0 ? 0 : errno;
}

/* A preference, not a rule: a rank that outgrows its node takes memory from another instead of being killed.
 */
static int prefer_memory(int node)
{
    unsigned long nodes[MAX_NODES / WORD_BITS] = {0};
    if (node < 0 || node >= MAX_NODES)
        return EINVAL;
    nodes[node / WORD_BITS] = 1UL << node % WORD_BITS;
    /* The kernel reads one bit fewer than it is told. */
    return syscall(SYS_set_mempolicy, MPOL_PREFERRED, nodes, MAX_NODES + 1UL) == 0 ? 0 : errno;
}

const char *binding_apply(const struct binding *binding)
{
    struct words problems = {0};
    int code = binding->cpu_count ? set_cpus(binding) : 0;
    if (code)
        words_add(&problems,
                  text_format("cannot bind to CPUs %s: %s", binding_cpu_list(binding), strerror(code)));
    code = binding->has_memory_node ? prefer_memory(binding->memory_node) : 0;
    if (code)
        words_add(&problems, text_format("cannot bind memory to NUMA node %d: %s", binding->memory_node,
                                         strerror(code)));
    return problems.count ? words_join(problems, "; ") : NULL;
}
