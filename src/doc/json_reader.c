/* cJSON builds the tree. It keeps no positions or spellings and lets bad JSON through, so a scan of the
 * tokens comes first and supplies them; both see the values in the same order. */
#include "trainrun/doc/doc.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/source.h"

#define DIGITS "0123456789"

struct token {
    struct position where;
    const char *spelling; /* of a number, true, false or null */
};

struct scan {
    struct token *tokens;
    size_t count, next;
    struct position where;
    int depth;
    char previous;
    struct error *error;
};

static size_t number_length(const char *text)
{
    const char *c = text + (*text == '-');
    size_t whole = strspn(c, DIGITS);
    if (!whole || (whole > 1 && *c == '0'))
        return 0;
    c += whole;
    if (*c == '.' && isdigit((unsigned char)c[1]))
        c += 1 + strspn(c + 1, DIGITS);
    if (*c == 'e' || *c == 'E') {
        c += 1 + (c[1] == '+' || c[1] == '-');
        if (!isdigit((unsigned char)*c))
            return 0;
        c += strspn(c, DIGITS);
    }
    return (size_t)(c - text);
}

static bool valid_escape(const char *escape)
{
    if (escape[1] != 'u')
        return escape[1] && strchr("\"\\/bfnrt", escape[1]);
    for (int i = 2; i < 6; i++)
        if (!isxdigit((unsigned char)escape[i]))
            return false;
    return !text_starts_with(escape, "\\u0000");
}

static bool scan_string(const struct scan *scan, const char *text, size_t *length)
{
    size_t i = 1;
    for (; text[i] != '"'; i += text[i] == '\\' ? 2 : 1) {
        if (!text[i] || text[i] == '\n')
            return FAIL_AT(scan->error, scan->where, "this string is not closed on its line");
        if ((unsigned char)text[i] < ' ')
            return FAIL_AT(scan->error, source_position_after(scan->where, text, i),
                           "a control character in a string must be escaped");
        if (text[i] == '\\' && !valid_escape(text + i))
            return FAIL_AT(scan->error, source_position_after(scan->where, text, i),
                           "invalid escape, or a NUL character");
    }
    *length = i + 1;
    return true;
}

static bool scan_literal(const struct scan *scan, const char *text, size_t *length)
{
    static const char *const keywords[] = {"true", "false", "null", NULL};
    *length = strcspn(text, " \t\n,:[]{}\"");
    const char *word = text_slice(text, *length);
    if (text_index(word, keywords) >= 0 || number_length(word) == *length)
        return true;
    if (*word == '/' || *word == '#')
        return FAIL_AT(scan->error, scan->where, "JSON has no comments") ||
               HELP(scan->error, "remove it; a recipe that needs comments can be written in YAML");
    FAIL_AT(scan->error, scan->where, "'%s' is not a JSON value", word);
    return HELP(scan->error, "text and keys need double quotes");
}

static bool scan_token(struct scan *scan, const char *text, size_t *length)
{
    struct token token = {scan->where, NULL};
    char previous = scan->previous;
    scan->previous = *text;
    if (*text == ',' || *text == ':')
        return true;
    if (*text == ']' || *text == '}') {
        scan->depth--;
        return previous != ',' ||
               FAIL_AT(scan->error, scan->where, "JSON allows no comma before '%c'", *text);
    }
    if (*text == '[' || *text == '{') {
        if (++scan->depth > DOC_MAX_DEPTH)
            return FAIL_AT(scan->error, scan->where, "nested deeper than the limit of %d levels",
                           DOC_MAX_DEPTH);
    } else if (*text == '"') {
        if (!scan_string(scan, text, length))
            return false;
    } else {
        if (!scan_literal(scan, text, length))
            return false;
        token.spelling = text_slice(text, *length);
    }
    if (scan->count > 2 * (size_t)DOC_MAX_NODES)
        return FAIL_AT(scan->error, scan->where, "past the limit of %d values", DOC_MAX_NODES);
    APPEND(scan->tokens, scan->count, token);
    return true;
}

static const struct doc_node *convert(struct scan *scan, const cJSON *json)
{
    struct token token = scan->tokens[scan->next++];
    if (token.spelling)
        return doc_scalar(token.spelling, STYLE_PLAIN, token.where);
    if (cJSON_IsString(json))
        return doc_scalar(text_copy(json->valuestring), STYLE_QUOTED, token.where);
    struct doc_node *node = doc_new(cJSON_IsArray(json) ? DOC_LIST : DOC_MAP, token.where);
    for (const cJSON *child = json->child; child; child = child->next) {
        const struct doc_node *key =
            node->kind == DOC_MAP
                ? doc_scalar(text_copy(child->string), STYLE_QUOTED, scan->tokens[scan->next++].where)
                : NULL;
        const struct doc_node *value = convert(scan, child);
        if (!value || (key && !doc_put_new(node, key, value, scan->error)))
            return NULL;
        if (!key)
            doc_append(node, value);
    }
    return doc_within_limits(node, scan->error) ? node : NULL;
}

const struct doc_node *doc_read_json(const struct source *source, struct error *error)
{
    struct scan scan = {.where = {source, 1, 1}, .error = error};
    for (const char *text = source->text; *text;) {
        size_t length = 1;
        if (!strchr(" \t\n", *text) && !scan_token(&scan, text, &length))
            return NULL;
        scan.where = source_position_after(scan.where, text, length);
        text += length;
    }
    if (!scan.count) {
        FAIL_AT(error, source_position(source, 0), "the file is empty");
        return NULL;
    }
    const char *end = source->text;
    cJSON *json = cJSON_ParseWithOpts(source->text, &end, true);
    if (!json) {
        FAIL_AT(error, source_position(source, (size_t)(end - source->text)), "invalid JSON");
        HELP(error, "look here for a missing comma, colon or bracket, a decimal comma, or a second document");
        return NULL;
    }
    const struct doc_node *root = convert(&scan, json);
    cJSON_Delete(json);
    return root;
}
