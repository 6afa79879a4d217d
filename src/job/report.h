/* An attempt, told for people. It names one rank and quotes it. */
#ifndef TRAINRUN_JOB_REPORT_H
#define TRAINRUN_JOB_REPORT_H

#include "trainrun/agent/results.h"
#include "trainrun/job/coordinator.h"

/* Lines for stderr; "" where there is nothing to say. `evidence` is the culprit's, where there is one. */
const char *report_attempt(const struct coordinator *coordinator, const struct results *results,
                           const struct evidence *evidence);
/* Adds the text to the report in the run's folder. Nodes with no head may share that. */
bool report_save(const char *folder, int first_rank, const char *text, struct error *error);

#endif
