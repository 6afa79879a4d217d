/* The rows of option_rows.h as data. */
#include "trainrun/config/config.h"

#include "trainrun/base/arena.h"

#define SECONDS_FROM(least) .metavar = "SECONDS", BETWEEN(least, 1e9)

#define TYPE_text OPTION_TEXT
#define TYPE_list OPTION_TEXT
#define TYPE_int OPTION_INT
#define TYPE_seconds OPTION_FLOAT
#define TYPE_switch OPTION_SWITCH
#define IS_LIST(field) _Generic(((struct config *)NULL)->field, struct config_list : true, default : false)

const struct config_row config_rows[] = {
#define ROW(field, kind, its_traits, ...)                                                                    \
    {{#field, __VA_ARGS__, .type = TYPE_##kind, .abbreviable = (its_traits)&CONFIG_OF_TORCHRUN},             \
     (its_traits),                                                                                           \
     IS_LIST(field),                                                                                         \
     offsetof(struct config, field)},
#include "trainrun/config/option_rows.h"
#undef ROW
    {.option.name = NULL},
};

static const struct option *setting_option(size_t index)
{
    struct config_row *row = NEW(struct config_row);
    row->offset = offsetof(struct config, settings) + index * sizeof(struct config_text);
    row->option = recipe_standard_options[index];
    if (!row->option.metavar)
        row->option.metavar = row->option.type == OPTION_INT ? "N" : "X";
    row->option.type = OPTION_TEXT;
    if (index == 0)
        row->option.group = "Settings";
    if (index == STANDARD_SETTINGS)
        row->option.group = "Worker";
    return &row->option;
}

static const struct option *with_choices(const struct config_row *row, const char *const *choices)
{
    struct config_row *copy = NEW(struct config_row);
    *copy = *row;
    copy->option.choices = choices;
    return &copy->option;
}

struct options config_options(const char *const *launchers)
{
    struct options options = {
        arena_alloc(STANDARD_OPTIONS + COUNT_OF(config_rows), sizeof(const struct option *)), 0};
    for (size_t i = 0; i < STANDARD_OPTIONS; i++)
        options.items[options.count++] = setting_option(i);
    for (const struct config_row *row = config_rows; row->option.name; row++) {
        bool is_launcher = row->offset == offsetof(struct config, launcher);
        options.items[options.count++] = is_launcher ? with_choices(row, launchers) : &row->option;
    }
    return options;
}

const struct config_row *config_row_of(const struct option *option)
{
    return (const struct config_row *)option; /* its first member */
}

const struct config_row *config_row_named(const char *name)
{
    for (const struct config_row *row = config_rows; row->option.name; row++)
        if (text_equal(row->option.name, name))
            return row;
    return NULL;
}

const struct config_row *config_row_with_flag(const char *flag)
{
    for (const struct config_row *row = config_rows; row->option.name; row++)
        if (text_index(flag, row->option.flags) >= 0)
            return row;
    return NULL;
}
