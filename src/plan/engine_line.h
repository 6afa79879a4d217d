/* The words that go before the worker's: an engine's, and our stage's where one is needed. */
#ifndef TRAINRUN_PLAN_ENGINE_LINE_H
#define TRAINRUN_PLAN_ENGINE_LINE_H

#include "planner.h"

/* Fails where the recipe's `engine_words` name no engine whose words can be replaced. */
bool engine_line_check_key(struct planner *planner);
bool engine_line_plan(struct planner *planner);

#endif
