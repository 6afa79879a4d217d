/* The clock, memory and signal names that the parts of the supervisor share. */
#ifndef TRAINRUN_RUN_SYSTEM_H
#define TRAINRUN_RUN_SYSTEM_H

#include <math.h>
#include <stddef.h>

/* The time of a deadline that is not set. */
#define NEVER HUGE_VAL

/* Seconds on the monotonic clock. */
double system_now(void);
/* poll's timeout for a deadline. */
int system_timeout(double deadline);

static inline double earlier(double a, double b)
{
    return a < b ? a : b;
}

/* A buffer for the life of the process that, unlike the arena's, takes memory only where it is written. */
char *system_reserve(size_t size);

/* Unmaps the pages of code that we have run so far. Those that are needed again come back from their files.
 */
void system_release_code(void);

/* As "SIGTERM". Allocates only for a signal that has no name. */
const char *system_signal_name(int number);
const char *system_host_name(void);

/* What a shell would report for a status from waitpid. */
int system_exit_status(int wait_status);

#endif
