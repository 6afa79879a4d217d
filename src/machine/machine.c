#include "trainrun/machine/machine.h"

#include <sys/utsname.h>

#include "trainrun/base/file.h"

enum { LARGEST_PROBED_FILE = 1024 * 1024 };

const char *machine_path(const struct machine *machine, const char *path)
{
    return *machine->sysroot && *path == '/' ? text_format("%s%s", machine->sysroot, path) : path;
}

const char *machine_read(const struct machine *machine, const char *path)
{
    const char *text = file_read(machine_path(machine, path), LARGEST_PROBED_FILE, NULL);
    return text ? text_trim(text) : NULL;
}

const char *machine_host_name(void)
{
    static struct utsname system;
    return uname(&system) == 0 ? system.nodename : "this host";
}
