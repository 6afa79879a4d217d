/* trainrun itself starts this node's ranks, and stays as their parent. */
#include "trainrun/cluster/engine.h"

const struct engine engine_local = {.name = "local", .supervises = true};
