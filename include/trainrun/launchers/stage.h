/* What is left to do where ranks start, once the job is planned: translate the engine's variables, bind,
 * and exec or supervise. It travels through an engine as the words of `trainrun --stage`. */
#ifndef TRAINRUN_LAUNCHERS_STAGE_H
#define TRAINRUN_LAUNCHERS_STAGE_H

#include "trainrun/cluster/surroundings.h"
#include "trainrun/machine/binding.h"

#define STAGE_FLAG "--stage"
#define DEFAULT_GRACE 30.0

/* In the order of enum bind_mode, then NULL. */
extern const char *const bind_mode_names[];

enum { HIDE_STDOUT = 1, HIDE_STDERR = 2 };

struct watch {
    double grace, hang_timeout;
    int max_restarts, stdin_rank;
    bool tag_output, requeue;
    const char *show_ranks; /* as "0,4-7"; NULL for all */
    const char *hidden;     /* a digit of HIDE_ bits per local rank, or NULL */
    const char *log_dir, *record_dir;
    const char *warning_file; /* written to, where it exists, when the scheduler's warning ends the ranks */
};

/* A recipe's `per_rank`, for one local rank. */
struct rank_extras {
    struct words before;
    struct table env;
};

struct stage {
    enum rank_engine engine;
    bool supervises;
    int ranks_per_task;                    /* above 1, each task of the engine is a node's supervisor */
    int world_size;                        /* what the engine must have started; 0 for any */
    const char *master_addr, *master_port; /* NULL leaves them to the surroundings */
    enum bind_mode bind;
    const char *devices; /* --devices, where the far side must apply it */
    bool counts_devices; /* the far side must see that each rank has one */
    const char *sysroot;
    struct watch watch;
    struct table env; /* values that hold a rank's markers */
    struct rank_extras *extras;
    size_t extras_count;
    struct words worker;
};

/* `escape` is needed where a word holds a rank's marker, or the engine would misread one. */
struct words stage_encode(const struct stage *stage, const char *trainrun, bool escape);
/* `words` are those after STAGE_FLAG. */
bool stage_decode(struct words words, struct stage *stage, struct error *error);

/* Whether `list`, as in "0,4-7", is well formed and below `limit`. */
bool rank_list_valid(const char *list, int limit);
bool rank_list_contains(const char *list, int rank);

#endif
