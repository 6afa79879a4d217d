/* The attempts, told for programs. The keys are a contract: add, never rename or remove. */
#ifndef TRAINRUN_JOB_OUTCOME_H
#define TRAINRUN_JOB_OUTCOME_H

#include "trainrun/agent/results.h"
#include "trainrun/job/coordinator.h"

struct outcome {
    const char *folder;
    struct words secrets;
    struct cJSON *json; /* starts as NULL */
};

/* Adds the attempt, and replaces the file. */
bool outcome_add_attempt(struct outcome *outcome, const struct coordinator *coordinator,
                         const struct node_result *node, struct error *error);

#endif
