/* What /proc tells about a process of the job. */
#ifndef TRAINRUN_PROCESS_INSPECTION_H
#define TRAINRUN_PROCESS_INSPECTION_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct pids {
    pid_t *items;
    size_t count;
};

/* The process and up to `most` - 1 of its descendants, the nearest first. */
struct pids inspection_family(pid_t pid, size_t most);
/* The letter that ps shows, or 0. */
char inspection_state(pid_t pid);
/* The file's text, trimmed; empty where it cannot be read. */
const char *inspection_read(pid_t pid, const char *name);
/* `mask` is a line of its status, such as "SigCgt". */
bool inspection_has_signal(pid_t pid, const char *mask, int number);
bool inspection_holds_open(pid_t pid, const char *path);

#endif
