#include "recipe_advice.h"

#include "trainrun/base/file.h"
#include "trainrun/base/quote.h"
#include "trainrun/base/source.h"

bool recipe_advice_plan(struct planner *planner)
{
    enum { INTERPRETER_AND_SCRIPT = 2 };
    const struct request *request = planner->request;
    struct plan *plan = planner->plan;
    bool checks = planner->config->check.value;
    bool adds_flags = plan->worker.count > INTERPRETER_AND_SCRIPT + request->typed.rest.count;
    /* A recipe may be what makes the worker save before a requeue. */
    bool matters = checks || adds_flags || planner->config->requeue.value;
    if (!request->is_bare || request->target_kind != TARGET_SCRIPT || !matters)
        return true;
    const char *text = file_read_regular(request->target, SOURCE_MAX_BYTES);
    struct words names = recipe_names_for_script(text ? text : "");
    if (!names.count)
        return true;
    plan->advice.reason =
        text_format("%s imports a framework that has flags and variables of its own", request->target);
    plan->advice.fix =
        text_format("use the recipe '%s', as in: trainrun [OPTIONS] %s %s", words_join(names, "' or '"),
                    names.count == 1 ? names.items[0] : "RECIPE", quote_word(request->target));
    if (!checks)
        notice_add(&plan->notices, NOTICE_NOTE, "note: %s; %s", plan->advice.reason, plan->advice.fix);
    return true;
}
