/* The variables that stand in for torchrun's flags, as a layer below ours. */
#ifndef TRAINRUN_CLI_TORCHRUN_VARIABLES_H
#define TRAINRUN_CLI_TORCHRUN_VARIABLES_H

#include "trainrun/plan/plan.h"

bool torchrun_variables_read(struct request *request, struct error *error);

#endif
