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
    FORM_PLAN_LIST, /* the same, which the plan keeps in `lists` and prints under the key's name */
    FORM_RULES,
    FORM_FILES,
    FORM_STEPS,
    FORM_VARIABLES,
};

enum key_merge { MERGE_REPLACE, MERGE_APPEND, MERGE_ONE_LEVEL, MERGE_TWO_LEVELS, MERGE_NEVER };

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
