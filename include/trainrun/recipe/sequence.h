/* A recipe's lists, whose items may stand under `if` and `for`. */
#ifndef TRAINRUN_RECIPE_SEQUENCE_H
#define TRAINRUN_RECIPE_SEQUENCE_H

#include "trainrun/doc/doc.h"
#include "trainrun/expr/expr.h"

enum leaf_kind { LEAF_LINE, LEAF_TEXT, LEAF_RULE, LEAF_FILE, LEAF_STEP };

struct sequence {
    struct branch *items;
    size_t count;
};

struct leaf {
    const struct expr *expr; /* a line's words, a text, a rule's message, or a file's content */
    const struct expr *path; /* of a file, or of a step's saved output */
    struct sequence lines;   /* a step's command */
    bool optional;           /* a line that is left out when a value in it is None */
    bool json;               /* a file whose content is a tree */
};

/* Compiling notes every name that the expressions use. */
struct compiler {
    struct table mentions; /* to `const struct position *` */
    const struct local *bound;
    struct error *error;
};

/* Each accepts a NULL node, and then gives NULL or an empty sequence. */
bool recipe_compile_expression(struct compiler *compiler, const struct doc_node *node, const char *what,
                               const struct expr **expr);
bool recipe_compile_template(struct compiler *compiler, const struct doc_node *node, const char *what,
                             const struct expr **expr);
/* A tree of templates, where unquoted numbers, booleans and nulls have their YAML 1.2 types. */
bool recipe_compile_data(struct compiler *compiler, const struct doc_node *node, const struct expr **expr);
bool sequence_compile(struct compiler *compiler, const struct doc_node *node, enum leaf_kind kind,
                      const char *what, struct sequence *sequence);

struct visitor {
    bool (*visit)(const struct visitor *visitor, const struct leaf *leaf, const struct local *locals);
    void *context;
    struct scope *scope;
    struct error *error;
};

/* Visits the leaves that apply, in order. */
bool sequence_walk(struct sequence sequence, const struct visitor *visitor, const struct local *locals);
/* Appends the words of lines, or the texts or messages of the other simple kinds. */
bool sequence_words(struct sequence lines, struct scope *scope, const struct local *locals,
                    struct words *words, struct error *error);
bool sequence_texts(struct sequence texts, struct scope *scope, struct words *words, struct error *error);

#endif
