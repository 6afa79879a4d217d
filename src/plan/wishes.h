/* Restates the options and the recipe as a wish, has it placed, and makes settings of the counts. */
#ifndef TRAINRUN_PLAN_WISHES_H
#define TRAINRUN_PLAN_WISHES_H

#include "planner.h"

bool wishes_settle_role(struct planner *planner);
/* Stores the setting `gpus`. */
bool wishes_settle_gpus(struct planner *planner);
/* Stores `nodes` and `world_size`. */
bool wishes_settle_nodes(struct planner *planner);
/* May be called again. */
bool wishes_settle_engine(struct planner *planner);
bool wishes_settle_master(struct planner *planner);

#endif
