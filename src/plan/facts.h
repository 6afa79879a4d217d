/* The names that trainrun offers a recipe beyond its options. */
#ifndef TRAINRUN_PLAN_FACTS_H
#define TRAINRUN_PLAN_FACTS_H

#include "planner.h"

bool facts_have(const char *name);
struct words facts_names(void);
/* `name` must be one of them. */
bool facts_get(struct planner *planner, const char *name, struct value *value);

#endif
