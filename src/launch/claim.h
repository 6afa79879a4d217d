/* Which folders a run's record and logs go to. */
#ifndef TRAINRUN_LAUNCH_CLAIM_H
#define TRAINRUN_LAUNCH_CLAIM_H

#include "run.h"

/* Chooses them, and writes the record there. */
bool claim_folders(struct run *run, struct error *error);
/* For a task of an array, after the run has written more. */
void claim_link_files(const struct run *run);

#endif
