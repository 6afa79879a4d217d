#include "trainrun/job/array_folder.h"

#include <limits.h>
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
        char target[PATH_MAX] = {0};
        const char *path = path_join(root, names.items[i]);
        if (readlink(path, target, sizeof target - 1) > 0 && text_starts_with(target, PREFIX) &&
            text_equal(strchr(target, '/'), text_format("/%s", names.items[i])))
            unlink(path);
    }
}

static size_t count_tasks(const char *root)
{
    struct words names = file_list(root);
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++)
        count += text_starts_with(names.items[i], PREFIX);
    return count;
}

void array_folder_link(const char *root, const char *index)
{
    const char *folder = array_folder_in(root, index);
    if (folder == root)
        return;
    struct words names = count_tasks(root) == 1 ? file_list(folder) : (struct words){0};
    for (size_t i = 0; i < names.count; i++)
        if (*names.items[i] != '.' &&
            symlink(path_join(path_name(folder), names.items[i]), path_join(root, names.items[i])) != 0)
            continue; /* it is there already, or the file system has no links */
    /* Counted again, since another task may have come meanwhile. */
    if (count_tasks(root) > 1)
        remove_our_links(root);
}
