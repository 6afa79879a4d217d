/* Setting and reading any option by its row. */
#include "trainrun/config/config.h"

/* Each kind of field starts with its origin. */
struct config_origin config_origin_of(const struct config *config, const struct config_row *row)
{
    return *(const struct config_origin *)((const char *)config + row->offset);
}

void config_set(struct config *config, const struct config_row *row, struct value value,
                struct config_origin origin)
{
    void *field = (char *)config + row->offset;
    if (config_origin_of(config, row).layer > origin.layer)
        return;
    *(struct config_origin *)field = origin;
    if (row->is_list)
        words_add(&((struct config_list *)field)->value, value.text);
    else if (row->option.type == OPTION_INT)
        ((struct config_int *)field)->value = (int)value.integer;
    else if (row->option.type == OPTION_FLOAT)
        ((struct config_seconds *)field)->value = value.real;
    else if (row->option.type == OPTION_SWITCH)
        ((struct config_switch *)field)->value = value.integer;
    else
        ((struct config_text *)field)->value = value.text;
}

struct value config_get(const struct config *config, const struct config_row *row)
{
    const void *field = (const char *)config + row->offset;
    if (row->option.type == OPTION_SWITCH)
        return value_bool(((const struct config_switch *)field)->value);
    if (config_origin_of(config, row).layer == LAYER_NONE)
        return value_none();
    if (row->is_list)
        return value_words(((const struct config_list *)field)->value);
    if (row->option.type == OPTION_INT)
        return value_int(((const struct config_int *)field)->value);
    if (row->option.type == OPTION_FLOAT)
        return value_float(((const struct config_seconds *)field)->value);
    return value_text(((const struct config_text *)field)->value);
}

void config_init(struct config *config)
{
    *config = (struct config){0};
    for (const struct config_row *row = config_rows; row->option.name; row++) {
        struct value value;
        struct error impossible; /* a unit test converts every default */
        if (row->option.shown_default &&
            option_convert(&row->option, row->option.name, row->option.shown_default, &value, &impossible))
            config_set(config, row, value, (struct config_origin){LAYER_DEFAULT, "the default"});
    }
}

bool config_parse(struct config *config, struct options options, struct words words, struct error *error)
{
    if (!options_parse_leading(options, words, &config->typed, error))
        return false;
    for (size_t i = 0; i < config->typed.count; i++) {
        const struct occurrence *given = &config->typed.items[i];
        config_set(config, config_row_of(given->option), given->value,
                   (struct config_origin){LAYER_FLAG, given->flag});
    }
    return true;
}

void config_add_flag(const struct config_row *row, struct value value, struct words *words)
{
    const char *flag = option_label(&row->option);
    if (row->is_list) {
        for (size_t i = 0; i < value.count; i++)
            words_add(words, text_format("%s=%s", flag, value.items[i].text));
    } else if (row->option.type != OPTION_SWITCH) {
        words_add(words, text_format("%s=%s", flag, value_to_text(value)));
    } else if (value.integer) {
        words_add(words, flag);
    }
}

const char *config_flag_with(const struct config *config, unsigned traits)
{
    for (const struct config_row *row = config_rows; row->option.name; row++)
        if (row->traits & traits && config_asked(config_origin_of(config, row)))
            return config_origin_of(config, row).name;
    return NULL;
}

static size_t setting_index(const char *name)
{
    size_t index = 0;
    while (!text_equal(recipe_standard_options[index].name, name))
        index++;
    return index;
}

struct config_text config_setting(const struct config *config, const char *name)
{
    return config->settings[setting_index(name)];
}

void config_set_setting(struct config *config, const char *name, struct config_text setting)
{
    config->settings[setting_index(name)] = setting;
}
