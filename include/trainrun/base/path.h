/* Paths as text. Only path_absolute asks the system anything. */
#ifndef TRAINRUN_BASE_PATH_H
#define TRAINRUN_BASE_PATH_H

#include "trainrun/base/text.h"

/* As Python's pathlib prints `folder / name`: repeated slashes and `.` go, `..` stays. */
const char *path_join(const char *folder, const char *name);
/* As Python's os.path.normpath: `..` is collapsed too. */
const char *path_normalize(const char *path);
/* What precedes the last part, as written; "." if nothing does. */
const char *path_folder(const char *path);
const char *path_name(const char *path);
const char *path_absolute(const char *path);

#endif
