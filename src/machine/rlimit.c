#include "trainrun/machine/rlimit.h"

#include <sys/resource.h>

#include "trainrun/base/file.h"

#define ENOUGH_LOCKED_BYTES (1024ULL * 1024 * 1024)

unsigned long long rlimit_open_files(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_max : RLIM_INFINITY;
}

void rlimit_raise_open_files(unsigned wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return;
    limit.rlim_cur = limit.rlim_max < wanted ? limit.rlim_max : wanted;
    setrlimit(RLIMIT_NOFILE, &limit);
}

const char *rlimit_locked_memory_problem(const struct machine *machine)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= ENOUGH_LOCKED_BYTES)
        return NULL;
    struct words adapters = file_list(machine_path(machine, "/sys/class/infiniband"));
    if (!adapters.count)
        return NULL;
    return text_format("locked memory is limited to %llu KiB, too little for the RDMA adapter %s",
                       (unsigned long long)limit.rlim_cur / 1024, adapters.items[0]);
}
