/* A placeholder's value is not known while a recipe is evaluated. An operation may carry one along, but must
 * not take it apart or give an answer that depends on it. What is not listed here is refused. */
#include "syntax.h"

#include "trainrun/base/placeholder.h"

static bool holds_placeholder(struct value value)
{
    for (size_t i = 0; value.kind == VALUE_LIST && i < value.count; i++)
        if (holds_placeholder(value.items[i]))
            return true;
    return value.kind != VALUE_LIST && placeholder_any_in(value.text);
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
    if (!a.text || !b.text || value_is_number(a) || value_is_number(b) || text_equal(a.text, b.text))
        return false;
    return placeholder_may_match(a.text, b.text) || placeholder_may_match(b.text, a.text);
}

static bool search_is_open(struct value text, struct value needle)
{
    if (holds_placeholder(needle))
        return true;
    return text.kind == VALUE_TEXT && needle.kind == VALUE_TEXT &&
           placeholder_may_match(text.text, needle.text);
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

static bool is_one_of(const char *name, const char *const *names)
{
    return text_index(name, names) >= 0;
}

static bool result_is_open(const char *name, const struct value *operands, size_t count)
{
    /* No value holds a slash or a blank. */
    if (is_one_of(name, LIST_OF("+", "*", "join", "str", "bool", "strip", "join_path", "normpath", "dirname",
                                "basename", "looks_secret")))
        return false;
    if (is_one_of(name, LIST_OF("any", "all")))
        return has_bare_item(operands[0]);
    if (is_one_of(name, LIST_OF("[]", "[:]", "len")))
        return operands[0].kind != VALUE_LIST;
    if (is_one_of(name, LIST_OF("==", "!=")))
        return equality_is_open(operands[0], operands[1]);
    if (is_one_of(name, LIST_OF("in", "not in")))
        return membership_is_open(operands[0], operands[1]);
    if (is_one_of(name, LIST_OF("split", "replace", "startswith", "endswith", "removesuffix")))
        return count > 1 && search_is_open(operands[0], operands[1]);
    return true;
}

bool expr_check_known(const char *name, const struct value *operands, size_t count, struct error *error)
{
    /* Taking an item must not cost as much as the whole list. */
    if (!placeholder_any() || (text_equal(name, "[]") && operands[0].kind == VALUE_LIST))
        return true;
    bool any = false;
    for (size_t i = 0; i < count && !any; i++)
        any = holds_placeholder(operands[i]);
    if (!any || !result_is_open(name, operands, count))
        return true;
    FAIL(error, "the result of '%s' would depend on a value chosen at launch", name);
    return HELP(error, "such a value can only be put into a word; under 'per_rank', local_rank is a number");
}
