/* What the way that a rank ended says about it. */
#ifndef TRAINRUN_JOB_BLAME_H
#define TRAINRUN_JOB_BLAME_H

#include "trainrun/agent/results.h"
#include "trainrun/job/events.h"

/* Whether the end of a rank's stderr says that another rank went away. */
bool blame_lost_peer(const char *last_words);
/* The same for the memory of its device. */
bool blame_ran_out_of_memory(const char *last_words);

/* Whether the scheduler's warning accounts for it: the rank saved its state and exited, had no handler for
 * the signal yet, or lost a peer that did either. */
bool blame_follows_warning(struct ending ending);
bool blame_was_terminated(struct ending ending);
/* A Python rank closes its connections well before it has exited, and a peer that fails of that can overtake
 * it. So a rank that lost a peer is blamed only until one turns up for which this holds. */
bool blame_is_own_fault(struct ending ending);

/* Advice for the report, only where something that we can see points to a cause; else NULL. */
const char *blame_likely_cause(int status, const struct evidence *evidence);

#endif
