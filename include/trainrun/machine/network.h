/* Ports and addresses of this machine. No name is looked up and no packet is sent. */
#ifndef TRAINRUN_MACHINE_NETWORK_H
#define TRAINRUN_MACHINE_NETWORK_H

#include "trainrun/machine/machine.h"

/* Ports for jobs that span machines lie below the ephemeral range, where connections do not take them. */
enum { FIXED_PORT_FIRST = 20000, FIXED_PORT_COUNT = 10000, DEFAULT_MASTER_PORT = 29500 };
/* Between the ports of a node's ranks. Not 1, since the steps of one job have consecutive ports. */
enum { RANK_PORT_STRIDE = 37 };

/* A TCP port that is free now, or 0 with errno set. `fixed_range` picks one of the ports above. The ports of
 * `ranks` ranks, the first of which has this one, are free too.
 * No other trainrun on this machine picks the same one while `*hold` is open. That descriptor closes on exec.
 */
int network_free_port(bool fixed_range, int ranks, int *hold);
/* For nodes that restart on their own: a port of the fixed range that only this attempt uses. */
int network_port_of_attempt(int first_port, int attempt);
/* 0 if a server could listen on the port, else an errno value. */
int network_port_problem(int port);
/* Our IPv4 address on the default route, else the first that is not loopback, else NULL. */
const char *network_local_address(const struct machine *machine);

#endif
