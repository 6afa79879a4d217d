/* Control groups are looked for where systemd and the container runtimes mount them, which spares every
 * launch the reading of the mount table. */
#include "trainrun/machine/cgroup.h"

#include <limits.h>
#include <string.h>

#include "probe.h"
#include "trainrun/base/file.h"
#include "trainrun/base/path.h"

#define MOUNTS "/sys/fs/cgroup"

struct group {
    const char *mount;
    const char *path; /* within the mount; NULL once past its root */
    bool version1;
};

/* Controllers that share a hierarchy are mounted as "cpu,cpuacct", mostly with a link for each. */
static const char *version1_mount(const struct machine *machine, const char *shared, const char *controller)
{
    const char *mount = text_format(MOUNTS "/%s", shared);
    if (text_equal(shared, controller) || file_exists(machine_path(machine, mount)))
        return mount;
    return text_format(MOUNTS "/%s", controller);
}

/* Lines read "ID:CONTROLLERS:PATH". That of version 2 has no controllers, and serves for any not named. */
static struct group find_group(const struct machine *machine, const char *controller)
{
    const char *text = machine_read(machine, "/proc/self/cgroup");
    struct words lines = text_split(text ? text : "", "\n");
    struct group group = {MOUNTS, "/", false};
    for (size_t i = 0; i < lines.count && !group.version1; i++) {
        const char *first = strchr(lines.items[i], ':');
        const char *second = first ? strchr(first + 1, ':') : NULL;
        if (!second || second[1] != '/')
            continue;
        const char *controllers = text_slice(first + 1, (size_t)(second - first - 1));
        if (!*controllers)
            group.path = second + 1;
        else if (words_contain(text_split(controllers, ","), controller))
            group = (struct group){version1_mount(machine, controllers, controller), second + 1, true};
    }
    /* A group outside our cgroup namespace cannot be reached. */
    if (text_starts_with(group.path, "/.."))
        group.path = "/";
    return group;
}

/* A container often has its own group at the mount's root while the path is still the host's, so a folder
 * that is missing is no reason to stop climbing. */
static void climb(struct group *group)
{
    group->path = text_equal(group->path, "/") ? NULL : path_folder(group->path);
}

static const char *read_setting(const struct machine *machine, struct group group, const char *name)
{
    return machine_read(machine, text_format("%s%s/%s", group.mount, group.path[1] ? group.path : "", name));
}

/* Rounded down, since threads beyond the quota are throttled together with the rest. */
static int whole_cpus(long long quota, long long period)
{
    if (quota <= 0 || period <= 0 || quota / period > INT_MAX)
        return 0;
    return quota < period ? 1 : (int)(quota / period);
}

static int own_quota(const struct machine *machine, struct group group)
{
    if (group.version1) {
        long long quota = probe_number(read_setting(machine, group, "cpu.cfs_quota_us"));
        return quota > 0 ? whole_cpus(quota, probe_number(read_setting(machine, group, "cpu.cfs_period_us")))
                         : 0;
    }
    const char *text = read_setting(machine, group, "cpu.max");
    struct words parts = text_split(text ? text : "", " ");
    return parts.count == 2 ? whole_cpus(probe_number(parts.items[0]), probe_number(parts.items[1])) : 0;
}

int cgroup_cpu_quota(const struct machine *machine)
{
    int tightest = 0;
    for (struct group group = find_group(machine, "cpu"); group.path; climb(&group)) {
        int quota = own_quota(machine, group);
        if (quota && (!tightest || quota < tightest))
            tightest = quota;
    }
    return tightest;
}

long cgroup_oom_kills(const struct machine *machine)
{
    for (struct group group = find_group(machine, "memory"); group.path; climb(&group)) {
        const char *events =
            read_setting(machine, group, group.version1 ? "memory.oom_control" : "memory.events");
        if (events)
            return (long)probe_number(probe_field(events, "oom_kill"));
    }
    return -1;
}
