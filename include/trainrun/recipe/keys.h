/* The table of a recipe's keys. Checking, merging, compiling and the rule on placeholders all follow from it.
 */
#ifndef TRAINRUN_RECIPE_KEYS_H
#define TRAINRUN_RECIPE_KEYS_H

enum key {
#define ROW(enumerator, ...) enumerator,
#include "trainrun/recipe/key_rows.h"
#undef ROW
    KEY_COUNT
};

enum key_form {
    FORM_OWN,       /* read by code of its own */
    FORM_TEMPLATE,  /* one text */
    FORM_DATA,      /* a tree of templates */
    FORM_LINES,     /* the words of a command */
    FORM_TEXTS,     /* a list of texts */
    FORM_PLAN_LIST, /* the same, kept in the plan's `lists`; its name becomes a key of the JSON plan */
    FORM_RULES,     /* messages, each under a condition */
    FORM_FILES,     /* paths with their content */
    FORM_STEPS,     /* commands */
    FORM_VARIABLES, /* names with their values */
};

/* What a recipe's value does to that of the recipe that it extends. */
enum key_merge {
    MERGE_REPLACE,
    MERGE_APPEND,     /* to a list */
    MERGE_ONE_LEVEL,  /* it replaces a mapping's entries by name */
    MERGE_TWO_LEVELS, /* or the entries of those entries */
    MERGE_NEVER,      /* it is used up by the merge */
};

enum key_holds {
    HOLDS_NONE,   /* the planner itself needs the value */
    HOLDS_LAUNCH, /* it is used once, before any rank exists */
    HOLDS_ANY,    /* whatever uses it fills in a rank's values, or refuses them */
};

struct key_row {
    const char *name;
    enum key_form form;
    enum key_merge merge;
    enum key_holds holds;
};

extern const struct key_row key_rows[KEY_COUNT];
/* In the same order, then NULL. */
extern const char *const key_names[];

#endif
