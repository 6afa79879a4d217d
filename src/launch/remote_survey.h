/* Having a scheduler's task on each node survey that node. */
#ifndef TRAINRUN_LAUNCH_REMOTE_SURVEY_H
#define TRAINRUN_LAUNCH_REMOTE_SURVEY_H

#include "survey.h"

/* Appends the words that remote_survey_run reads. */
void remote_survey_encode(const struct needs *needs, const char *sysroot, struct words *words);
/* In the stage. Returns its exit status. */
int remote_survey_run(struct words words, const struct table *env);

#endif
