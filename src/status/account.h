/* All that a run's folder says about its job, put together from the files of each supervisor. */
#ifndef TRAINRUN_STATUS_ACCOUNT_H
#define TRAINRUN_STATUS_ACCOUNT_H

#include "trainrun/doc/json.h"
#include "vitality.h"

struct account {
    const char *folder;
    enum vitality vitality;
    struct words reasons;         /* for a death, a requeue, or not knowing */
    struct supervisor supervisor; /* the first that has not ended; `host` is NULL where all have */
    cJSON *attempts;              /* as in the outcome, and each rank has `state` and `log` too */
    const char *newest_run;       /* a later run's folder inside this one, or NULL */
};

/* Without `judges`, every supervisor that has not ended counts as running, and no scheduler is asked. */
bool account_read(const char *folder, bool judges, struct account *account, struct error *error);
/* NULL where there is none. */
const cJSON *account_latest(const struct account *account);

/* A member of an object, or "" and -1 where it is missing or null. */
const char *account_text(const cJSON *object, const char *key);
int account_number(const cJSON *object, const char *key);

#endif
