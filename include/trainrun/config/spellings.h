/* torchrun's flags: restated as trainrun's own, or passed on to the real one. */
#ifndef TRAINRUN_CONFIG_SPELLINGS_H
#define TRAINRUN_CONFIG_SPELLINGS_H

#include "trainrun/base/table.h"
#include "trainrun/config/config.h"

/* Turns --nproc-per-node and --nnodes into the settings `gpus` and `nodes`. `processes` is the value of the
 * first, a number or a kind of device: the caller has worked out what `auto` and `cpu` mean. */
bool spellings_restate(struct config *config, const char *processes, struct error *error);
/* The same for those that the real torchrun would act on, once it is known not to be the engine. Adds the
 * variables that they give the ranks to `variables`. */
bool spellings_take_over(struct config *config, struct table *variables, struct error *error);

/* The flag or variable for which only the real torchrun will do, or NULL. */
const char *spellings_need_torchrun(const struct config *config, const struct table *env);
/* Appends the flags that the real torchrun takes. Fails on one that needs trainrun as the ranks' parent. */
bool spellings_pass_on(const struct config *config, struct words *words, struct error *error);

#endif
