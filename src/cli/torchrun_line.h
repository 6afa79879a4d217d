/* What a command line means beyond its words because torchrun would read it so: its variables, and its
 * counts. */
#ifndef TRAINRUN_CLI_TORCHRUN_LINE_H
#define TRAINRUN_CLI_TORCHRUN_LINE_H

#include "trainrun/plan/plan.h"

bool torchrun_line_read(struct request *request, struct notices *notices, struct error *error);

#endif
