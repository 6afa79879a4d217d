#include "trainrun/doc.h"

#include <string.h>

#include "trainrun/arena.h"

struct node *node_new(enum node_kind kind, struct position where)
{
    struct node *node = NEW(struct node);
    *node = (struct node){.kind = kind, .where = where, .total_nodes = 1, .depth = kind != NODE_SCALAR};
    return node;
}

struct node *node_scalar(const char *text, enum node_style style, struct position where)
{
    struct node *node = node_new(NODE_SCALAR, where);
    node->text = text;
    node->style = style;
    node->total_text = strlen(text);
    return node;
}

static void count_in(struct node *parent, const struct node *child)
{
    parent->total_nodes += child->total_nodes;
    parent->total_text += child->total_text;
    if (child->depth >= parent->depth)
        parent->depth = child->depth + 1;
}

void node_append(struct node *list, const struct node *item)
{
    APPEND(list->items, list->count, item); /* NOLINT(bugprone-sizeof-expression) */
    count_in(list, item);
}

void node_put(struct node *map, const char *key, struct position where, const struct node *value)
{
    struct member *member = NEW(struct member);
    *member = (struct member){where, value};
    table_set(&map->members, key, member);
    map->total_text += strlen(key);
    count_in(map, value);
}

bool node_put_new(struct node *map, const struct node *key, const struct node *value, struct error *error)
{
    const struct member *first = table_get(&map->members, key->text);
    if (first) {
        FAIL_AT(error, key->where, "duplicate key '%s'", key->text);
        return HELP(error, "it is already set on line %d; keep one of the two", first->where.line);
    }
    node_put(map, key->text, key->where, value);
    return true;
}

bool node_within_limits(const struct node *node, struct error *error)
{
    if (node->depth > DOC_MAX_DEPTH)
        return FAIL_AT(error, node->where, "nested deeper than the limit of %d levels", DOC_MAX_DEPTH);
    if (node->total_nodes > DOC_MAX_NODES || node->total_text > DOC_MAX_TEXT)
        return FAIL_AT(error, node->where,
                       "past the limit of %d values or %d MiB of text, with aliases written out",
                       DOC_MAX_NODES, DOC_MAX_TEXT >> 20);
    return true;
}

const struct node *node_get(const struct node *map, const char *key)
{
    const struct member *member = map ? table_get(&map->members, key) : NULL;
    return member ? member->value : NULL;
}

const char *node_key_at(const struct node *map, size_t index)
{
    return map->members.entries[index].key;
}

const struct member *node_member_at(const struct node *map, size_t index)
{
    return map->members.entries[index].value;
}

bool node_is_null(const struct node *node)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    return node->kind == NODE_SCALAR && node->style == STYLE_PLAIN && text_index(node->text, nulls) >= 0;
}

bool node_expect(const struct node *node, enum node_kind kind, const char *what, struct error *error)
{
    static const char *const names[] = {"a single value", "a list", "a mapping"};
    if (node->kind == kind)
        return true;
    FAIL_AT(error, node->where, "%s must be %s, not %s", what, names[kind],
            node_is_null(node) ? "empty" : names[node->kind]);
    if (kind == NODE_MAP && node->kind == NODE_LIST)
        return HELP(error, "write 'key: value' lines, without '- ' before them");
    if (kind == NODE_SCALAR)
        return HELP(error, "put quotes around text that starts with '[' or '{', or holds ': '");
    return kind == NODE_MAP ? HELP(error, "write 'key: value', with a space after the colon") : false;
}

bool node_expect_keys(const struct node *node, const char *const *keys, const char *what, struct error *error)
{
    if (!node_expect(node, NODE_MAP, what, error))
        return false;
    for (size_t i = 0; i < node->members.count; i++) {
        const char *key = node_key_at(node, i);
        const struct member *member = node_member_at(node, i);
        if (text_index(key, keys) >= 0)
            continue;
        FAIL_AT(error, member->where, "unknown key '%s' in %s", key, what);
        if (strchr(key, ' '))
            return HELP(error, "if this is text, put quotes around it: YAML gives ': ' and ',' a meaning");
        return SUGGEST(error, key, keys);
    }
    return true;
}

bool node_words(const struct node *node, const char *what, struct words *words, struct error *error)
{
    if (node->kind == NODE_SCALAR) {
        words_add(words, node->text);
        return true;
    }
    if (!node_expect(node, NODE_LIST, what, error))
        return false;
    for (size_t i = 0; i < node->count; i++) {
        if (!node_expect(node->items[i], NODE_SCALAR, text_format("an item of %s", what), error))
            return false;
        words_add(words, node->items[i]->text);
    }
    return true;
}
