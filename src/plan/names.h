/* What a recipe's expressions can see. Its own options and lets come first, so a name that a later release
 * adds never changes an existing recipe. */
#ifndef TRAINRUN_PLAN_NAMES_H
#define TRAINRUN_PLAN_NAMES_H

#include "planner.h"

void names_open_scope(struct planner *planner);
/* Fails on a name or function that the recipe uses and nothing defines. */
bool names_check(struct planner *planner);
/* Has the lets and facts worked out afresh. */
void names_forget(struct planner *planner);
/* Until it is called with NULL, `local_rank` has this value, and lets are worked out for that rank alone. */
void names_set_local_rank(struct planner *planner, const struct value *local_rank);

#endif
