/* Options as people see them. */
#include "trainrun/args/options.h"

#include <string.h>

enum { HELP_COLUMN = 32, HELP_WIDTH = 100 };

const char *option_label(const struct option *option)
{
    for (const char *const *flag = option->flags; flag && *flag; flag++)
        if ((*flag)[1] == '-')
            return *flag;
    return option->flags && option->flags[0] ? option->flags[0] : option->name;
}

struct words options_flags(struct options options)
{
    struct words flags = {0};
    for (size_t i = 0; i < options.count; i++)
        words_add_list(&flags, options.items[i]->flags);
    return flags;
}

static const char *value_syntax(const struct option *option)
{
    static const char *const metavars[] = {"TEXT", "PATH", "N", "X", "BOOL", ""};
    struct words choices = {0};
    words_add_list(&choices, option->choices);
    if (!choices.count)
        words_add(&choices, option->metavar ? option->metavar : metavars[option->type]);
    if (option->keyword)
        words_add(&choices, option->keyword);
    return words_join(choices, "|");
}

static const char *synopsis(const struct option *option)
{
    if (option->positional)
        return text_format("%s: %s", text_upper(option->name), value_syntax(option));
    struct words flags = {0};
    for (const char *const *flag = option->flags; *flag; flag++)
        if (!words_contain(flags, text_replace(*flag, "_", "-")))
            words_add(&flags, *flag);
    if (option->type == OPTION_SWITCH)
        return words_join(flags, ", ");
    return text_format(option->bare ? "%s[=%s]" : "%s %s", words_join(flags, ", "), value_syntax(option));
}

static const char *closing_note(const struct option *option)
{
    if (option->required)
        return "(required)";
    return option->shown_default ? text_format("(default: %s)", option->shown_default) : "";
}

static void add_entry(struct buffer *out, const struct option *option)
{
    const char *note = closing_note(option);
    struct words words = text_split(text_trim(text_format("%s %s", option->help, note)), " ");
    const char *start = synopsis(option);
    buffer_format(out, "  %s", start);
    size_t column = strlen(start) + 2;
    for (size_t i = 0; i < words.count && *words.items[0]; i++) {
        size_t length = strlen(words.items[i]);
        if (i ? column + 1 + length > HELP_WIDTH : column + 2 > HELP_COLUMN) {
            buffer_add_char(out, '\n');
            column = 0;
        }
        size_t gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        buffer_format(out, "%*s%s", (int)gap, "", words.items[i]);
        column += gap + length;
    }
    buffer_add_char(out, '\n');
}

void options_add_help(struct buffer *out, struct options options)
{
    for (size_t i = 0; i < options.count; i++) {
        const struct option *option = options.items[i];
        if (option->group)
            buffer_format(out, "\n%s:\n", option->group);
        if (option->help && (option->positional || (option->flags && option->flags[0])))
            add_entry(out, option);
    }
}
