/* torchrun's flags: restated as trainrun's own, or passed on to the real one. */
#ifndef TRAINRUN_CONFIG_SPELLINGS_H
#define TRAINRUN_CONFIG_SPELLINGS_H

#include "trainrun/config/config.h"

/* Turns --nproc-per-node and --nnodes into the settings `gpus` and `nodes`. `processes` is the value of the
 * first, a number or "gpu": the caller has worked out what `auto` and `cpu` mean. */
bool spellings_restate(struct config *config, const char *processes, struct error *error);
/* Appends the flags that the real torchrun takes. Fails on one that needs trainrun as the ranks' parent. */
bool spellings_pass_on(const struct config *config, struct words *words, struct error *error);

#endif
