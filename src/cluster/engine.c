#include "trainrun/cluster/engine.h"

#include <string.h>

#define ADDRESS(name) &engine_##name,
#define NAME(name) #name,
const struct engine *const engine_table[] = {ENGINE_ROWS(ADDRESS) NULL};
const char *const engine_choices[] = {"auto", ENGINE_ROWS(NAME) NULL};

const struct engine *engine_named(const char *name)
{
    const struct engine *const *engine = engine_table;
    while (*engine && !text_equal((*engine)->name, name))
        engine++;
    return *engine;
}

bool engine_is_external(const struct engine *engine)
{
    return engine->add_words;
}

const struct dialect *engine_dialect_at(size_t index)
{
    for (const struct engine *const *engine = engine_table; *engine; engine++)
        for (const struct dialect *const *dialect = (*engine)->dialects; dialect && *dialect; dialect++)
            if (index-- == 0)
                return *dialect;
    return NULL;
}

bool engine_starts_all_nodes(const struct engine *engine)
{
    return engine->reach == REACH_HOSTS || engine->reach == REACH_SCHEDULER;
}

const char *engine_find_flag(struct words words, const char *const *flags)
{
    for (size_t i = 0; i < words.count; i++)
        for (const char *const *flag = flags; *words.items[i] == '-' && *flag; flag++)
            if (text_starts_with(words.items[i] + strspn(words.items[i], "-"), *flag))
                return words.items[i];
    return NULL;
}
