/* The time limit among sbatch's options. */
#ifndef TRAINRUN_CLI_TIME_LIMIT_H
#define TRAINRUN_CLI_TIME_LIMIT_H

#include "trainrun/base/words.h"

/* In seconds, rounded up to minutes as Slurm does. 0 where there is none, or it cannot be read. */
long time_limit_in(struct words options);

#endif
