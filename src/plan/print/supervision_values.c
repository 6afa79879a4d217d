#include "trainrun/plan/print.h"

#include "trainrun/base/arena.h"

struct table print_supervision(const struct plan *plan)
{
    const struct config *config = &plan->work.config;
    struct table values = {0};
    for (const struct config_row *row = config_rows; plan->work.supervises && row->option.name; row++) {
        if (!(row->traits & CONFIG_SUPERVISES))
            continue;
        const char *origin = config_origin_of(config, row).name;
        struct planned_value *value = NEW(struct planned_value);
        *value = (struct planned_value){config_get(config, row), origin ? origin : "not given"};
        table_set(&values, row->option.name, value);
    }
    return values;
}
