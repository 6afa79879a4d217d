/* The parts of a launch. */
#ifndef TRAINRUN_RUN_LAUNCHING_H
#define TRAINRUN_RUN_LAUNCHING_H

#include <sys/types.h>

#include "trainrun/run/launch.h"

/* launch.c */

/* A command on one line, without secrets. */
const char *shown_command(struct words argv, struct words secrets);
/* A copy whose --log-dir and --record still hold after the change of folder. */
struct plan with_absolute_roots(const struct plan *plan);

/* exec.c */

void change_environment(const struct table *changes);

/* Changes our own folder and environment, which everything that we start then inherits. */
bool enter_plan(const struct plan *plan, struct error *error);
/* Returns only on failure, having printed it. */
int exec_words(struct words argv);
/* Execs the one rank, or supervises them all. */
int start_ranks(struct rank_plans ranks, const struct watch *watch, bool supervises, bool srun_task,
                const struct machine *machine, bool *warned);
/* A child that gets no input and dies with us. `output` is a descriptor for its stdout, or -1. */
pid_t start_command(struct words argv, int output);
/* Runs it to its end, passing on the signals that ask us to stop, and returns its status. */
int run_command(struct words argv, int output);

/* prepare.c */

/* Finds what would fail, before anything is written or started. */
bool preflight(const struct plan *plan, struct error *error);
bool set_folders_aside(const struct plan *plan, struct error *error);
/* Folders, files and steps. */
bool prepare(const struct plan *plan, bool quiet, struct error *error);
/* The folders that the launch will write in. */
struct words written_folders(const struct plan *plan);
bool can_find_program(const char *name, struct error *error);
bool can_write_in(const char *folder, struct error *error);
bool can_claim_port(int port, struct error *error);

/* record.c */

/* `root` itself for the first run in it, then root/run-2 and so on. */
const char *claim_run_folder(const char *root, struct error *error);
bool write_record(const struct plan *plan, const char *folder, const char *seed, struct error *error);
/* Ends the claim; what the run has written now marks the folder as taken. */
void release_run_folder(const char *folder);

/* requeue.c */

/* Runs srun as a child, so that we outlive it to requeue the job. */
int run_srun_until_warned(const struct plan *plan, bool *warned);
int requeue_job(const char *job);

/* check.c */
int check_node(struct words words, const struct machine *machine);

#endif
