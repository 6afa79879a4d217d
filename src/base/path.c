#include "trainrun/base/path.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static const char *tidy(const char *path, bool collapse_parents)
{
    /* POSIX leaves the meaning of exactly two leading slashes to the system. */
    size_t slashes = strspn(path, "/");
    const char *root = slashes ? "/" : "";
    if (slashes == 2)
        root = "//";
    struct words parts = text_split(path, "/");
    size_t kept = 0;
    for (size_t i = 0; i < parts.count; i++) {
        const char *part = parts.items[i];
        bool climbs = collapse_parents && text_equal(part, "..");
        if (climbs && kept && !text_equal(parts.items[kept - 1], ".."))
            kept--;
        else if (*part && !text_equal(part, ".") && !(climbs && slashes))
            parts.items[kept++] = part;
    }
    parts.count = kept;
    return slashes || kept ? text_format("%s%s", root, words_join(parts, "/")) : ".";
}

const char *path_join(const char *folder, const char *name)
{
    if (*name == '/' || !*folder)
        return tidy(name, false);
    return tidy(text_format("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name), false);
}

const char *path_normalize(const char *path)
{
    return tidy(path, true);
}

const char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : text_slice(path, (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_absolute(const char *path)
{
    char here[PATH_MAX];
    return *path == '/' || !getcwd(here, sizeof here) ? path : path_join(here, path);
}
