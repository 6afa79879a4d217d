/* The state that the files of this folder share while they build a plan. A recipe may define any value in
 * terms of any other, so each is worked out when it is first asked for. */
#ifndef TRAINRUN_PLAN_PLANNER_H
#define TRAINRUN_PLAN_PLANNER_H

#include "trainrun/plan/plan.h"

/* Where a value came from, weakest first. */
enum strength { UNSET, BY_DEFAULT, BY_SURROUNDINGS, BY_PRESET, BY_VARIABLE, BY_SET, BY_OPTION, BY_WORD };

struct setting {
    struct value value;
    enum strength strength;
    const char *origin;
    bool derived; /* by arithmetic, from settings of this strength */
};

struct planner {
    const struct request *request;
    const struct recipe *recipe;
    struct plan *plan;
    struct job *job;
    struct error *error;

    struct table env;       /* inherited, with --env */
    struct table given_env; /* --env alone */
    struct machine machine;
    struct surroundings around;
    struct hosts named_hosts; /* --hosts, --hostfile or the pod's file */
    struct devices devices;
    struct table device_env; /* the mask for --devices, which beats any other */
    bool devices_known;
    bool mpi_declared; /* by --mpi or `mpi`, not inferred from the launcher */
    bool is_rank;

    struct scope scope;
    struct table started, finished; /* the tasks of planner_once */
    struct table settings;          /* to `const struct setting *` */
    struct table names;             /* the lets and facts so far, to `const struct value *` */
    const struct value *local_rank; /* while `per_rank` is evaluated */
    struct words forwarded;         /* the names that --env and --forward give */
    struct stage stage;
};

/* planner.c */

/* Runs `task` the first time; being asked again while it runs is a cycle. */
bool planner_once(struct planner *planner, const char *name, bool (*task)(struct planner *planner));
/* The last value of one of trainrun's own options as text, or NULL. */
const char *planner_option(const struct planner *planner, const char *name);
/* The flag that gave such an option, or NULL. */
const char *planner_flag(const struct planner *planner, const char *name);
struct words planner_option_all(const struct planner *planner, const char *name);
/* One of the recipe's templates; NULL where it is missing or None. With `spec`, the text is checked by it. */
bool planner_text(struct planner *planner, const struct expr *expr, const struct option *spec,
                  const char **text);
void planner_note(struct planner *planner, const char *format, ...) PRINTF_LIKE(2, 3);

/* settings.c */

const struct recipe_option *planner_recipe_option(const struct planner *planner, const char *name);
/* From anything stronger than the surroundings; the strength is UNSET where nothing gives it. */
bool setting_given(struct planner *planner, const char *name, struct setting *setting);
/* The same, or else the default. */
bool setting_base(struct planner *planner, const char *name, struct setting *setting);
/* After placement and arithmetic. Also for `world_size` and `scaled_lr`. */
bool setting_final(struct planner *planner, const char *name, struct setting *setting);
void setting_store(struct planner *planner, const char *name, struct setting setting);
/* The value in the recipe's own spelling. */
struct value setting_spelled(const struct recipe_option *option, struct value value);
/* Whether a value for the setting would reach the worker. */
bool recipe_takes(const struct recipe *recipe, const char *name);

/* One task each. */
bool resolve_gpus(struct planner *planner);
bool resolve_nodes(struct planner *planner);
bool resolve_batch(struct planner *planner);
bool resolve_rate(struct planner *planner);
bool resolve_launcher(struct planner *planner);
bool resolve_env(struct planner *planner);
bool resolve_files(struct planner *planner);
bool resolve_cwd(struct planner *planner);

/* place.c */
bool find_place(struct planner *planner);
/* Whether the ranks, or our share of them, run on this machine. */
bool ranks_run_here(const struct planner *planner);
/* Whether the nodes find each other through torchrun. */
bool uses_rendezvous(const struct planner *planner);
bool choose_master(struct planner *planner);
/* The port that was asked for or is fixed by the job, else a marker for a free one. */
const char *master_port_of(const struct planner *planner);

/* gpus.c */
bool planner_devices_choice(struct planner *planner, const char **choice);
bool planner_find_devices(struct planner *planner);
bool planner_bind_mode(struct planner *planner, const char **mode);
bool check_devices(struct planner *planner);

/* names.c, probes.c and args.c */

static inline bool give(struct value *out, struct value value)
{
    *out = value;
    return true;
}

bool planner_call(void *context, const char *name, const char *argument, struct value *value,
                  struct error *error);
void planner_open_scope(struct planner *planner);
bool planner_args(struct planner *planner, struct value *args);
bool planner_rest(struct planner *planner, struct value *rest);

/* environment.c */
bool add_recipes_given_env(struct planner *planner);
void export_settings(struct planner *planner);
/* The names that ranks on other hosts need. */
struct words remote_variables(const struct planner *planner);
/* Those of the recipe and the user that no `-x` among `words` names. */
struct words unexported_variables(const struct planner *planner, struct words words);

/* The remaining steps of plan_build, in its order. */
bool plan_values(struct planner *planner);
bool plan_watch(struct planner *planner);
bool plan_rank_extras(struct planner *planner);
bool plan_actions(struct planner *planner);
bool plan_command(struct planner *planner);
bool plan_experiment(struct planner *planner);

/* The two halves of plan_command. Each first calls split_env, which fills in the CPU share and moves the
 * variables that differ between ranks to the stage. */
bool plan_own_ranks(struct planner *planner);
bool plan_engine(struct planner *planner);
void split_env(struct planner *planner, bool has_stage);

/* watch.c and torchrun_options.c */
extern const char *const supervision_options[];
bool add_torchrun_flags(struct planner *planner);
bool read_torchrun_output(struct planner *planner, struct watch *watch);
/* Whether an option asks for the ranks to be supervised; its flag, or NULL. */
const char *supervision_flag(const struct planner *planner);
/* The same for an option that only the real torchrun has. */
const char *torchrun_flag(const struct planner *planner, bool rendezvous_only);

#endif
