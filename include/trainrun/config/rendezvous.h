/* What torchrun's --rdzv flags say about where the nodes meet. */
#ifndef TRAINRUN_CONFIG_RENDEZVOUS_H
#define TRAINRUN_CONFIG_RENDEZVOUS_H

#include "trainrun/config/config.h"

struct rendezvous {
    const char *flag; /* one that was given; NULL for none, and under --standalone, which overrides them */
    bool is_dynamic;  /* the backend deals out the nodes' ranks, so --node-rank and the master's flags mean
                         nothing */
    const char *host, *port; /* the endpoint's; each may be NULL */
};

bool rendezvous_read(const struct config *config, struct rendezvous *found, struct error *error);
/* The flag that asks for more than fixed nodes that meet at rank 0, or NULL. */
const char *rendezvous_unmatched(const struct config *config);

#endif
