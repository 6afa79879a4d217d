/* Python's operators, on 64-bit whole numbers whose overflow is an error. */
#include "syntax.h"

#include <math.h>
#include <string.h>

#include "trainrun/base/buffer.h"

static bool mismatch(const char *sign, struct value a, struct value b, struct error *error)
{
    FAIL(error, "cannot use '%s' on %s and %s", sign, value_kind_name(a), value_kind_name(b));
    if (a.kind == VALUE_PLACEHOLDER || b.kind == VALUE_PLACEHOLDER)
        return HELP(error,
                    "such a value can only be put into a word; under 'per_rank', local_rank is a number");
    if (a.kind == VALUE_NONE || b.kind == VALUE_NONE)
        return HELP(error, "an option that was not given and has no default is None");
    if (value_is_number(a) != value_is_number(b))
        return HELP(error, "give the option a 'type', or convert with int(), float() or str()");
    return false;
}

static bool whole_arithmetic(const char *sign, int64_t a, int64_t b, struct value *result,
                             struct error *error)
{
    int64_t number = 0;
    bool overflow;
    if (*sign == '+') {
        overflow = __builtin_add_overflow(a, b, &number);
    } else if (*sign == '-') {
        overflow = __builtin_sub_overflow(a, b, &number);
    } else if (*sign == '*') {
        overflow = __builtin_mul_overflow(a, b, &number);
    } else if (b == 0) {
        return FAIL(error, "division by zero");
    } else if (b == -1) {
        overflow = *sign == '/' && __builtin_sub_overflow((int64_t)0, a, &number);
    } else {
        bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
        int64_t quotient = a / b - rounds_down, remainder = a % b + (rounds_down ? b : 0);
        number = *sign == '/' ? quotient : remainder;
        overflow = false;
    }
    *result = value_int(number);
    return !overflow || FAIL(error, "the result of '%s' is too large for a whole number", sign);
}

static double real_arithmetic(char sign, double x, double y)
{
    switch (sign) {
    case '+':
        return x + y;
    case '-':
        return x - y;
    case '*':
        return x * y;
    default:
        return x / y;
    }
}

static bool arithmetic(const char *sign, struct value a, struct value b, struct value *result,
                       struct error *error)
{
    if (a.kind != VALUE_FLOAT && b.kind != VALUE_FLOAT && !text_equal(sign, "/"))
        return whole_arithmetic(sign, a.integer, b.integer, result, error);
    if (*sign == '%' || sign[1])
        return FAIL(error, "'%s' needs whole numbers", sign) || HELP(error, "convert with int()");
    double x = value_real(a), y = value_real(b);
    if (*sign == '/' && y == 0)
        return FAIL(error, "division by zero");
    *result = value_float(real_arithmetic(*sign, x, y));
    return isfinite(result->real) || FAIL(error, "the result of '%s' is not a finite number", sign);
}

static void append_range(struct value *list, struct value from, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++)
        value_append(list, from.items[i]);
}

/* `first` repeated `times` times, then `last`: both text, or both lists. */
static bool concatenate(struct value first, int64_t times, struct value last, struct value *result,
                        struct error *error)
{
    bool lists = first.kind == VALUE_LIST;
    double repeats = first.weight && times > 0 ? (double)times : 0;
    if (!expr_size_allowed(lists ? repeats * (double)first.count + (double)last.count : 0,
                           repeats * (double)first.weight + (double)last.weight, error))
        return false;
    struct buffer text = {0};
    *result = value_list();
    for (size_t i = 0; i <= (size_t)repeats; i++) {
        struct value part = i < (size_t)repeats ? first : last;
        if (lists)
            append_range(result, part, 0, part.count);
        else
            buffer_add(&text, part.text);
    }
    if (!lists)
        *result = value_text(buffer_text(&text));
    return true;
}

static bool is_sequence(struct value value)
{
    return value.kind == VALUE_TEXT || value.kind == VALUE_LIST;
}

static bool order(const char *sign, struct value a, struct value b, struct value *result, struct error *error)
{
    int difference;
    if (a.kind == VALUE_TEXT && b.kind == VALUE_TEXT)
        difference = strcmp(a.text, b.text);
    else if (a.kind == VALUE_INT && b.kind == VALUE_INT)
        difference = (a.integer > b.integer) - (a.integer < b.integer);
    else if (value_is_number(a) && value_is_number(b))
        difference = (value_real(a) > value_real(b)) - (value_real(a) < value_real(b));
    else
        return mismatch(sign, a, b, error);
    *result = value_bool(difference ? (difference < 0) == (*sign == '<') : sign[1] == '=');
    return true;
}

