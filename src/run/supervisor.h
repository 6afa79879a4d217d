/* The process that is the parent of the ranks. supervise.c forks it, and tells why. */
#ifndef TRAINRUN_RUN_SUPERVISOR_H
#define TRAINRUN_RUN_SUPERVISOR_H

#include "trainrun/run/supervise.h"

struct supervisor_links {
    int relay;        /* gives one byte for each signal to the first process, and ends when that one dies */
    int signals;      /* a signalfd for our own */
    bool share_stdin; /* the job's stdin_rank may read it */
};

/* As supervise(). The caller has blocked the signals and made us a subreaper. */
int supervisor_run(const struct supervision *job, struct supervisor_links links, bool *warned);

/* Whether a signal asks the job to stop. */
bool supervisor_stops_on(int number);
/* Our status after such a signal. */
int supervisor_stop_status(const struct supervision *job, int number);

#endif
