/* A tree as bytes, for the built-in recipes: reading their YAML would take longer than the rest of a launch.
 * The form is private to one build. */
#include "trainrun/doc.h"

#include <string.h>

static void pack_number(struct buffer *out, size_t number)
{
    for (; number >= 0x80; number >>= 7)
        buffer_add_char(out, (char)(number | 0x80));
    buffer_add_char(out, (char)number);
}

static void pack_place(struct buffer *out, struct position where, const char *text)
{
    pack_number(out, (size_t)where.line);
    pack_number(out, (size_t)where.column);
    buffer_add_bytes(out, text, strlen(text) + 1);
}

void doc_pack(const struct node *node, struct buffer *out)
{
    pack_number(out, node->kind);
    pack_place(out, node->where, node->text ? node->text : "");
    pack_number(out, node->kind == NODE_SCALAR ? node->style : node->count + node->members.count);
    for (size_t i = 0; i < node->count; i++)
        doc_pack(node->items[i], out);
    for (size_t i = 0; i < node->members.count; i++) {
        pack_place(out, node_member_at(node, i)->where, node_key_at(node, i));
        doc_pack(node_member_at(node, i)->value, out);
    }
}

static int unpack_number(const char **bytes)
{
    for (int number = 0, shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*(*bytes)++;
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

static const char *unpack_place(const char **bytes, struct position *where)
{
    where->line = unpack_number(bytes);
    where->column = unpack_number(bytes);
    const char *text = *bytes;
    *bytes += strlen(text) + 1;
    return text;
}

const struct node *doc_unpack(const char **bytes, const struct source *source)
{
    struct position where = {.source = source};
    enum node_kind kind = (enum node_kind)unpack_number(bytes);
    const char *text = unpack_place(bytes, &where);
    int count = unpack_number(bytes);
    if (kind == NODE_SCALAR)
        return node_scalar(text, (enum node_style)count, where);
    struct node *node = node_new(kind, where);
    while (count--) {
        const char *key = kind == NODE_MAP ? unpack_place(bytes, &where) : NULL;
        const struct node *child = doc_unpack(bytes, source);
        if (key)
            node_put(node, key, where, child);
        else
            node_append(node, child);
    }
    return node;
}
