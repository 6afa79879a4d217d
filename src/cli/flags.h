/* trainrun's own options on the command line. */
#ifndef TRAINRUN_CLI_FLAGS_H
#define TRAINRUN_CLI_FLAGS_H

#include "trainrun/plan/request.h"

struct options flags_table(void);
/* Fills in the request's config and machine. */
bool flags_read(struct words typed, struct request *request, struct error *error);
/* Fails where two modes were asked for. */
bool flags_check_modes(const struct config *config, struct error *error);

#endif
