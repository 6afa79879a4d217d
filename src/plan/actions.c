/* What a recipe wants done before the launch: folders, files and steps. */
#include "planner.h"

#include "trainrun/base/arena.h"
#include "trainrun/base/path.h"
#include "trainrun/base/placeholder.h"
#include "trainrun/doc/json.h"

bool resolve_cwd(struct planner *planner)
{
    const char *cwd;
    if (!planner_text(planner, planner->recipe->cwd, NULL, &cwd))
        return false;
    planner->plan->cwd = cwd && !text_equal(path_absolute(cwd), path_absolute(".")) ? cwd : NULL;
    return true;
}

/* These happen once, before any rank exists. */
static bool refuse_rank_values(struct planner *planner, struct words words, const char *what)
{
    for (size_t i = 0; i < words.count; i++)
        if (placeholder_per_rank(words.items[i]))
            return FAIL(planner->error, "%s cannot use a value that only a rank knows: %s", what,
                        placeholder_show(words.items[i]));
    return true;
}

/* cJSON escapes a marker's first byte, which would keep it from being filled in. A seed stays a number. */
static const char *json_with_markers(struct value tree)
{
    const char *text = json_finish(json_value(tree));
    for (enum placeholder which = 0; which < PLACEHOLDER_COUNT; which++) {
        const char *marker = placeholder_marker(which),
                   *escaped = text_format("\\u%04x%s", marker[0], marker + 1);
        text = text_replace(text_replace(text, text_format("\"%s\"", escaped), marker), escaped, marker);
    }
    return text;
}

static bool add_file(const struct visitor *visitor, const struct leaf *leaf, const struct local *locals)
{
    struct planner *planner = visitor->context;
    struct planned_file file;
    struct value tree;
    if (!expr_text(leaf->path, visitor->scope, locals, false, &file.path, visitor->error))
        return false;
    if (leaf->json ? !expr_eval(leaf->expr, visitor->scope, locals, &tree, visitor->error)
                   : !expr_text(leaf->expr, visitor->scope, locals, false, &file.text, visitor->error))
        return false;
    if (leaf->json && !expr_spend(visitor->scope, 16 * tree.weight, visitor->error))
        return false;
    if (leaf->json)
        file.text = json_with_markers(tree);
    APPEND(planner->plan->files, planner->plan->file_count, file);
    return refuse_rank_values(planner, (struct words){(const char *[]){file.path, file.text}, 2}, "a file");
}

bool resolve_files(struct planner *planner)
{
    return sequence_walk(planner->recipe->files,
                         &(struct visitor){add_file, planner, &planner->scope, planner->error}, NULL);
}

static bool add_step(const struct visitor *visitor, const struct leaf *leaf, const struct local *locals)
{
    struct planner *planner = visitor->context;
    struct step step = {0};
    if (!sequence_words(leaf->lines, visitor->scope, locals, &step.argv, visitor->error) ||
        (leaf->path && !expr_text(leaf->path, visitor->scope, locals, false, &step.output, visitor->error)))
        return false;
    if (step.argv.count)
        APPEND(planner->plan->steps, planner->plan->step_count, step);
    return refuse_rank_values(planner, step.argv, "a step");
}

/* Renaming such a folder would take the job's own files, or everything, out from under it. */
static bool check_clears(struct planner *planner)
{
    const struct plan *plan = planner->plan;
    const char *here = text_format("%s/", path_normalize(path_absolute(plan->cwd ? plan->cwd : ".")));
    for (size_t i = 0; i < plan->clears.count; i++) {
        const char *folder = path_normalize(path_join(here, plan->clears.items[i]));
        if (text_equal(folder, "/") || text_starts_with(here, text_format("%s/", folder)))
            return FAIL(planner->error,
                        "the recipe would set '%s' aside, but the job runs inside that folder",
                        plan->clears.items[i]) ||
                   HELP(planner->error, "name a folder of its own for the output");
    }
    return refuse_rank_values(planner, plan->clears, "'clears'");
}

bool plan_actions(struct planner *planner)
{
    const struct recipe *recipe = planner->recipe;
    struct plan *plan = planner->plan;
    struct scope *scope = &planner->scope;
    struct error *error = planner->error;
    if (!planner_once(planner, "'cwd'", resolve_cwd) || !planner_once(planner, "'files'", resolve_files) ||
        !sequence_texts(recipe->folders, scope, &plan->folders, error) ||
        !sequence_texts(recipe->clears, scope, &plan->clears, error) ||
        !sequence_texts(recipe->reads, scope, &plan->needs.reads, error) ||
        !sequence_texts(recipe->writes, scope, &plan->needs.writes, error) ||
        !sequence_walk(recipe->steps, &(struct visitor){add_step, planner, scope, error}, NULL) ||
        (plan->clears.count && !check_clears(planner)) ||
        !refuse_rank_values(planner, plan->folders, "'folders'"))
        return false;
    bool one_of_many = planner->is_rank
                           ? planner->job->world_size > 1
                           : planner->around.standing == STANDING_NODE && planner->job->nodes > 1;
    if (!one_of_many || (!plan->step_count && !plan->clears.count))
        return true;
    FAIL(error, "the recipe '%s' %s first, which must happen once, but this is %s", recipe->name,
         plan->step_count ? "runs steps" : "sets a folder aside", planner->around.description);
    return HELP(error, "run trainrun once for the whole job, and let it start the ranks");
}
