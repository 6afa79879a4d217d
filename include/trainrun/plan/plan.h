/* The plan: everything that a launch will do, as data. Building one writes and starts nothing. */
#ifndef TRAINRUN_PLAN_PLAN_H
#define TRAINRUN_PLAN_PLAN_H

#include "trainrun/base/placeholder.h"
#include "trainrun/doc/json.h"
#include "trainrun/launchers/launchers.h"
#include "trainrun/plan/ranks.h"
#include "trainrun/recipe/recipe.h"

enum { PLAN_VERSION = 1, PLAN_MAX_SEED = 0xffffff };

struct request {
    struct parsed options; /* trainrun's own */
    const struct recipe *recipe;
    struct words words;  /* after the recipe, script or program */
    struct parsed typed; /* those words, by the recipe's options */
    const char *target;  /* the script, module or program; NULL after a recipe */
    enum { TARGET_PROGRAM, TARGET_SCRIPT, TARGET_MODULE } target_kind;
    struct machine machine;
    const char *trainrun;  /* our own absolute path */
    bool checking;         /* --check reports a lack of devices itself, among the rest */
    bool for_batch_script; /* plan as the job that --sbatch asks for would */
};

struct planned_value {
    struct value value;
    const char *origin;
};

struct planned_file {
    const char *path, *text;
};

struct step {
    struct words argv;
    const char *output; /* a file that keeps what it prints, or NULL */
};

/* What must hold on a machine where ranks run. */
struct needs {
    struct words programs, reads, writes;
    const char *script; /* what the interpreter is to run, or NULL */
    int devices, ranks;
};

/* Text anywhere in it may hold the markers of deferred.h. */
struct plan {
    const char *recipe;
    struct job job;
    struct words argv, worker;
    struct table env; /* changes; NULL unsets */
    const char *cwd;
    struct table values;     /* to `const struct planned_value *` */
    struct rank_plans ranks; /* those that this very process starts: all of this node's, or itself */
    struct watch watch;

    struct words folders, clears;
    struct planned_file *files;
    size_t file_count;
    struct step *steps;
    size_t step_count;

    struct words notes; /* for stderr */
    struct needs needs;
    const char *vendor;      /* of the devices, where known */
    bool worker_starts_here; /* by us or by our own stage, so a missing program can be told beforehand */
    int claimed_port;        /* a port that was asked for and that rank 0 will open here, or 0 */
    bool script_was_named;   /* on the command line, so it must exist */

    const char *log_root, *record_root; /* --log-dir and --record */
    struct doc_node *experiment;        /* the recipe that repeats this run, where it is recorded */
    struct words secrets;
};

bool plan_build(const struct request *request, struct plan *plan, struct error *error);
/* Fails on a name or function that the recipe uses and nothing defines. */
bool plan_check_names(const struct recipe *recipe, struct error *error);

/* A copy with every text in it passed through `change`. */
struct plan plan_map_text(const struct plan *plan,
                          const char *(*change)(const char *text, const void *context), const void *context);
/* A bit for each `enum placeholder` whose marker is somewhere in the plan. */
unsigned plan_placeholders(const struct plan *plan);

cJSON *plan_to_json(const struct plan *with_markers);
const char *plan_to_sh(const struct plan *plan);
/* The recorded experiment's YAML, with the seed that was drawn, if any. */
const char *plan_experiment_text(const struct plan *plan, const char *seed);

#endif
