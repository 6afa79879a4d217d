/* The folder of one task of an array of jobs, below a root that the tasks may or may not share. */
#ifndef TRAINRUN_JOB_ARRAY_FOLDER_H
#define TRAINRUN_JOB_ARRAY_FOLDER_H

/* root/task-INDEX, or `root` where its name is the index. `index` may be NULL. */
const char *array_folder_in(const char *root, const char *index);
/* A script may give each task a root of its own, and look there. So while this task is alone in the root,
 * that gets a link to each of the task's files; once there is another, the links go. */
void array_folder_link(const char *root, const char *index);
/* The folder of one of the tasks in `root`, or NULL. */
const char *array_folder_any_task(const char *root);

#endif
