/* Shell scripts that stand between the agent and a rank's Python. */
#ifndef TRAINRUN_AGENT_WRAPPER_H
#define TRAINRUN_AGENT_WRAPPER_H

#include "trainrun/base/words.h"

/* Whether one of the first words, a script that it names or a file that this sources would act otherwise with
 * our folder on PYTHONPATH, as with ${PYTHONPATH:-src} or $PYTHONPATH/train.py. */
bool wrapper_reads_python_path(struct words argv);

#endif
