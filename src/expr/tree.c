/* Building an expression's tree, and asking it what it needs. */
#include "syntax.h"

#include "trainrun/base/arena.h"

struct expr *expr_new(enum expr_kind kind, const char *name, struct position where)
{
    struct expr *expr = NEW(struct expr);
    *expr = (struct expr){.kind = kind, .name = name, .where = where};
    return expr;
}

const struct expr *expr_constant(struct value value, struct position where)
{
    struct expr *expr = expr_new(EXPR_CONSTANT, NULL, where);
    expr->constant = value;
    return expr;
}

struct expr *expr_collection(bool mapping, struct position where)
{
    return expr_new(mapping ? EXPR_MAP : EXPR_LIST, NULL, where);
}

void expr_add(struct expr *collection, const char *key, const struct expr *item)
{
    if (key)
        words_add(&collection->keys, key);
    APPEND(collection->parts, collection->count, item); /* NOLINT(bugprone-sizeof-expression) */
    if (item->depth >= collection->depth)
        collection->depth = item->depth + 1;
}

struct position expr_position(const struct expr *expr)
{
    return expr->where;
}

static void mention(struct table *names, const char *name, const struct expr *expr)
{
    if (!table_get(names, name))
        table_set(names, name, &expr->where);
}

void expr_mentions(const struct expr *expr, const struct local *bound, struct table *names)
{
    if (expr->kind == EXPR_NAME) {
        while (bound && !text_equal(bound->name, expr->name))
            bound = bound->outer;
        if (!bound)
            mention(names, expr->name, expr);
        return;
    }
    if (expr->kind == EXPR_CALL && !expr_has_function(expr->name))
        mention(names, text_format("%s()", expr->name), expr);
    struct local variable = {.name = expr->name, .outer = bound};
    for (size_t i = 0; i < expr->count; i++)
        expr_mentions(expr->parts[i], expr->kind == EXPR_COMPREHENSION && i != 1 ? &variable : bound, names);
}
