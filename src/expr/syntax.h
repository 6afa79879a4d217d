/* What the files of this folder share: the tree, and the operations on values. */
#ifndef TRAINRUN_EXPR_SYNTAX_H
#define TRAINRUN_EXPR_SYNTAX_H

#include "trainrun/expr/expr.h"

enum expr_kind {
    EXPR_CONSTANT,
    EXPR_NAME,
    EXPR_LIST,
    EXPR_MAP,
    EXPR_TEMPLATE, /* the parts, joined as text */
    EXPR_NOT,
    EXPR_AND,
    EXPR_OR,
    EXPR_CHOICE,        /* then, condition, otherwise */
    EXPR_OPERATOR,      /* `name` is the sign */
    EXPR_CALL,          /* a method's object is its first argument */
    EXPR_COMPREHENSION, /* item, list, condition; `name` is the variable */
};

struct expr {
    enum expr_kind kind;
    int depth;
    struct position where;
    const char *name;
    const struct expr **parts;
    size_t count;
    union {
        struct value constant;
        struct words keys; /* of a mapping */
        bool joins_lists;  /* a comprehension whose item is the comprehension of its next `for` */
    };
};

struct expr *expr_new(enum expr_kind kind, const char *name, struct position where);

/* Parses the expression at `*text`, and moves `*text` and `*where` to the first thing after it. */
const struct expr *expr_parse_prefix(const char **text, struct position *where, struct error *error);

/* Arithmetic, comparisons, "[]" and "[:]". */
bool expr_apply_operator(const char *sign, const struct value *operands, struct value *result,
                         struct error *error);

bool expr_has_function(const char *name);
bool expr_apply_function(const char *name, const struct value *arguments, size_t count, struct value *result,
                         struct error *error);

/* Fails if the result of this operator or function would depend on a placeholder's value. */
bool expr_check_known(const char *name, const struct value *operands, size_t count, struct error *error);

/* Fails if a result of this many items and this weight would be past the limits. */
bool expr_size_allowed(double items, double weight, struct error *error);

#endif
