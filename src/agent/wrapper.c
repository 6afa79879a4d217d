#include "wrapper.h"

#include <stdlib.h>
#include <string.h>

#include "trainrun/base/file.h"
#include "trainrun/base/path.h"
#include "trainrun/process/program.h"

enum { LARGEST_SCRIPT = 256 * 1024, WORDS_READ = 3, SOURCING_DEPTH = 2 };

/* Where the text after `dollar` expands the variable, whether it does more than add a folder to the list. */
static bool expansion_reads_it(const char *dollar, bool follows_colon)
{
    static const char *const whole[] = {"$PYTHONPATH", "${PYTHONPATH}", "${PYTHONPATH:-}", "${PYTHONPATH-}",
                                        NULL};
    for (const char *const *form = whole; *form; form++)
        if (text_starts_with(dollar, *form))
            return !follows_colon && dollar[strlen(*form)] != ':';
    return text_starts_with(dollar, "${PYTHONPATH") &&
           !text_starts_with_any(dollar, LIST_OF("${PYTHONPATH:+:", "${PYTHONPATH:+$"));
}

static bool text_reads_it(const char *text)
{
    /* Quotes may stand between the variable and its colon. */
    text = text_replace(text, "\"", "");
    for (const char *dollar = text; (dollar = strchr(dollar, '$')); dollar++)
        if (expansion_reads_it(dollar, dollar > text && dollar[-1] == ':'))
            return true;
    return false;
}

/* The file of `. FILE` or `source FILE`, or NULL. One whose folder is computed is sought beside the script.
 */
static const char *sourced_by(const char *line, const char *folder)
{
    line = text_trim(text_replace(text_replace(line, "\"", ""), "'", ""));
    if (!text_starts_with_any(line, LIST_OF(". ", "source ")))
        return NULL;
    const char *rest = text_trim(strchr(line, ' '));
    if (*rest == '$' && strchr(rest, '/'))
        rest = text_format("%s%s", folder, strchr(rest, '/'));
    return text_slice(rest, strcspn(rest, " ;"));
}

static bool script_reads_it(const char *path, int depth)
{
    const char *text = path ? file_read_regular(path, LARGEST_SCRIPT) : NULL;
    if (!text || text_reads_it(text))
        return text;
    struct words lines = text_split(text, "\n");
    for (size_t i = 0; depth && i < lines.count; i++)
        if (script_reads_it(sourced_by(lines.items[i], path_folder(path)), depth - 1))
            return true;
    return false;
}

bool wrapper_reads_python_path(struct words argv)
{
    for (size_t i = 0; i < argv.count && i < WORDS_READ && !program_is_python(argv.items[i]); i++) {
        const char *word = argv.items[i], *path = i ? word : file_find_program(word, getenv("PATH"));
        if (text_reads_it(word) || script_reads_it(path, SOURCING_DEPTH) ||
            script_reads_it(sourced_by(word, "."), SOURCING_DEPTH))
            return true;
    }
    return false;
}
