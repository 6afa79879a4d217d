#include "trainrun/machine/shm.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

/* As "65536k" or "2g". */
static long long parse_size(const char *text)
{
    static const char units[] = "kmgt";
    char *end;
    long long size = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (size <= 0 || size > LLONG_MAX >> shift || *(unit ? end + 1 : end))
        return -1;
    return size << shift;
}

/* The `size=` of the last mount on /dev/shm, which covers the earlier ones; or NULL. */
static const char *mounted_size(const struct machine *machine)
{
    const char *mounts = machine_read(machine, "/proc/mounts");
    struct words lines = text_split(mounts ? mounts : "", "\n"), options = {0};
    for (size_t i = 0; i < lines.count; i++) {
        struct words fields = text_split(lines.items[i], " ");
        if (fields.count >= 4 && text_equal(fields.items[1], "/dev/shm"))
            options = text_split(fields.items[3], ",");
    }
    for (size_t i = 0; i < options.count; i++)
        if (text_starts_with(options.items[i], "size="))
            return options.items[i] + strlen("size=");
    return NULL;
}

long long shm_bytes(const struct machine *machine)
{
    const char *stated = *machine->sysroot ? mounted_size(machine) : NULL;
    if (stated)
        return parse_size(stated);
    struct statvfs status;
    if (statvfs(machine_path(machine, "/dev/shm"), &status) != 0 || !status.f_blocks)
        return -1;
    return (long long)status.f_blocks * (long long)status.f_frsize;
}

const char *shm_advice(const struct machine *machine)
{
    long long bytes = shm_bytes(machine);
    if (bytes < 0 || bytes >= SHM_SMALL_BYTES)
        return NULL;
    return text_format("/dev/shm holds only %lld MiB, too little for NCCL and data loaders; give the "
                       "container more, as with docker run --shm-size=8g",
                       bytes >> 20);
}
