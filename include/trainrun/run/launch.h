/* Carrying a plan out, or checking that it could be. Each returns trainrun's exit status, if it returns. */
#ifndef TRAINRUN_RUN_LAUNCH_H
#define TRAINRUN_RUN_LAUNCH_H

#include "trainrun/plan/plan.h"

int launch_plan(const struct plan *plan, const struct machine *machine, bool quiet);
/* `words` are those after STAGE_FLAG. */
int launch_stage(struct words words, const struct table *env);

/* Prints what would fail, each with its fix. */
int check_plan(const struct plan *plan, const struct machine *machine, const char *trainrun);

#endif
