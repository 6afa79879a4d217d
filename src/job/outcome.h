/* The attempts, told for programs. The keys are a contract: add, never rename or remove. */
#ifndef TRAINRUN_JOB_OUTCOME_H
#define TRAINRUN_JOB_OUTCOME_H

#include <stdio.h>

#include "trainrun/agent/results.h"
#include "trainrun/job/coordinator.h"
#include "trainrun/job/job.h"

struct outcome_entry {
    const struct attempt *attempt; /* NULL for one that is still running */
    int number;                    /* as in the names of its logs; 0 starts the file anew */
    int status;
    const struct results *results;
};

/* Replaces the file with one that has this attempt too. Does nothing for a job with no folder. */
bool outcome_add(const struct job *job, struct outcome_entry entry, struct error *error);
/* One item of the file's list. */
void outcome_print_attempt(FILE *out, const struct job *job, struct outcome_entry entry);
/* The number after that of the last attempt in a folder's file, or 0. `folder` may be NULL. */
int outcome_count(const char *folder, int first_rank);
/* Whether the file of rank 0 tells of a status other than 0. */
bool outcome_has_failed(const char *folder);

#endif
