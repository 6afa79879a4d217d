/* A setting that the recipe passes on, and that the forwarded words set again. The worker would then follow
 * one value, and the arithmetic and the record another. */
#ifndef TRAINRUN_PLAN_SET_TWICE_H
#define TRAINRUN_PLAN_SET_TWICE_H

#include "planner.h"

bool set_twice_check(struct planner *planner);

#endif
