/* The state of a checkout. */
#ifndef TRAINRUN_LAUNCH_GIT_H
#define TRAINRUN_LAUNCH_GIT_H

/* The commit checked out in `folder` or the nearest folder above it, or NULL. It is read from the files, so
 * that no git is needed. */
const char *git_commit(const char *folder);
/* How the tracked files differ from it, or NULL where git does not say in time. */
const char *git_changes(const char *folder, double kill_at);

#endif
