/* The commit of a checkout, read from its files so that no git is needed. */
#ifndef TRAINRUN_LAUNCH_GIT_H
#define TRAINRUN_LAUNCH_GIT_H

/* The commit checked out in `folder` or the nearest folder above it, or NULL. */
const char *git_commit(const char *folder);

#endif
