/* The largest job that trainrun takes. */
#ifndef TRAINRUN_BASE_BOUNDS_H
#define TRAINRUN_BASE_BOUNDS_H

#include <stdint.h>

enum { MAX_HOSTS = 131072, MAX_SLOTS = 4096, MAX_RANKS = 4194304, MAX_PORT = 65535 };
#define MAX_BATCH INT64_C(1000000000000)

#endif
