/* The parts of the command line. */
#ifndef TRAINRUN_CLI_CLI_H
#define TRAINRUN_CLI_CLI_H

#include "trainrun/plan/plan.h"

/* own_options.c */
struct options own_options(void);
/* Whether `flag` is one of trainrun's options for placing a job. */
bool is_placement_flag(const char *flag);
const char *own_help(void);

/* torchrun_flags.c: restates torchrun's counts as trainrun's own settings. */
bool translate_torchrun_flags(struct request *request, struct error *error);

/* request.c */
void add_own_option(struct parsed *parsed, const char *name, const char *flag, struct value value);
/* Finds what the words after our options name, and reads them. Sets `*help` if they ask for it. */
bool read_target(struct request *request, bool *help, struct words *notes, struct error *error);
const struct recipe *load_named_recipe(const char *word, const struct table *env, struct error *error);

/* catalog.c */
int list_recipes(const struct table *env);
int show_recipe(const char *name, const struct table *env);
int complete(struct words words, const struct table *env);

/* sbatch.c: `typed` is the whole command line. */
const char *batch_script(const struct request *request, const struct plan *plan, struct words typed,
                         struct error *error);

#endif
