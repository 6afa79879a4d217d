#include "git.h"

#include <string.h>

#include "trainrun/base/file.h"
#include "trainrun/base/path.h"
#include "trainrun/process/program.h"

enum { LARGEST_REF_FILE = 32 * 1024 * 1024, MOST_SYMBOLIC_REFS = 5 };

static const char *read_text(const char *folder, const char *name)
{
    const char *text = file_read(path_join(folder, name), LARGEST_REF_FILE, NULL);
    return text ? text_trim(text) : NULL;
}

/* In a worktree or a submodule, `.git` is a file that names the folder. */
static const char *find_git_folder(const char *folder)
{
    for (; !file_exists(path_join(folder, ".git")); folder = path_folder(folder))
        if (text_equal(folder, "/"))
            return NULL;
    const char *link = read_text(folder, ".git");
    return path_join(folder, link && text_starts_with(link, "gitdir: ") ? link + strlen("gitdir: ") : ".git");
}

static const char *packed_ref(const char *common, const char *name)
{
    const char *refs = read_text(common, "packed-refs");
    const char *lines = refs ? text_format("\n%s\n", refs) : "",
               *end = strstr(lines, text_format(" %s\n", name)), *start = end;
    if (!end)
        return NULL;
    while (start[-1] != '\n')
        start--;
    return text_slice(start, (size_t)(end - start));
}

const char *git_commit(const char *folder)
{
    const char *resolved = file_resolve(folder), *git = resolved ? find_git_folder(resolved) : NULL;
    if (!git)
        return NULL;
    const char *shared = read_text(git, "commondir"), *common = shared ? path_join(git, shared) : git;
    const char *ref = read_text(git, "HEAD");
    for (int i = 0; ref && text_starts_with(ref, "ref: ") && i < MOST_SYMBOLIC_REFS; i++) {
        const char *name = ref + strlen("ref: "), *loose = read_text(common, name);
        ref = loose ? loose : packed_ref(common, name);
    }
    return ref && *ref && !ref[strspn(ref, "0123456789abcdef")] ? ref : NULL;
}

const char *git_changes(const char *folder, double kill_at)
{
    /* Unlike `git diff`, this takes no lock and ignores the user's settings for display. */
    struct words argv = {0};
    WORDS_ADD(&argv, "git", "-C", folder, "diff-index", "--patch", "HEAD", "--");
    return program_answer_by(argv, kill_at);
}
