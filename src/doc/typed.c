/* A document's scalars with the types that YAML 1.2 gives them. */
#include "trainrun/doc/doc.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/number.h"

bool doc_typed_scalar(const struct doc_node *node, struct value *value)
{
    if (node->kind != DOC_SCALAR || node->style != STYLE_PLAIN)
        return false;
    const char *text = node->text;
    int boolean = text_index(text_lower(text), LIST_OF("false", "true"));
    int64_t integer;
    double real;
    if (doc_is_null(node))
        *value = value_none();
    else if (boolean >= 0)
        *value = value_bool(boolean);
    else if (text[strspn(text, "0123456789+-.eE")] || number_parse_float(text, &real) != NUMBER_OK)
        return false;
    else
        *value = number_parse_int(text, &integer) == NUMBER_OK ? value_int(integer) : value_float(real);
    value->text = value->kind == VALUE_NONE ? NULL : text;
    return true;
}

struct value doc_to_value(const struct doc_node *node)
{
    struct value value;
    if (doc_typed_scalar(node, &value)) {
        value.text = NULL;
        return value;
    }
    if (node->kind == DOC_SCALAR)
        return value_text(node->text);
    if (node->kind == DOC_LIST) {
        value = value_list();
        for (size_t i = 0; i < node->count; i++)
            value_append(&value, doc_to_value(node->items[i]));
        return value;
    }
    struct table *map = NEW(struct table);
    for (size_t i = 0; i < node->members.count; i++)
        table_set(map, doc_key_at(node, i), value_boxed(doc_to_value(doc_member_at(node, i)->value)));
    return value_map(map);
}
