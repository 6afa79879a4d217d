/* Values that are chosen at launch. In a plan each is a marker that no input can contain. */
#ifndef TRAINRUN_DEFERRED_H
#define TRAINRUN_DEFERRED_H

#include "trainrun/text.h"

enum deferred {
    /* Chosen once, just before the launch. */
    DEFERRED_SEED,
    DEFERRED_FREE_PORT,
    DEFERRED_LOG_FOLDER,
    DEFERRED_RECORD_FOLDER,
    DEFERRED_WARNING_FILE,
    /* Known only where a rank starts. */
    DEFERRED_RANK,
    DEFERRED_LOCAL_RANK,
    DEFERRED_NODE_RANK,
    DEFERRED_MASTER_ADDR,
    DEFERRED_MASTER_PORT,
    DEFERRED_CPUS_PER_RANK,
    DEFERRED_COUNT,
    DEFERRED_FIRST_PER_RANK = DEFERRED_RANK,
};

/* Random bits, the same for the life of the process. */
unsigned long long deferred_entropy(void);

const char *deferred_name(enum deferred which);
const char *deferred_marker(enum deferred which);
/* Whether any marker has been handed out. */
bool deferred_any(void);
bool deferred_in(const char *text, enum deferred which);
/* Whether `text` holds a marker that only a rank can fill. */
bool deferred_per_rank(const char *text);

/* Replaces each marker whose entry in `values` is not NULL. `text` may be NULL. */
const char *deferred_fill(const char *text, const char *const values[DEFERRED_COUNT]);
struct words deferred_fill_words(struct words words, const char *const values[DEFERRED_COUNT]);
/* With each marker as <name>. */
const char *deferred_show(const char *text);

#endif
