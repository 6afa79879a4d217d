/* YAML and JSON, read into one tree with positions. A scalar keeps its text; its user decides the type. */
#ifndef TRAINRUN_DOC_H
#define TRAINRUN_DOC_H

#include "trainrun/error.h"
#include "trainrun/table.h"
#include "trainrun/value.h"

enum { DOC_MAX_DEPTH = 64, DOC_MAX_NODES = 200000, DOC_MAX_TEXT = 16 * 1024 * 1024 };

enum node_kind { NODE_SCALAR, NODE_LIST, NODE_MAP };
enum node_style { STYLE_PLAIN, STYLE_QUOTED, STYLE_LITERAL /* a `|` block */ };

struct node {
    enum node_kind kind;
    enum node_style style;
    struct position where;
    const char *text;

    const struct node **items;
    size_t count;

    struct table members; /* to `const struct member *` */

    /* With aliases written out. */
    size_t total_nodes, total_text;
    int depth;
};

struct member {
    struct position where; /* of the key */
    const struct node *value;
};

const struct node *doc_read_yaml(const struct source *source, struct error *error);
const struct node *doc_read_json(const struct source *source, struct error *error);
/* YAML that reads back as the same tree. */
const char *doc_write_yaml(const struct node *root);

/* A compact form that is quick to read back. The tree borrows from the bytes, and `*bytes` moves past it. */
void doc_pack(const struct node *node, struct buffer *out);
const struct node *doc_unpack(const char **bytes, const struct source *source);

struct node *node_new(enum node_kind kind, struct position where);
struct node *node_scalar(const char *text, enum node_style style, struct position where);
void node_append(struct node *list, const struct node *item);
/* Adds or replaces. */
void node_put(struct node *map, const char *key, struct position where, const struct node *value);
/* Adds; a key that is there already is an error. */
bool node_put_new(struct node *map, const struct node *key, const struct node *value, struct error *error);
bool node_within_limits(const struct node *node, struct error *error);

/* NULL where `map` is NULL or lacks the key. */
const struct node *node_get(const struct node *map, const char *key);
const char *node_key_at(const struct node *map, size_t index);
const struct member *node_member_at(const struct node *map, size_t index);
/* An unquoted `null`, `~` or nothing. */
bool node_is_null(const struct node *node);

/* `what` names the node in the message, as in "'env'". */
bool node_expect(const struct node *node, enum node_kind kind, const char *what, struct error *error);
/* A mapping with no key outside the NULL-terminated list. */
bool node_expect_keys(const struct node *node, const char *const *keys, const char *what,
                      struct error *error);
/* The scalars of a list, or one scalar. */
bool node_words(const struct node *node, const char *what, struct words *words, struct error *error);

#endif
