/* A recipe's `clears`: which folders are set aside, and which a requeued job keeps. */
#ifndef TRAINRUN_PLAN_CLEARING_H
#define TRAINRUN_PLAN_CLEARING_H

#include "planner.h"

bool clearing_settle(struct planner *planner);

#endif
