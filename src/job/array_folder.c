#include "trainrun/job/array_folder.h"

#include <string.h>
#include <unistd.h>

#include "trainrun/base/file.h"
#include "trainrun/base/path.h"

#define PREFIX "task-"

const char *array_folder_in(const char *root, const char *index)
{
    if (!index || text_equal(path_name(path_normalize(root)), index))
        return root;
    return path_join(root, text_format(PREFIX "%s", index));
}

static void remove_our_links(const char *root)
{
    struct words names = file_list(root);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(root, names.items[i]), *target = file_link_target(path);
        if (target && text_starts_with(target, PREFIX) &&
            text_equal(strchr(target, '/'), text_format("/%s", names.items[i])))
            unlink(path);
    }
}

static struct words tasks_in(const char *root)
{
    struct words names = file_list(root), tasks = {0};
    for (size_t i = 0; i < names.count; i++)
        if (text_starts_with(names.items[i], PREFIX))
            words_add(&tasks, names.items[i]);
    return tasks;
}

const char *array_folder_any_task(const char *root)
{
    struct words tasks = tasks_in(root);
    return tasks.count ? path_join(root, tasks.items[0]) : NULL;
}

void array_folder_link(const char *root, const char *index)
{
    const char *folder = array_folder_in(root, index);
    if (folder == root)
        return;
    struct words names = tasks_in(root).count == 1 ? file_list(folder) : (struct words){0};
    for (size_t i = 0; i < names.count; i++)
        if (*names.items[i] != '.' &&
            symlink(path_join(path_name(folder), names.items[i]), path_join(root, names.items[i])) != 0)
            continue; /* it is there already, or the file system has no links */
    /* Counted again, since another task may have come meanwhile. */
    if (tasks_in(root).count > 1)
        remove_our_links(root);
}
