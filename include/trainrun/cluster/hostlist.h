/* Slurm's node list syntax, which --hosts and host files share. */
#ifndef TRAINRUN_CLUSTER_HOSTLIST_H
#define TRAINRUN_CLUSTER_HOSTLIST_H

#include "trainrun/cluster/hosts.h"

/* Appends the names of a Slurm node list, such as "a[08-10],b". */
bool hostlist_expand(const char *list, struct words *names, struct error *error);
/* Slurm's counts per node, such as "2(x3),1". */
bool hostlist_counts(const char *text, int **counts, size_t *length, struct error *error);

/* How far `text` goes before one of `separators` outside brackets. */
size_t hostlist_span(const char *text, const char *separators);
/* Names reach ssh and the engines as arguments, so only harmless ones pass. */
bool hostlist_check_name(const char *name, struct error *error);

#endif
