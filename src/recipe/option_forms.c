/* The short ways to write an option, restated in the long one so that recipes can be merged. */
#include "loading.h"

#include <string.h>

static const char *const option_keys[] = {
    "flags",     "type",       "default", "help", "required", "choices", "min",     "max",
    "keep_text", "positional", "bare",    "env",  "from",     "in_args", "scaling", "reference_batch",
    NULL};

/* A key such as "-b, --batch_size" gives both the flags and the name. */
static const char *name_from_flags(const char *key, struct position where, struct doc_node *entry)
{
    struct words pieces = text_split(key, ",");
    struct doc_node *flags = doc_new(DOC_LIST, where);
    const char *named = NULL;
    for (size_t i = 0; i < pieces.count; i++) {
        const char *flag = text_trim(pieces.items[i]);
        doc_append(flags, doc_scalar(flag, STYLE_QUOTED, where));
        if (!named || (!text_starts_with(named, "--") && text_starts_with(flag, "--")))
            named = flag;
    }
    doc_put(entry, "flags", where, flags);
    return named ? text_replace(named + strspn(named, "-"), "-", "_") : key;
}

const struct doc_node *recipe_expand_options(const struct doc_node *options, struct error *error)
{
    struct doc_node *expanded = doc_new(DOC_MAP, options->where);
    for (size_t i = 0; i < options->members.count; i++) {
        const char *name = doc_key_at(options, i);
        const struct doc_member *member = doc_member_at(options, i);
        const struct doc_node *value = member->value;
        struct doc_node *entry = doc_new(DOC_MAP, member->where);
        if (*name == '-')
            name = name_from_flags(name, member->where, entry);
        if (value->kind != DOC_SCALAR &&
            !doc_expect_keys(value, option_keys, text_format("the option '%s'", name), error))
            return NULL;
        if (value->kind == DOC_SCALAR && !doc_is_null(value))
            doc_put(entry, "default", value->where, value);
        for (size_t j = 0; j < value->members.count; j++)
            if (!doc_put_new(entry,
                             doc_scalar(doc_key_at(value, j), STYLE_PLAIN, doc_member_at(value, j)->where),
                             doc_member_at(value, j)->value, error))
                return NULL;
        if (!doc_put_new(expanded, doc_scalar(name, STYLE_PLAIN, member->where), entry, error))
            return NULL;
    }
    return expanded;
}
