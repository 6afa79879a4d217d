#include "saved_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/file.h"
#include "trainrun/base/path.h"

/* A data set may lie beside the code, and must not hold up the start. */
enum { MOST_FOLDERS = 4096, MOST_ENTRIES = 2000 };

static bool may_hold_code(const char *folder)
{
    const char *name = path_name(folder);
    if (*name == '.' || text_index(name, LIST_OF("__pycache__", "node_modules", "site-packages")) >= 0)
        return false;
    return !file_exists(path_join(folder, "pyvenv.cfg")) && !file_exists(path_join(folder, "conda-meta"));
}

static void list_subfolders(const char *folder, struct words *queue)
{
    DIR *listing = opendir(folder);
    const struct dirent *entry;
    for (int seen = 0; listing && seen < MOST_ENTRIES && (entry = readdir(listing)); seen++) {
        const char *path =
            entry->d_type == DT_REG || *entry->d_name == '.' ? NULL : path_join(folder, entry->d_name);
        if (path && (entry->d_type == DT_DIR || (entry->d_type == DT_UNKNOWN && file_is_folder(path))) &&
            may_hold_code(path))
            words_add(queue, path);
    }
    if (listing)
        closedir(listing);
}

/* The nearest first, since code tends to lie above the data. */
static void watch_tree(struct saved_files *files, const char *root)
{
    struct words queue = {0};
    words_add(&queue, root);
    for (size_t i = 0; i < queue.count && !files->problem; i++) {
        int watch = inotify_add_watch(files->descriptor, queue.items[i],
                                      IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_ONLYDIR);
        if (watch < 0 && (errno == ENOSPC || !files->count))
            files->problem =
                text_format("cannot watch '%s': %s", queue.items[i],
                            errno == ENOSPC ? "fs.inotify.max_user_watches is reached" : strerror(errno));
        else if (watch > MOST_FOLDERS)
            files->problem = text_format("only the nearest %d folders are watched", MOST_FOLDERS);
        if (watch < 0)
            continue;
        while (files->count <= (size_t)watch)
            APPEND(files->folders, files->count, NULL);
        files->folders[watch] = queue.items[i];
        list_subfolders(queue.items[i], &queue);
    }
}

struct saved_files saved_files_watch(const char *folder)
{
    struct saved_files files = {.descriptor = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    if (files.descriptor < 0)
        files.problem = text_format("cannot watch files: %s", strerror(errno));
    else
        watch_tree(&files, path_absolute(folder));
    return files;
}

/* The path of a Python file that was saved, or NULL. */
static const char *take_event(struct saved_files *files, const struct inotify_event *event)
{
    if (!event->len || event->wd < 0 || (size_t)event->wd >= files->count)
        return NULL;
    const char *folder = files->folders[event->wd];
    if (event->mask & IN_ISDIR) {
        if (may_hold_code(path_join(folder, event->name)))
            watch_tree(files, path_join(folder, event->name));
        return NULL;
    }
    /* An editor's lock file starts with a dot. */
    bool is_code = text_ends_with(event->name, ".py") && *event->name != '.';
    return is_code && !(event->mask & IN_CREATE) ? path_join(folder, event->name) : NULL;
}

const char *saved_files_take(struct saved_files *files)
{
    alignas(struct inotify_event) char bytes[16 * 1024];
    const char *saved = NULL;
    for (ssize_t length; (length = read(files->descriptor, bytes, sizeof bytes)) > 0;) {
        for (const char *next = bytes; next < bytes + length;) {
            const struct inotify_event *event = (const struct inotify_event *)next;
            const char *path = take_event(files, event);
            saved = saved ? saved : path;
            next += sizeof *event + event->len;
        }
    }
    return saved;
}
