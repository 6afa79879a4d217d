/* The flags that a rank's command gives to Python itself, as the -u of `python -u train.py`. */
#ifndef TRAINRUN_AGENT_PYTHON_FLAGS_H
#define TRAINRUN_AGENT_PYTHON_FLAGS_H

#include "trainrun/base/words.h"

struct python_flags {
    const char *switches; /* the letters of those that take no value */
    size_t end;           /* the place of the script, -m or -c; the end of the words if there is none */
};

struct python_flags python_flags_in(struct words argv);

#endif
