/* The two forms of a dry run. */
#ifndef TRAINRUN_PLAN_PRINT_H
#define TRAINRUN_PLAN_PRINT_H

#include "trainrun/doc/json.h"
#include "trainrun/plan/plan.h"

cJSON *print_as_json(const struct plan *plan);
const char *print_as_script(const struct plan *plan);

/* The supervision options, to `const struct planned_value *`. Empty where trainrun is no rank's parent. */
struct table print_supervision(const struct plan *plan);

#endif
