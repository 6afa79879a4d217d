/* No launcher: trainrun execs the worker. */
#include "trainrun/cluster/engine.h"

const struct engine engine_none = {.name = "none", .execs_worker = true};
