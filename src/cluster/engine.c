#include "trainrun/cluster/engine.h"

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
