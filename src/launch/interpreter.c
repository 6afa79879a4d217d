#include "interpreter.h"

#include <stdlib.h>
#include <string.h>

#include "trainrun/base/file.h"
#include "trainrun/base/path.h"
#include "trainrun/process/program.h"

#define MARK "trainrun asks:\n" /* a sitecustomize may print before it */
#define QUESTION "import sys; print(sys.argv[1] + sys.version.split()[0], *sys.path[1:], sep='\\n')"

const char *interpreter_of(const struct plan *plan)
{
    if (!plan_runs_python(plan))
        return NULL;
    /* Links stay, since a virtual environment's Python is one. */
    const char *found = file_find_program(plan->worker.items[0], getenv("PATH"));
    return found ? path_absolute(found) : NULL;
}

/* An installer leaves NAME-VERSION.dist-info or NAME-VERSION[-TAG].egg-info. The first on the path counts. */
static void add_packages_in(const char *folder, struct table *packages)
{
    struct words names = file_list(folder);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!text_ends_with(name, ".dist-info") && !text_ends_with(name, ".egg-info"))
            continue;
        struct words parts = text_split(text_slice(name, (size_t)(strrchr(name, '.') - name)), "-");
        if (!table_get(packages, parts.items[0]))
            table_set(packages, parts.items[0], parts.count > 1 ? parts.items[1] : "");
    }
}

struct interpreter interpreter_ask(const char *program, double kill_at)
{
    struct interpreter python = {0};
    struct words argv = {0};
    WORDS_ADD(&argv, program, "-c", QUESTION, MARK);
    /* A wrapper might do anything if it were run once more, such as submit a job. */
    const char *answer = program_is_python(program) ? program_answer_by(argv, kill_at) : NULL;
    if (!answer || !strstr(answer, MARK))
        return python;
    struct words lines = text_split(strstr(answer, MARK) + strlen(MARK), "\n");
    python.version = lines.items[0];
    for (size_t i = 1; i < lines.count; i++)
        add_packages_in(lines.items[i], &python.packages);
    return python;
}
