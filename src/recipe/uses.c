/* What a compiled recipe makes use of. */
#include "trainrun/recipe/recipe.h"

const struct recipe_option *recipe_option_named(const struct recipe *recipe, const char *name)
{
    return table_get(&recipe->options, name);
}

bool recipe_uses(const struct recipe *recipe, const char *name)
{
    const struct recipe_option *option = recipe_option_named(recipe, name);
    return (option && option->declared) || table_get(&recipe->mentions, name);
}

bool recipe_uses_fact(const struct recipe *recipe, const char *name)
{
    return table_get(&recipe->mentions, name) && !table_get(&recipe->options, name) &&
           !table_get(&recipe->lets, name);
}

bool recipe_takes(const struct recipe *recipe, const char *name)
{
    if (text_index(name, LIST_OF("gpus", "nodes", "dir")) >= 0)
        return true;
    if (text_equal(name, "preset"))
        return recipe->presets.count;
    if (text_equal(name, "python"))
        return recipe_uses(recipe, "python") || recipe_uses(recipe, "program");
    if (text_ends_with(name, "batch_size"))
        return recipe_uses(recipe, "batch_size") || recipe_uses(recipe, "global_batch_size");
    if (text_index(name, LIST_OF("lr", "lr_scaling", "reference_batch")) >= 0)
        return recipe_uses(recipe, "lr") || recipe_uses(recipe, "scaled_lr");
    return recipe_uses(recipe, name);
}

bool recipe_is_record(const struct recipe *recipe)
{
    const struct source *source = recipe->doc->where.source;
    return source && text_starts_with(source->text, RECIPE_RECORD_MARK);
}

bool recipe_is_runnable(const struct recipe *recipe)
{
    return doc_get(recipe->doc, "command");
}
