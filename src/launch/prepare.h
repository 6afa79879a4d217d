/* What happens before the launch. Nothing of the user's is ever deleted. */
#ifndef TRAINRUN_LAUNCH_PREPARE_H
#define TRAINRUN_LAUNCH_PREPARE_H

#include "trainrun/plan/plan.h"

/* Changes our own folder and environment, which everything that we start then inherits. The plan's --log-dir
 * and
 * --record are made absolute first. */
bool prepare_enter(struct plan *plan, struct error *error);
/* Renames the recipe's `clears`. */
bool prepare_set_aside(const struct plan *plan, struct error *error);
/* Folders, files and steps. With --requeue, the scheduler's warning ends the steps, and sets `*warned`. */
bool prepare_actions(const struct plan *plan, bool *warned, struct error *error);

/* A command on one line, without secrets. */
const char *prepare_show_command(struct words argv, struct words secrets);

#endif
