/* The short ways to write an option, restated in the long one so that recipes can be merged. */
#include "loading.h"

#include <string.h>

static const char *const option_keys[] = {
    "flags",     "type",       "default", "help", "required", "choices", "min",     "max",
    "keep_text", "positional", "bare",    "env",  "from",     "in_args", "scaling", "reference_batch",
    NULL};

/* A key such as "-b, --batch_size" gives both the flags and the name. */
static const char *name_from_flags(const char *key, struct position where, struct node *entry)
{
    struct words pieces = text_split(key, ",");
    struct node *flags = node_new(NODE_LIST, where);
    const char *named = NULL;
    for (size_t i = 0; i < pieces.count; i++) {
        const char *flag = text_trim(pieces.items[i]);
        node_append(flags, node_scalar(flag, STYLE_QUOTED, where));
        if (!named || (!text_starts_with(named, "--") && text_starts_with(flag, "--")))
            named = flag;
    }
    node_put(entry, "flags", where, flags);
    return named ? text_replace(named + strspn(named, "-"), "-", "_") : key;
}

const struct node *expand_options(const struct node *options, struct error *error)
{
    struct node *expanded = node_new(NODE_MAP, options->where);
    for (size_t i = 0; i < options->members.count; i++) {
        const char *name = node_key_at(options, i);
        const struct member *member = node_member_at(options, i);
        const struct node *value = member->value;
        struct node *entry = node_new(NODE_MAP, member->where);
        if (*name == '-')
            name = name_from_flags(name, member->where, entry);
        if (value->kind != NODE_SCALAR &&
            !node_expect_keys(value, option_keys, text_format("the option '%s'", name), error))
            return NULL;
        if (value->kind == NODE_SCALAR && !node_is_null(value))
            node_put(entry, "default", value->where, value);
        for (size_t j = 0; j < value->members.count; j++)
            if (!node_put_new(
                    entry, node_scalar(node_key_at(value, j), STYLE_PLAIN, node_member_at(value, j)->where),
                    node_member_at(value, j)->value, error))
                return NULL;
        if (!node_put_new(expanded, node_scalar(name, STYLE_PLAIN, member->where), entry, error))
            return NULL;
    }
    return expanded;
}
