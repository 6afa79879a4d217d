/* Host lists and host files, parsed without starting a process or looking up a name. */
#ifndef TRAINRUN_HOSTS_H
#define TRAINRUN_HOSTS_H

#include "trainrun/error.h"

enum { MAX_HOSTS = 131072, MAX_SLOTS = 4096, MAX_RANKS = 4194304 };

struct host {
    const char *name;
    int slots; /* 0 where none were stated */
};

struct hosts {
    struct host *items;
    size_t count;
};

/* Appends the names of a Slurm node list, such as "a[08-10],b". */
bool hostlist_expand(const char *list, struct words *names, struct error *error);
/* Slurm's counts per node, such as "2(x3),1". */
bool hostlist_counts(const char *text, int **counts, size_t *length, struct error *error);

/* The value of --hosts: "a:4,b:2", "node[1-4]:8" or "a,b". A repeated host adds up, as in mpirun. The result
 * is never empty, and either every host has slots or none has. */
bool hosts_parse_list(const char *list, struct hosts *hosts, struct error *error);
/* A host file in Open MPI's, Hydra's or the plain form. Errors have a position. */
bool hosts_parse_file(const struct source *source, struct hosts *hosts, struct error *error);

#endif
