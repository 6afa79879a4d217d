/* What a recipe wants done before the launch: folders, files and steps. */
#ifndef TRAINRUN_PLAN_ACTIONS_H
#define TRAINRUN_PLAN_ACTIONS_H

#include "planner.h"

/* Each of these two may be called again. */
bool actions_settle_cwd(struct planner *planner);
bool actions_settle_files(struct planner *planner);
bool actions_plan(struct planner *planner);

#endif
