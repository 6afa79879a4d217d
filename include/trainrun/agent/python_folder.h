/* A private, temporary folder that holds the agent's Python files, for --warm and for the ranks' stacks. */
#ifndef TRAINRUN_AGENT_PYTHON_FOLDER_H
#define TRAINRUN_AGENT_PYTHON_FOLDER_H

#include "trainrun/config/config.h"

/* NULL where the options need none, or after a warning. */
const char *python_folder_create(const struct config *config);
/* `folder` may be NULL, or gone already. */
void python_folder_remove(const char *folder);

#endif
