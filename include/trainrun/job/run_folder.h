/* A run's own folder. An earlier run is never overwritten, also when two start at once. */
#ifndef TRAINRUN_JOB_RUN_FOLDER_H
#define TRAINRUN_JOB_RUN_FOLDER_H

#include "trainrun/base/error.h"

/* `root` itself for the first run in it, then root/run-2 and so on. */
const char *run_folder_claim(const char *root, struct error *error);
/* Ends the claim; what the run has written now marks the folder as taken. */
void run_folder_release(const char *folder);

#endif
