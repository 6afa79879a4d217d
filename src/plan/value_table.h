/* The plan's table of values: every setting worked out, none of them given in vain. */
#ifndef TRAINRUN_PLAN_VALUE_TABLE_H
#define TRAINRUN_PLAN_VALUE_TABLE_H

#include "planner.h"

bool value_table_fill(struct planner *planner);

#endif
