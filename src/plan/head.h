/* Whether trainrun stays as the head of the whole job, and what can be asked of it where it cannot. */
#ifndef TRAINRUN_PLAN_HEAD_H
#define TRAINRUN_PLAN_HEAD_H

#include "planner.h"

/* Once the plan has the engine's own words, and before the stage's follow. */
bool head_plan(struct planner *planner, const struct engine_request *request);
/* Once the plan has its whole command. */
bool head_check_options(struct planner *planner);

#endif
