/* Walks the tree. Every node is charged to the scope's budget, so no recipe can run for long. */
#include "syntax.h"

#include <string.h>

#include "trainrun/base/arena.h"

enum { NODE_WORK = 64 };

/* One evaluation in progress. */
struct walk {
    struct scope *scope;
    const struct local *locals;
    struct error *error;
};

bool expr_spend(struct scope *scope, size_t work, struct error *error)
{
    scope->work += work + NODE_WORK;
    if (scope->work > EXPR_MAX_WORK || arena_used() > EXPR_MAX_MEMORY)
        return FAIL(error, "the recipe is past the limit on time or memory for its expressions");
    return true;
}

bool expr_size_allowed(double items, double weight, struct error *error)
{
    if (items > EXPR_MAX_ITEMS || weight > EXPR_MAX_WEIGHT)
        return FAIL(error, "the result is past the limit of %d items or %d MiB", EXPR_MAX_ITEMS,
                    EXPR_MAX_WEIGHT >> 20);
    return true;
}

static bool eval(struct walk walk, const struct expr *expr, struct value *value)
{
    return expr_eval(expr, walk.scope, walk.locals, value, walk.error);
}

static bool truth_of(struct walk walk, const struct expr *expr, struct value value, bool *truth)
{
    *truth = value_truth(value);
    if (value.kind == VALUE_TEXT && value.weight <= strlen("false") &&
        text_index(text_lower(value.text), LIST_OF("false", "no", "off", "0")) >= 0)
        return FAIL_AT(walk.error, expr->where, "the text '%s' would count as true here", value.text) ||
               HELP(walk.error, "give the option 'type: bool' or 'type: int', or compare it with ==");
    return value.kind != VALUE_PLACEHOLDER ||
           FAIL_AT(walk.error, expr->where, "a value chosen at launch cannot decide a condition");
}

bool expr_test(const struct expr *expr, struct scope *scope, const struct local *locals, bool *truth,
               struct error *error)
{
    struct walk walk = {scope, locals, error};
    struct value value;
    return eval(walk, expr, &value) && truth_of(walk, expr, value, truth);
}

bool expr_items(const struct expr *expr, struct scope *scope, const struct local *locals, struct value *list,
                struct error *error)
{
    if (!expr_eval(expr, scope, locals, list, error))
        return false;
    if (list->kind == VALUE_MAP)
        *list = value_words(table_keys(list->map));
    return list->kind == VALUE_LIST ||
           FAIL_AT(error, expr->where, "a loop needs a list, not %s", value_kind_name(*list));
}

static bool eval_name(struct walk walk, const char *name, struct value *value)
{
    for (const struct local *local = walk.locals; local; local = local->outer) {
        if (text_equal(local->name, name)) {
            *value = local->value;
            return true;
        }
    }
    return walk.scope->lookup(walk.scope->context, name, value, walk.error);
}

static bool append(struct walk walk, const struct expr *expr, struct value *list)
{
    struct value item;
    if (!eval(walk, expr, &item))
        return false;
    value_append(list, item);
    if (list->depth > EXPR_MAX_DEPTH)
        return FAIL(walk.error, "lists are nested deeper than the limit of %d levels", EXPR_MAX_DEPTH);
    return expr_size_allowed((double)list->count, (double)list->weight, walk.error);
}

static bool eval_parts(struct walk walk, const struct expr *expr, struct value *list)
{
    *list = value_list();
    for (size_t i = 0; i < expr->count; i++)
        if (!append(walk, expr->parts[i], list))
            return false;
    return true;
}

static bool eval_map(struct walk walk, const struct expr *expr, struct value *value)
{
    struct value items;
    if (!eval_parts(walk, expr, &items))
        return false;
    struct table *map = NEW(struct table);
    for (size_t i = 0; i < items.count; i++)
        table_set(map, expr->keys.items[i], &items.items[i]);
    *value = value_map(map);
    return true;
}

