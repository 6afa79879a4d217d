/* The one way to start a program: as a child, or in place of trainrun. Programs are looked up on our own
 * PATH. */
#ifndef TRAINRUN_PROCESS_SPAWN_H
#define TRAINRUN_PROCESS_SPAWN_H

#include <sys/types.h>

#include "trainrun/base/table.h"

/* In place of a descriptor. */
enum { SPAWN_INHERIT = -1, SPAWN_NOTHING = -2 };

struct spawn {
    struct words argv;
    int input, output, errors;
    bool own_group;
    int death_signal; /* that the child gets when we die */
    /* Runs in the child while it still has our streams, and returns changes to its environment. May be NULL.
     */
    struct table (*set_up)(const void *context);
    const void *context;
    /* Shared memory in which the child leaves the errno of a failed exec. Without it, the child prints the
     * error. */
    int *exec_problem;
};

/* The child starts with no signal blocked. Returns -1 with errno set where there is none. */
pid_t spawn_child(const struct spawn *spawn);
/* Becomes the program. Returns a status only on failure, having printed it. */
int spawn_exec(struct words argv);
/* Changes our own environment, and so that of all that we start. A NULL value unsets. */
void spawn_change_env(const struct table *changes);
/* What a shell would report for a status from waitpid. */
int spawn_status(int wait_status);

#endif
