/* Recursive descent over Python's grammar, loosest binding first. */
#include "syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "trainrun/base/buffer.h"
#include "trainrun/base/number.h"
#include "trainrun/base/source.h"

struct parser {
    const char *text; /* never at a blank */
    struct position where;
    int nesting;
    struct error *error;
};

typedef const struct expr *parse_function(struct parser *parser);
static parse_function parse_choice, parse_or;

static void skip(struct parser *parser, size_t length)
{
    length += strspn(parser->text + length, " \t\n");
    parser->where = source_position_after(parser->where, parser->text, length);
    parser->text += length;
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static bool accept(struct parser *parser, const char *token)
{
    if (!text_starts_with(parser->text, token))
        return false;
    size_t length = strlen(token);
    if (isalpha((unsigned char)*token) && name_length(parser->text) != length)
        return false;
    skip(parser, length);
    return true;
}

static const struct expr *expected(const struct parser *parser, const char *what)
{
    if (*parser->text)
        FAIL_AT(parser->error, parser->where, "expected %s before '%.20s'", what, parser->text);
    else
        FAIL_AT(parser->error, parser->where, "expected %s at the end of the expression", what);
    if (text_starts_with(parser->text, "${"))
        HELP(parser->error, "this is an expression already: write the name without ${}");
    else if (*parser->text && strchr("&|!?=:", *parser->text))
        HELP(parser->error, "expressions read like Python: and, or, not, ==, A if CONDITION else B");
    return NULL;
}

static const struct expr *too_deep(const struct parser *parser)
{
    FAIL_AT(parser->error, parser->where, "the expression is nested deeper than the limit of %d levels",
            EXPR_MAX_DEPTH);
    return NULL;
}

/* NULL if either is, so that an error passes up through every step that builds on it. */
static struct expr *with(const struct parser *parser, struct expr *expr, const struct expr *part)
{
    if (!expr || !part)
        return NULL;
    expr_add(expr, NULL, part);
    if (expr->depth <= EXPR_MAX_DEPTH)
        return expr;
    too_deep(parser);
    return NULL;
}

static const struct expr *pair(const struct parser *parser, enum expr_kind kind, const char *name,
                               const struct expr *left, const struct expr *right)
{
    return left ? with(parser, with(parser, expr_new(kind, name, left->where), left), right) : NULL;
}

static const struct expr *nested(struct parser *parser, parse_function *parse)
{
    if (++parser->nesting > EXPR_MAX_DEPTH)
        return too_deep(parser);
    const struct expr *expr = parse(parser);
    parser->nesting--;
    return expr;
}

static const char *parse_name(struct parser *parser)
{
    static const char *const keywords[] = {"if", "else", "and", "or", "not", "in", "is", "for", NULL};
    const char *name = text_slice(parser->text, name_length(parser->text));
    if (!text_is_name(name) || text_index(name, keywords) >= 0)
        return NULL;
    skip(parser, strlen(name));
    return name;
}

static const struct expr *parse_number(struct parser *parser)
{
    const char *end = parser->text;
    while (isalnum((unsigned char)*end) || *end == '_' || *end == '.' ||
           ((*end == '+' || *end == '-') && tolower((unsigned char)end[-1]) == 'e'))
        end++;
    const char *text = text_slice(parser->text, (size_t)(end - parser->text));
    struct value value = strpbrk(text, ".eE") ? value_float(0) : value_int(0);
    enum number_result result = value.kind == VALUE_INT ? number_parse_int(text, &value.integer)
                                                        : number_parse_float(text, &value.real);
    if (result != NUMBER_OK) {
        FAIL_AT(parser->error, parser->where, "'%s' is %s", text,
                result == NUMBER_OVERFLOW ? "too large" : "not a number");
        return NULL;
    }
    const struct expr *expr = expr_constant(value, parser->where);
    skip(parser, strlen(text));
    return expr;
}

/* The byte that an escape stands for, or 0. Moves `*c` to the escape's last character. */
static char unescape(const char **c)
{
    const char *escape = ++*c;
    if (*escape == 'x' && isxdigit((unsigned char)escape[1]) && isxdigit((unsigned char)escape[2])) {
        *c += 2;
        return (char)strtol(text_slice(escape + 1, 2), NULL, 16);
    }
    static const char letters[] = "nt\\'\"", bytes[] = "\n\t\\'\"";
    const char *letter = strchr(letters, *escape);
    if (!letter)
        return 0;
    return bytes[letter - letters];
}

static const struct expr *parse_string(struct parser *parser)
{
    struct buffer text = {0};
    const char *c = parser->text + 1;
    for (; *c != *parser->text; c++) {
        char byte = *c;
        if (byte == '\\')
            byte = unescape(&c);
        if (!byte) {
            FAIL_AT(parser->error, parser->where, "this string %s",
                    *c ? "has an unknown escape" : "is not closed");
            return NULL;
        }
        buffer_add_char(&text, byte);
    }
    const struct expr *expr = expr_constant(value_text(buffer_text(&text)), parser->where);
    skip(parser, (size_t)(c + 1 - parser->text));
    return expr;
}

/* After "ITEM for". A further `for` is a comprehension inside this one, whose lists are joined. */
static const struct expr *parse_comprehension(struct parser *parser, const struct expr *item)
{
    const char *variable = parse_name(parser);
    if (!variable || !accept(parser, "in"))
        return expected(parser, "'NAME in'");
    const struct expr *list = parse_or(parser), *condition = expr_constant(value_bool(true), item->where);
    if (!list || (accept(parser, "if") && !(condition = parse_or(parser))))
        return NULL;
    struct expr *expr = expr_new(EXPR_COMPREHENSION, variable, item->where);
    expr->joins_lists = accept(parser, "for");
    if (expr->joins_lists) {
        item = ++parser->nesting > EXPR_MAX_DEPTH ? too_deep(parser) : parse_comprehension(parser, item);
        parser->nesting--;
    }
    return with(parser, with(parser, with(parser, expr, item), list), condition);
}

/* Adds items to `expr` up to `closer`. `*lone` is set if there was one and no comma. */
static const struct expr *parse_items(struct parser *parser, struct expr *expr, const char *closer,
                                      bool *lone)
{
    for (bool first = true; expr && !accept(parser, closer); first = false) {
        const struct expr *item = parse_choice(parser);
        if (item && first && accept(parser, "for")) {
            item = parse_comprehension(parser, item);
            if (item && expr->kind == EXPR_LIST)
                return accept(parser, closer) ? item : expected(parser, text_format("'%s'", closer));
        }
        expr = with(parser, expr, item);
        if (expr && !accept(parser, ",")) {
            *lone = first;
            return accept(parser, closer) ? expr : expected(parser, text_format("',' or '%s'", closer));
        }
    }
    return expr;
}

static const struct expr *parse_atom(struct parser *parser)
{
    struct position where = parser->where;
    const unsigned char *c = (const unsigned char *)parser->text;
    bool lone = false;
    if (isdigit(c[0]) || (c[0] == '.' && isdigit(c[1])))
        return parse_number(parser);
    if (*c == '\'' || *c == '"')
        return parse_string(parser);
    if (accept(parser, "["))
        return parse_items(parser, expr_collection(false, where), "]", &lone);
    if (accept(parser, "(")) {
        const struct expr *tuple = parse_items(parser, expr_collection(false, where), ")", &lone);
        return tuple && lone ? tuple->parts[0] : tuple;
    }
    if (accept(parser, "None"))
        return expr_constant(value_none(), where);
    if (accept(parser, "True") || accept(parser, "true"))
        return expr_constant(value_bool(true), where);
    if (accept(parser, "False") || accept(parser, "false"))
        return expr_constant(value_bool(false), where);
    const char *name = parse_name(parser);
    if (!name)
        return expected(parser, "a value");
    if (accept(parser, "("))
        return parse_items(parser, expr_new(EXPR_CALL, name, where), ")", &lone);
    return expr_new(EXPR_NAME, name, where);
}

/* After "[". */
static const struct expr *parse_subscript(struct parser *parser, const struct expr *object)
{
    const struct expr *open = expr_constant(value_none(), parser->where);
    const struct expr *start = *parser->text == ':' ? open : parse_choice(parser);
    if (!start)
        return NULL;
    bool slices = accept(parser, ":");
    struct expr *expr = with(
        parser, with(parser, expr_new(EXPR_OPERATOR, slices ? "[:]" : "[]", object->where), object), start);
    if (expr && slices)
        expr = with(parser, expr, *parser->text == ']' ? open : parse_choice(parser));
    return !expr || accept(parser, "]") ? expr : expected(parser, "']'");
}

/* After ".": a method, or a mapping's key. */
static const struct expr *parse_attribute(struct parser *parser, const struct expr *object)
{
    struct position where = parser->where;
    const char *name = parse_name(parser);
    bool lone;
    if (!name)
        return expected(parser, "a name");
    if (accept(parser, "("))
        return parse_items(parser, with(parser, expr_new(EXPR_CALL, name, where), object), ")", &lone);
    return pair(parser, EXPR_OPERATOR, "[]", object, expr_constant(value_text(name), where));
}

static const struct expr *parse_signed(struct parser *parser)
{
    struct position where = parser->where;
    if (accept(parser, "-"))
        return pair(parser, EXPR_OPERATOR, "-", expr_constant(value_int(0), where),
                    nested(parser, parse_signed));
    const struct expr *expr = parse_atom(parser);
    while (expr && (*parser->text == '[' || *parser->text == '.')) {
        bool subscript = *parser->text == '[';
        skip(parser, 1);
        expr = subscript ? parse_subscript(parser, expr) : parse_attribute(parser, expr);
    }
    return expr;
}

static const char *accept_any(struct parser *parser, const char *const *tokens)
{
    while (*tokens && !accept(parser, *tokens))
        tokens++;
    return *tokens;
}

static const struct expr *parse_chain(struct parser *parser, enum expr_kind kind, const char *const *signs,
                                      parse_function *operand)
{
    const struct expr *expr = operand(parser);
    for (const char *sign; expr && (sign = accept_any(parser, signs));)
        expr = pair(parser, kind, sign, expr, operand(parser));
    return expr;
}

static const struct expr *parse_product(struct parser *parser)
{
    return parse_chain(parser, EXPR_OPERATOR, (const char *const[]){"*", "//", "/", "%", NULL}, parse_signed);
}

static const struct expr *parse_sum(struct parser *parser)
{
    return parse_chain(parser, EXPR_OPERATOR, (const char *const[]){"+", "-", NULL}, parse_product);
}

static const char *accept_comparison(struct parser *parser)
{
    if (accept(parser, "is"))
        return accept(parser, "not") ? "!=" : "==";
    struct parser before = *parser;
    if (accept(parser, "not") && accept(parser, "in"))
        return "not in";
    *parser = before;
    return accept_any(parser, (const char *const[]){"==", "!=", "<=", ">=", "<", ">", "in", NULL});
}

/* `a < b < c` is `a < b and b < c`. Only plain operands are shared, so the tree cannot double with depth. */
static const struct expr *parse_comparison(struct parser *parser)
{
    const struct expr *left = parse_sum(parser), *all = NULL;
    for (const char *sign; left && (sign = accept_comparison(parser));) {
        if (all && left->depth > 2)
            return expected(parser, "'and' between such long comparisons,");
        const struct expr *right = parse_sum(parser);
        const struct expr *comparison = pair(parser, EXPR_OPERATOR, sign, left, right);
        all = all ? pair(parser, EXPR_AND, "and", all, comparison) : comparison;
        left = all ? right : NULL;
    }
    return all ? all : left;
}

static const struct expr *parse_not(struct parser *parser)
{
    struct position where = parser->where;
    if (accept(parser, "not"))
        return with(parser, expr_new(EXPR_NOT, NULL, where), nested(parser, parse_not));
    return parse_comparison(parser);
}

static const struct expr *parse_and(struct parser *parser)
{
    return parse_chain(parser, EXPR_AND, (const char *const[]){"and", NULL}, parse_not);
}

static const struct expr *parse_alternatives(struct parser *parser)
{
    return parse_chain(parser, EXPR_OR, (const char *const[]){"or", NULL}, parse_and);
}

static const struct expr *parse_or(struct parser *parser)
{
    return nested(parser, parse_alternatives);
}

static const struct expr *parse_choice(struct parser *parser)
{
    const struct expr *value = parse_or(parser);
    if (!value || !accept(parser, "if"))
        return value;
    struct expr *choice = with(parser, expr_new(EXPR_CHOICE, NULL, value->where), value);
    choice = choice ? with(parser, choice, parse_or(parser)) : NULL;
    if (!choice)
        return NULL;
    return accept(parser, "else") ? with(parser, choice, nested(parser, parse_choice))
                                  : expected(parser, "'else'");
}

static const struct expr *parse_until(struct parser *parser, char end)
{
    skip(parser, 0);
    /* Most are one name, which needs no descent through every level. */
    const struct expr *expr =
        parser->text[name_length(parser->text)] == end ? parse_atom(parser) : parse_choice(parser);
    return !expr || *parser->text == end ? expr : expected(parser, end ? "'}'" : "an operator");
}

const struct expr *expr_parse_prefix(const char **text, struct position *where, struct error *error)
{
    struct parser parser = {*text, *where, 0, error};
    const struct expr *expr = parse_until(&parser, '}');
    *text = parser.text;
    *where = parser.where;
    return expr;
}

const struct expr *expr_parse(const char *text, struct position where, struct error *error)
{
    struct parser parser = {text, where, 0, error};
    return parse_until(&parser, '\0');
}
