#include "trainrun/job/run_folder.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trainrun/base/file.h"
#include "trainrun/base/path.h"

#define CLAIM ".recording"

static bool holds_a_run(const char *folder)
{
    struct words names = file_list(folder);
    for (size_t i = 0; i < names.count; i++)
        for (const char *const *start = LIST_OF("plan.json", "experiment.yaml", "outcome.", "rank-"); *start;
             start++)
            if (text_starts_with(names.items[i], *start))
                return true;
    return false;
}

/* mkdir decides between runs that start together, on network file systems too. */
const char *run_folder_claim(const char *root, struct error *error)
{
    if (!file_make_folders(root, error))
        return NULL;
    if (mkdir(path_join(root, CLAIM), 0777) == 0) {
        if (!holds_a_run(root))
            return root;
        run_folder_release(root);
    }
    for (int number = 2; number < INT_MAX; number++) {
        const char *folder = path_join(root, text_format("run-%d", number));
        if (mkdir(folder, 0777) == 0)
            return folder;
        if (errno != EEXIST)
            break;
    }
    FAIL_WITH(error, STATUS_INTERNAL, "cannot create a folder in '%s': %s", root, strerror(errno));
    return NULL;
}

void run_folder_release(const char *folder)
{
    rmdir(path_join(folder, CLAIM));
}