static bool comprehend(struct walk walk, const struct expr *expr, struct value *result)
{
    struct value list;
    if (!expr_items(expr->parts[1], walk.scope, walk.locals, &list, walk.error))
        return false;
    struct local variable = {.name = expr->name, .outer = walk.locals};
    walk.locals = &variable;
    for (size_t i = 0; i < list.count; i++) {
        bool wanted;
        variable.value = list.items[i];
        if (!expr_test(expr->parts[2], walk.scope, walk.locals, &wanted, walk.error))
            return false;
        if (wanted && !(expr->joins_lists ? comprehend : append)(walk, expr->parts[0], result))
            return false;
    }
    return true;
}

static bool eval_operator(struct walk walk, const struct expr *expr, struct value *value)
{
    struct value operands[3] = {0};
    for (size_t i = 0; i < expr->count; i++)
        if (!eval(walk, expr->parts[i], &operands[i]))
            return false;
    /* Taking an item costs the same whatever the size of the list. */
    size_t work = operands[1].weight + (text_equal(expr->name, "[]") ? 0 : operands[0].weight);
    if (!expr_spend(walk.scope, work, walk.error) ||
        !expr_apply_operator(expr->name, operands, value, walk.error))
        return false;
    return expr_check_known(expr->name, operands, expr->count, walk.error);
}

static bool eval_call(struct walk walk, const struct expr *expr, struct value *value)
{
    /* What the caller's functions do on disk costs far more than a node. */
    enum { OUTSIDE_WORK = 4096 };
    struct value arguments;
    if (!eval_parts(walk, expr, &arguments) || !expr_spend(walk.scope, arguments.weight, walk.error))
        return false;
    if (arguments.count && !expr_check_known(expr->name, arguments.items, arguments.count, walk.error))
        return false;
    if (expr_has_function(expr->name))
        return expr_apply_function(expr->name, arguments.items, arguments.count, value, walk.error);
    if (arguments.count != 1 || arguments.items[0].kind != VALUE_TEXT)
        return FAIL(walk.error, "%s() takes one text", expr->name);
    return expr_spend(walk.scope, OUTSIDE_WORK, walk.error) &&
           walk.scope->call(walk.scope->context, expr->name, arguments.items[0].text, value, walk.error);
}

static bool eval_logic(struct walk walk, const struct expr *expr, struct value *value)
{
    const struct expr *condition = expr->parts[expr->kind == EXPR_CHOICE];
    bool truth;
    if (!eval(walk, condition, value))
        return false;
    /* `a or b` picks a value rather than tests one, so any text may be picked. */
    if (expr->kind == EXPR_OR && value->kind == VALUE_TEXT && *value->text)
        return true;
    if (!truth_of(walk, condition, *value, &truth))
        return false;
    if (expr->kind == EXPR_CHOICE)
        return eval(walk, expr->parts[truth ? 0 : 2], value);
    if (expr->kind == EXPR_NOT)
        *value = value_bool(!truth);
    else if (truth == (expr->kind == EXPR_AND))
        return eval(walk, expr->parts[1], value);
    return true;
}

static bool eval_node(struct walk walk, const struct expr *expr, struct value *value)
{
    const char *text = NULL;
    switch (expr->kind) {
    case EXPR_CONSTANT:
        *value = expr->constant;
        return true;
    case EXPR_NAME:
        return eval_name(walk, expr->name, value);
    case EXPR_LIST:
        return eval_parts(walk, expr, value);
    case EXPR_MAP:
        return eval_map(walk, expr, value);
    case EXPR_TEMPLATE:
        if (!expr_text(expr, walk.scope, walk.locals, false, &text, walk.error))
            return false;
        *value = value_text(text);
        return true;
    case EXPR_OPERATOR:
        return eval_operator(walk, expr, value);
    case EXPR_CALL:
        return eval_call(walk, expr, value);
    case EXPR_COMPREHENSION:
        *value = value_list();
        return comprehend(walk, expr, value);
    default:
        return eval_logic(walk, expr, value);
    }
}

bool expr_eval(const struct expr *expr, struct scope *scope, const struct local *locals, struct value *value,
               struct error *error)
{
    if (scope->recursion >= EXPR_MAX_RECURSION)
        return FAIL_AT(error, expr->where, "names depend on each other deeper than the limit of %d levels",
                       EXPR_MAX_RECURSION);
    scope->recursion++;
    bool ok = expr_spend(scope, 0, error) && eval_node((struct walk){scope, locals, error}, expr, value);
    scope->recursion--;
    return ok || LOCATE(error, expr->where);
}
