#include "trainrun/process/inspection.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/file.h"

enum { LARGEST_FILE = 64 * 1024 };

const char *inspection_read(pid_t pid, const char *name)
{
    const char *text = file_read(text_format("/proc/%d/%s", (int)pid, name), LARGEST_FILE, NULL);
    return text ? text_trim(text) : "";
}

struct pids inspection_family(pid_t pid, size_t most)
{
    struct pids family = {0};
    APPEND(family.items, family.count, pid);
    for (size_t i = 0; i < family.count; i++) {
        struct words threads = file_list(text_format("/proc/%d/task", (int)family.items[i]));
        for (size_t j = 0; j < threads.count; j++) {
            char *next = text_copy(
                inspection_read(family.items[i], text_format("task/%s/children", threads.items[j])));
            for (pid_t child; family.count < most && (child = (pid_t)strtol(next, &next, 10)) > 0;)
                APPEND(family.items, family.count, child);
        }
    }
    return family;
}

/* As in "412 (sh) S 380 ...". */
char inspection_state(pid_t pid)
{
    const char *end = strrchr(inspection_read(pid, "stat"), ')');
    if (!end || !end[1])
        return '\0';
    return end[2];
}

bool inspection_has_signal(pid_t pid, const char *mask, int number)
{
    const char *start = text_format("\n%s:", mask), *line = strstr(inspection_read(pid, "status"), start);
    return line && strtoull(line + strlen(start), NULL, 16) >> (number - 1) & 1;
}

bool inspection_holds_open(pid_t pid, const char *path)
{
    const char *folder = text_format("/proc/%d/fd", (int)pid), *wanted = file_resolve(path);
    struct words descriptors = file_list(folder);
    char target[PATH_MAX];
    /* By name: to ask a file itself might block, and the job is hung. */
    for (size_t i = 0; wanted && i < descriptors.count; i++) {
        ssize_t length = readlink(text_format("%s/%s", folder, descriptors.items[i]), target, sizeof target);
        if (length == (ssize_t)strlen(wanted) && memcmp(target, wanted, (size_t)length) == 0)
            return true;
    }
    return false;
}
