#include "modes.h"

#include <stdio.h>

#include "flags.h"

int mode_help(void)
{
    struct buffer out = {0};
    buffer_add(
        &out,
        "usage: trainrun [OPTIONS] RECIPE [WORDS...]\n"
        "       trainrun [OPTIONS] FRAMEWORK SCRIPT.py [WORDS...]\n"
        "       trainrun [OPTIONS] SCRIPT.py [WORDS...]\n"
        "       trainrun [OPTIONS] PATH/TO/PROGRAM [WORDS...]\n"
        "       trainrun [OPTIONS] -- PROGRAM [WORDS...]\n\n"
        "Launch a training job. trainrun's options come first; WORDS belong to the recipe or the worker.\n"
        "RECIPE is a name (see --list) or a .yaml, .yml or .json file.\n"
        "FRAMEWORK is a recipe that takes a script, such as those that --list shows first.\n");
    options_add_help(&out, flags_table());
    buffer_add(&out, "\nMore in trainrun(1) and trainrun-recipe(5).\n");
    fputs(buffer_text(&out), stdout);
    return 0;
}
