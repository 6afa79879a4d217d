/* --sbatch. The script asks for what the plan needs, and then runs the same command. */
#include "cli.h"

#include <ctype.h>
#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"
#include "trainrun/base/path.h"
#include "trainrun/base/quote.h"

/* After the grace period, time to stop the ranks and requeue. Slurm takes at most 65535. */
enum { WARNING_MARGIN = 30, EARLIEST_WARNING = 65535 };

static const char *job_name(const struct request *request)
{
    char *name = text_copy(request->target ? path_name(request->target) : request->recipe->name);
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("-_.", *c))
            *c = '_';
    return *name ? name : "trainrun";
}

/* sbatch reads these lines itself, with quotes and backslashes but nothing else of a shell. */
static bool add_directive_word(struct buffer *out, const char *word, struct error *error)
{
    if (!text_equal(quote_one_line(word), word))
        return FAIL(error, "--launcher-arg '%s' holds a control character, which a #SBATCH line cannot",
                    quote_one_line(word));
    buffer_add(out, *word == '-' ? "\n#SBATCH " : " ");
    if (text_equal(quote_word(word), word))
        buffer_add(out, word);
    else
        buffer_format(out, "\"%s\"", text_replace(text_replace(word, "\\", "\\\\"), "\"", "\\\""));
    return true;
}

static void add_resources(struct buffer *out, const struct request *request, const struct plan *plan)
{
    const struct job *job = &plan->job;
    buffer_format(out, "#!/bin/sh\n#SBATCH --job-name=%s\n#SBATCH --nodes=%d\n#SBATCH --ntasks-per-node=%d",
                  job_name(request), job->nodes, job->gpus);
    if (!text_equal(env_get(&plan->env, "TRAINRUN_DEVICES"), "cpu"))
        buffer_format(out, "\n#SBATCH --gpus-per-node=%d", job->gpus);
    buffer_add(out, "\n#SBATCH --output=%x-%j.out\n#SBATCH --open-mode=append");
    double lead = plan->watch.grace + WARNING_MARGIN;
    if (plan->watch.requeue)
        buffer_format(out, "\n#SBATCH --requeue\n#SBATCH --signal=B:USR1@%d",
                      lead < EARLIEST_WARNING ? (int)lead : EARLIEST_WARNING);
}

static bool refuse_own_placement(const struct parsed *options, struct error *error)
{
    for (const char *const *name = LIST_OF("standalone", "node_rank", "devices"); *name; name++) {
        const struct occurrence *given = options_last(options, *name);
        if (given && !text_equal(given->value.text, "cpu"))
            return FAIL(error, "%s cannot be used with --sbatch: Slurm chooses the nodes and devices",
                        given->flag);
    }
    return true;
}

const char *batch_script(const struct request *request, const struct plan *plan, struct words typed,
                         struct error *error)
{
    struct buffer out = {0};
    bool *left_out = arena_alloc(typed.count, sizeof *left_out), has_flag = false;
    if (!refuse_own_placement(&request->options, error))
        return NULL;
    add_resources(&out, request, plan);
    for (size_t i = 0; i < request->options.count; i++) {
        const struct occurrence *given = &request->options.items[i];
        bool for_sbatch = text_equal(given->option->name, "launcher_arg");
        for (size_t j = 0; j < given->word_count; j++)
            left_out[given->first_word + j] = for_sbatch || text_equal(given->option->name, "sbatch");
        has_flag |= for_sbatch && *given->value.text == '-';
        if (for_sbatch && !has_flag)
            FAIL(error, "--launcher-arg '%s' is not an option of sbatch", given->value.text);
        if (for_sbatch && (!has_flag || !add_directive_word(&out, given->value.text, error)))
            return NULL;
    }
    struct words command = {0};
    words_add(&command, request->trainrun);
    for (size_t i = 0; i < typed.count; i++)
        if (!left_out[i])
            words_add(&command, typed.items[i]);
    buffer_format(&out,
                  "\n\n# A job submitted from inside another job's step inherits this.\nunset SLURM_STEP_ID "
                  "SLURM_STEPID\nexec %s\n",
                  quote_command(command));
    return buffer_text(&out);
}
