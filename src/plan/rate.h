/* The learning rate that follows from the global batch. */
#ifndef TRAINRUN_PLAN_RATE_H
#define TRAINRUN_PLAN_RATE_H

#include "planner.h"

/* Stores `scaled_lr`. */
bool rate_settle(struct planner *planner);

#endif
