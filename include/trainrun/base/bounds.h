/* The largest job that trainrun takes. */
#ifndef TRAINRUN_BASE_BOUNDS_H
#define TRAINRUN_BASE_BOUNDS_H

enum { MAX_HOSTS = 131072, MAX_SLOTS = 4096, MAX_RANKS = 4194304, MAX_PORT = 65535 };

#endif
