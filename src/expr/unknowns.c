/* A placeholder's value is not known while a recipe is evaluated. An operation may carry one along, but must
 * not take it apart or give an answer that depends on it. What is not listed here is refused. */
#include "syntax.h"

#include "open_text.h"
#include "trainrun/base/placeholder.h"

static bool holds(struct value value, bool (*test)(const char *text))
{
    for (size_t i = 0; value.kind == VALUE_LIST && i < value.count; i++)
        if (holds(value.items[i], test))
            return true;
    for (size_t i = 0; value.kind == VALUE_MAP && i < value.map->count; i++)
        if (holds(*(const struct value *)value.map->entries[i].value, test))
            return true;
    return value.kind != VALUE_LIST && value.kind != VALUE_MAP && test(value.text);
}

static bool holds_placeholder(struct value value)
{
    return holds(value, placeholder_any_in);
}

/* Neither a number nor a host name, so nothing is known of its characters. */
static bool has_opaque_placeholder(const char *text)
{
    return placeholder_in(text, PLACEHOLDER_ADDRESSES) || placeholder_in(text, PLACEHOLDER_CUDA_DEVICE);
}

static bool has_text(struct value value)
{
    return value.kind == VALUE_TEXT || value.kind == VALUE_PLACEHOLDER;
}

/* Whether the two could be equal or not, by what the placeholders turn out to be. */
static bool equality_is_open(struct value a, struct value b)
{
    if (a.kind == VALUE_LIST && b.kind == VALUE_LIST) {
        for (size_t i = 0; a.count == b.count && i < a.count; i++)
            if (equality_is_open(a.items[i], b.items[i]))
                return true;
        return false;
    }
    if (a.kind == VALUE_PLACEHOLDER && value_is_number(b))
        return true;
    if (b.kind == VALUE_PLACEHOLDER && value_is_number(a))
        return true;
    return has_text(a) && has_text(b) && open_text_equals(a, b);
}

static bool search_is_open(struct value text, struct value needle)
{
    if (holds_placeholder(needle))
        return true;
    return has_text(text) && has_text(needle) && open_text_search(text, needle);
}

static bool membership_is_open(struct value item, struct value container)
{
    if (container.kind != VALUE_LIST)
        return search_is_open(container, item);
    bool open = false;
    for (size_t i = 0; i < container.count; i++) {
        if (value_equal(item, container.items[i]))
            return false;
        open |= equality_is_open(item, container.items[i]);
    }
    return open;
}

/* Text that holds a placeholder is never empty, but a placeholder alone may be 0. */
static bool has_bare_item(struct value list)
{
    for (size_t i = 0; list.kind == VALUE_LIST && i < list.count; i++)
        if (list.items[i].kind == VALUE_PLACEHOLDER)
            return true;
    return false;
}

static bool bound_is_open(struct value text, struct value bound)
{
    return bound.kind == VALUE_INT ? open_text_cut(text, bound.integer) : bound.kind != VALUE_NONE;
}

static bool is_one_of(const char *name, const char *const *names)
{
    return text_index(name, names) >= 0;
}

static bool result_is_open(const char *name, const struct value *operands, size_t count)
{
    if (is_one_of(name, LIST_OF("+", "*", "join", "merge")))
        return false;
    if (text_equal(name, "get"))
        return count > 1 && holds_placeholder(operands[1]);
    bool of_text = operands[0].kind == VALUE_TEXT;
    if (of_text && text_equal(name, "[]"))
        return operands[1].kind != VALUE_INT || open_text_character(operands[0], operands[1].integer);
    if (of_text && text_equal(name, "[:]"))
        return bound_is_open(operands[0], operands[1]) || bound_is_open(operands[0], operands[2]);
    if (of_text && text_equal(name, "isdigit"))
        return open_text_is_digits(operands[0]);
    if (is_one_of(name, LIST_OF("[]", "[:]", "len")))
        return operands[0].kind != VALUE_LIST;
    for (size_t i = 0; i < count; i++)
        if (holds(operands[i], has_opaque_placeholder))
            return true;
    /* No other value holds a slash or a blank, and a host is the same in lower case. */
    if (is_one_of(name, LIST_OF("str", "bool", "strip", "lower", "join_path", "normpath", "dirname",
                                "basename", "looks_secret")))
        return false;
    if (is_one_of(name, LIST_OF("any", "all")))
        return has_bare_item(operands[0]);
    if (is_one_of(name, LIST_OF("==", "!=")))
        return equality_is_open(operands[0], operands[1]);
    if (is_one_of(name, LIST_OF("in", "not in")))
        return membership_is_open(operands[0], operands[1]);
    if (is_one_of(name, LIST_OF("split", "replace")))
        return count > 1 && search_is_open(operands[0], operands[1]);
    bool has_affix = count > 1 && has_text(operands[0]) && has_text(operands[1]);
    if (text_equal(name, "startswith"))
        return has_affix && open_text_starts_with(operands[0], operands[1]);
    if (is_one_of(name, LIST_OF("endswith", "removesuffix")))
        return has_affix && open_text_ends_with(operands[0], operands[1]);
    if (text_equal(name, "upper"))
        return placeholder_in(operands[0].text, PLACEHOLDER_MASTER_ADDR);
    return true;
}

bool expr_check_known(const char *name, const struct value *operands, size_t count, struct error *error)
{
    /* Taking an item must not cost as much as the whole list. */
    bool takes_item =
        text_equal(name, "[]") && (operands[0].kind == VALUE_LIST ||
                                   (operands[0].kind == VALUE_MAP && !holds_placeholder(operands[1])));
    if (!placeholder_any() || takes_item)
        return true;
    bool any = false;
    for (size_t i = 0; i < count && !any; i++)
        any = holds_placeholder(operands[i]);
    if (!any || !result_is_open(name, operands, count))
        return true;
    FAIL(error, "the result of '%s' would depend on a value chosen at launch", name);
    return HELP(error, "such a value can only be put into a word; under 'per_rank', local_rank is a number");
}
