/* A tree as bytes, for the built-in recipes: reading their YAML would take longer than the rest of a launch.
 * The form is private to one build. */
#include "trainrun/doc/doc.h"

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

void doc_pack(const struct doc_node *node, struct buffer *out)
{
    pack_number(out, node->kind);
    pack_place(out, node->where, node->text ? node->text : "");
    pack_number(out, node->kind == DOC_SCALAR ? node->style : node->count + node->members.count);
    for (size_t i = 0; i < node->count; i++)
        doc_pack(node->items[i], out);
    for (size_t i = 0; i < node->members.count; i++) {
        pack_place(out, doc_member_at(node, i)->where, doc_key_at(node, i));
        doc_pack(doc_member_at(node, i)->value, out);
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

const struct doc_node *doc_unpack(const char **bytes, const struct source *source)
{
    struct position where = {.source = source};
    enum doc_kind kind = (enum doc_kind)unpack_number(bytes);
    const char *text = unpack_place(bytes, &where);
    int count = unpack_number(bytes);
    if (kind == DOC_SCALAR)
        return doc_scalar(text, (enum doc_style)count, where);
    struct doc_node *node = doc_new(kind, where);
    while (count--) {
        const char *key = kind == DOC_MAP ? unpack_place(bytes, &where) : NULL;
        const struct doc_node *child = doc_unpack(bytes, source);
        if (key)
            doc_put(node, key, where, child);
        else
            doc_append(node, child);
    }
    return node;
}
