/* From a word to a checked value. */
#include "trainrun/args/options.h"

#include <math.h>
#include <string.h>

#include "trainrun/base/number.h"

static const char *bound_text(double bound)
{
    return text_format("%.15g", bound);
}

static bool convert_number(const struct option *option, const char *label, const char *text,
                           struct value *value, struct error *error)
{
    bool whole = option->type == OPTION_INT;
    *value = whole ? value_int(0) : value_float(0);
    enum number_result result =
        whole ? number_parse_int(text, &value->integer) : number_parse_float(text, &value->real);
    if (result == NUMBER_OVERFLOW)
        return FAIL(error, "%s: '%s' is too large", label, text);
    double number = value_real(*value);
    if (result != NUMBER_OK || isnan(number)) {
        FAIL(error, "%s: '%s' is not a %snumber%s", label, text, whole ? "whole " : "",
             option->keyword ? text_format(" or '%s'", option->keyword) : "");
        if (strchr(text, ','))
            return HELP(error, whole ? "write the digits without a comma"
                                     : "write a decimal point, not a decimal comma");
        return false;
    }
    if (option->has_min && number < option->min)
        return FAIL(error, "%s must be at least %s, not '%s'", label, bound_text(option->min), text);
    if (option->has_max && number > option->max)
        return FAIL(error, "%s must be at most %s, not '%s'", label, bound_text(option->max), text);
    if (option->keep_text)
        value->text = text_trim(text);
    return true;
}

static bool convert_bool(const char *label, const char *text, struct value *value, struct error *error)
{
    const char *word = text_lower(text);
    bool truth = text_index(word, LIST_OF("true", "1", "yes", "on")) >= 0;
    *value = value_bool(truth);
    return truth || text_index(word, LIST_OF("false", "0", "no", "off", "")) >= 0 ||
           FAIL(error, "%s: '%s' is neither true nor false", label, text);
}

static bool convert_type(const struct option *option, const char *label, const char *text,
                         struct value *value, struct error *error)
{
    if (option->type == OPTION_INT || option->type == OPTION_FLOAT)
        return convert_number(option, label, text, value, error);
    if (option->type == OPTION_BOOL || option->type == OPTION_SWITCH)
        return convert_bool(label, text, value, error);
    *value = value_text(text);
    return true;
}

bool option_convert(const struct option *option, const char *label, const char *text, struct value *value,
                    struct error *error)
{
    if (text_equal(text, option->keyword)) {
        *value = value_text(text);
        return true;
    }
    if (!convert_type(option, label, text, value, error))
        return false;
    struct words choices = {0};
    words_add_list(&choices, option->choices);
    for (size_t i = 0; i < choices.count; i++) {
        struct value choice;
        if (!convert_type(option, label, choices.items[i], &choice, error))
            return false;
        if (value_equal(*value, choice))
            return true;
    }
    if (!choices.count)
        return true;
    FAIL(error, "%s: '%s' is not one of %s", label, text, words_join(choices, ", "));
    return text_nearest(text, choices.items) ? SUGGEST(error, text, choices.items) : false;
}
