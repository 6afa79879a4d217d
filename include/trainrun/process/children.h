/* The children of this process. For a subreaper they include every orphan among its descendants. A child
 * keeps its pid until it is reaped, so no signal from here can reach a stranger. */
#ifndef TRAINRUN_PROCESS_CHILDREN_H
#define TRAINRUN_PROCESS_CHILDREN_H

#include <stdbool.h>
#include <sys/types.h>

/* Seconds after SIGKILL at which a process counts as stuck in the kernel. */
enum { KILL_WAIT_SECONDS = 30 };
/* Seconds after a request to stop at which the user is told what we wait for. */
enum { SLOW_STOP_SECONDS = 2 };

/* One child may be spared: the functions below then act as if it were none of ours. */
void children_spare(pid_t child);
/* Kills it, and waits for that. */
void children_end_spared(void);
/* As waitpid for any child, without waiting. */
pid_t children_reap(int *wait_status);

bool children_exist(void);
bool children_in_group(pid_t group);
void children_visit(void (*visit)(pid_t child, void *context), void *context);

/* Sends SIGKILL to each child outside the session `spared` (0 for none), and returns their number. Their
 * own children are ours once they are dead, so call it again after reaping. */
int children_kill(pid_t spared);
/* The program that a child runs as `sh -c`, or the child itself where it is no shell. */
pid_t children_behind_shell(pid_t child);

#endif
