/* An address for every rank, for workers whose ranks all listen. Each node works the same list out alone,
 * since a rank's port follows from the master's and its local rank. */
#ifndef TRAINRUN_NODE_ADDRESSES_H
#define TRAINRUN_NODE_ADDRESSES_H

#include "trainrun/node/layout.h"

/* The share's hosts with their ranks as slots; empty unless they are known, and filled one after the other.
 */
struct hosts addresses_hosts(const struct share *share);
/* A JSON list in the order of the ranks. `port_of` spells the port that lies `offset` above the master's. */
const char *addresses_format(struct hosts hosts, const char *(*port_of)(int master, int offset), int master);
const char *addresses_at(struct hosts hosts, int master_port);

#endif