/* Python says False for '8' == 8, which in a recipe is always a mistake. */
static bool equality(const char *sign, struct value a, struct value b, struct value *result,
                     struct error *error)
{
    bool unknown = (a.kind == VALUE_PLACEHOLDER || b.kind == VALUE_PLACEHOLDER) && a.kind != VALUE_NONE &&
                   b.kind != VALUE_NONE;
    if (unknown || (a.kind == VALUE_TEXT && value_is_number(b)) ||
        (b.kind == VALUE_TEXT && value_is_number(a)))
        return mismatch(sign, a, b, error);
    *result = value_bool(value_equal(a, b) == (*sign == '='));
    return true;
}

static bool membership(const char *sign, struct value item, struct value container, struct value *result,
                       struct error *error)
{
    bool found = false;
    if (container.kind == VALUE_LIST && item.kind != VALUE_PLACEHOLDER) {
        for (size_t i = 0; !found && i < container.count; i++)
            found = value_equal(item, container.items[i]);
    } else if (container.kind == VALUE_MAP && item.kind == VALUE_TEXT) {
        found = table_get(container.map, item.text);
    } else if (container.kind == VALUE_TEXT && item.kind == VALUE_TEXT) {
        found = strstr(container.text, item.text);
    } else {
        return mismatch(sign, item, container, error);
    }
    *result = value_bool(found == (*sign == 'i'));
    return true;
}

static int64_t length_of(struct value sequence)
{
    return (int64_t)(sequence.kind == VALUE_LIST ? sequence.count : sequence.weight);
}

static bool subscript(struct value object, struct value key, struct value *result, struct error *error)
{
    if (object.kind == VALUE_MAP && key.kind == VALUE_TEXT) {
        const struct value *found = table_get(object.map, key.text);
        *result = found ? *found : value_none();
        return true;
    }
    if (!is_sequence(object) || key.kind != VALUE_INT)
        return mismatch("[]", object, key, error);
    int64_t length = length_of(object), index = key.integer < 0 ? key.integer + length : key.integer;
    if (index < 0 || index >= length)
        return FAIL(error, "index %s is outside %s of length %lld", value_to_text(key),
                    value_kind_name(object), (long long)length);
    *result =
        object.kind == VALUE_LIST ? object.items[index] : value_text(text_slice(object.text + index, 1));
    return true;
}

static size_t slice_bound(struct value bound, int64_t open, int64_t length)
{
    if (bound.kind == VALUE_NONE)
        return (size_t)open;
    int64_t index = bound.integer < 0 ? bound.integer + length : bound.integer;
    if (index < 0)
        return 0;
    return (size_t)(index > length ? length : index);
}

static bool slice(const struct value *operands, struct value *result, struct error *error)
{
    struct value object = operands[0];
    for (int i = 1; i <= 2; i++)
        if (!is_sequence(object) || (operands[i].kind != VALUE_INT && operands[i].kind != VALUE_NONE))
            return mismatch("[:]", object, operands[i], error);
    int64_t length = length_of(object);
    size_t start = slice_bound(operands[1], 0, length), end = slice_bound(operands[2], length, length);
    *result = value_list();
    if (object.kind == VALUE_LIST)
        append_range(result, object, start, end);
    else
        *result = value_text(text_slice(object.text + start, end > start ? end - start : 0));
    return true;
}

bool expr_apply_operator(const char *sign, const struct value *operands, struct value *result,
                         struct error *error)
{
    struct value a = operands[0], b = operands[1];
    if (*sign == '[')
        return sign[1] == ':' ? slice(operands, result, error) : subscript(a, b, result, error);
    if (*sign == '<' || *sign == '>')
        return order(sign, a, b, result, error);
    if (*sign == '=' || *sign == '!')
        return equality(sign, a, b, result, error);
    if (text_ends_with(sign, "in"))
        return membership(sign, a, b, result, error);
    if (value_is_number(a) && value_is_number(b))
        return arithmetic(sign, a, b, result, error);
    if (*sign == '+' && is_sequence(a) && a.kind == b.kind)
        return concatenate(a, 1, b, result, error);
    /* Text is not repeated: an untyped option times two would be a quiet mistake. */
    if (*sign == '*' && a.kind == VALUE_LIST && b.kind == VALUE_INT)
        return concatenate(a, b.integer, value_list(), result, error);
    return mismatch(sign, a, b, error);
}
