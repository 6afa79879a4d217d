/* The worker's words, and what holds for them whoever starts the ranks. */
#ifndef TRAINRUN_PLAN_WORKER_LINE_H
#define TRAINRUN_PLAN_WORKER_LINE_H

#include "planner.h"

bool worker_line_plan(struct planner *planner);
/* The CPUs of each rank as text, where that can be told from here. Otherwise NULL leaves it to a stage, and
 * without one it is "1". */
const char *worker_line_cpus(const struct planner *planner, bool has_stage);
/* Fills the CPUs into the words and variables, and hands the node's work what differs between ranks. */
void worker_line_hand_over(struct planner *planner, bool has_stage);
/* The name of the launcher that these words start, such as mpirun or accelerate, or NULL. */
const char *worker_line_launcher(struct words worker);

#endif
