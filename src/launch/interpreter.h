/* The Python that a worker runs in, and what is installed there. */
#ifndef TRAINRUN_LAUNCH_INTERPRETER_H
#define TRAINRUN_LAUNCH_INTERPRETER_H

#include "trainrun/plan/plan.h"

struct interpreter {
    const char *version;   /* NULL where it could not be asked */
    struct table packages; /* from names to versions */
};

/* Its full path on this machine, or NULL where the worker is not Python. */
const char *interpreter_of(const struct plan *plan);
struct interpreter interpreter_ask(const char *program, double kill_at);

#endif
