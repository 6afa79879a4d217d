/* The parts of Slurm's node list syntax that --hosts and host files share. */
#ifndef TRAINRUN_HOST_HOSTLIST_H
#define TRAINRUN_HOST_HOSTLIST_H

#include "trainrun/hosts.h"

/* How far `text` goes before one of `separators` outside brackets. */
size_t hostlist_span(const char *text, const char *separators);
/* Names reach ssh and the engines as arguments, so only harmless ones pass. */
bool hostlist_check_name(const char *name, struct error *error);

#endif
