#include "concealment.h"

#include "trainrun/base/secret.h"

struct words concealment_words_to_search(const struct planner *planner)
{
    struct words words = {0};
    words_extend(&words, planner->config->typed.rest);
    words_extend(&words, planner->plan->work.wrap);
    words_extend(&words, planner->plan->worker);
    for (size_t i = 0; i < planner->plan->step_count; i++)
        words_extend(&words, planner->plan->steps[i].argv);
    return words;
}

bool concealment_find_secrets(struct planner *planner)
{
    secret_add_variables(&planner->worker_env.given, &planner->plan->secrets);
    secret_add_variables(planner->request->machine.env, &planner->plan->secrets);
    secret_add_words(concealment_words_to_search(planner), &planner->plan->secrets);
    return true;
}
