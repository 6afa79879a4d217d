/* Text with `${}` in it, and command lines. A line is cut into words here, before any value is known,
 * so a value can never add or split a word. */
#include "syntax.h"

#include <ctype.h>
#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/buffer.h"
#include "trainrun/base/source.h"

#define BLANKS " \t\n"

struct reader {
    const char *text;
    struct position where;
    struct error *error;
    struct expr parts;
    struct buffer literal;
};

static void skip(struct reader *reader, size_t length)
{
    reader->where = source_position_after(reader->where, reader->text, length);
    reader->text += length;
}

static void begin(struct reader *reader)
{
    reader->parts = (struct expr){.kind = EXPR_TEMPLATE, .where = reader->where};
}

static void end_literal(struct reader *reader)
{
    expr_add(&reader->parts, NULL,
             expr_constant(value_text(buffer_text(&reader->literal)), reader->parts.where));
    reader->literal = (struct buffer){0};
}

static const struct expr *finish(struct reader *reader)
{
    if (reader->literal.length || !reader->parts.count)
        end_literal(reader);
    return reader->parts.count == 1 ? reader->parts.parts[0]
                                    : memcpy(NEW(struct expr), &reader->parts, sizeof reader->parts);
}

/* Takes one character, one escape or one `${}`. */
static bool read_piece(struct reader *reader)
{
    if (text_starts_with(reader->text, "$${")) {
        buffer_add(&reader->literal, "${");
        skip(reader, 3);
        return true;
    }
    if (!text_starts_with(reader->text, "${")) {
        buffer_add_char(&reader->literal, *reader->text);
        skip(reader, 1);
        return true;
    }
    if (reader->literal.length)
        end_literal(reader);
    skip(reader, 2);
    const struct expr *expr = expr_parse_prefix(&reader->text, &reader->where, reader->error);
    if (!expr)
        return false;
    expr_add(&reader->parts, NULL, expr);
    skip(reader, 1);
    return true;
}

const struct expr *expr_parse_template(const char *text, struct position where, struct error *error)
{
    if (!strchr(text, '$'))
        return expr_constant(value_text(text), where);
    struct reader reader = {.text = text, .where = where, .error = error};
    begin(&reader);
    while (*reader.text)
        if (!read_piece(&reader))
            return NULL;
    return finish(&reader);
}

static bool read_quoted(struct reader *reader)
{
    struct position start = reader->where;
    char quote = *reader->text;
    for (skip(reader, 1); *reader->text != quote;) {
        if (!*reader->text)
            return FAIL_AT(reader->error, start, "this quote is not closed") ||
                   HELP(reader->error, "for the character itself, put it inside the other kind of quotes");
        if (!read_piece(reader))
            return false;
    }
    skip(reader, 1);
    return true;
}

/* What a shell would act on must not reach the worker as a plain word by mistake. */
static bool refuse_shell_word(const struct reader *reader)
{
    static const char *const operators[] = {"|", "||", "&", "&&", ">", ">>", "<", "2>", "2>&1", "#", NULL};
    if (!strchr("|&<>2#", *reader->text))
        return true;
    const char *word = text_slice(reader->text, strcspn(reader->text, BLANKS));
    if (text_index(word, operators) < 0)
        return true;
    FAIL_AT(reader->error, reader->where, "'%s' means nothing here, since no shell runs the command", word);
    if (*word == '#')
        return HELP(reader->error,
                    "a comment cannot stand inside a block of text; quote the word to pass it on");
    return HELP(reader->error,
                "use 'steps' for several commands and --log-dir for output, or quote the word to pass it on");
}

/* A name in another language's way of putting a value in: $name, $(name), %(name)s, {{name}} or {name}. */
static bool refuse_foreign_value(const struct reader *reader, bool starts_word)
{
    const char *text = reader->text;
    size_t opener = text_index(text_slice(text, strnlen(text, 2)), LIST_OF("$(", "%(", "{{")) >= 0
                        ? 2 + strspn(text + 2, " ")
                        : *text == '$' || (*text == '{' && starts_word);
    size_t length = 0;
    while (opener && (isalnum((unsigned char)text[opener + length]) || text[opener + length] == '_'))
        length++;
    const char *name = text_slice(text + opener, length);
    if (starts_word && text_starts_with(text, "~/"))
        name = "HOME";
    else if (!text_is_name(name) || (opener == 1 && *text == '{' && text[1 + length] != '}'))
        return true;
    FAIL_AT(reader->error, reader->where, "'%s' would not be expanded: no shell runs the command",
            text_slice(text, strcspn(text, BLANKS)));
    return HELP(reader->error, "write ${%s%s}, or quote the word to pass it on",
                isupper((unsigned char)*name) ? "env." : "", name);
}

/* Word processors and web pages put these in place of what a command line needs. */
static bool refuse_lookalike(const struct reader *reader)
{
    static const char *const lookalikes[][2] = {
        {"\u00a0", "a no-break space"},    {"\u200b", "a zero-width space"},
        {"\u2013", "a long dash"},         {"\u2014", "a long dash"},
        {"\u2212", "a minus sign"},        {"\u2018", "a typographic quote"},
        {"\u201c", "a typographic quote"},
    };
    for (size_t i = 0; (unsigned char)*reader->text >= 0x80 && i < COUNT_OF(lookalikes); i++)
        if (text_starts_with(reader->text, lookalikes[i][0]))
            return FAIL_AT(reader->error, reader->where, "the command holds %s", lookalikes[i][1]) ||
                   HELP(reader->error, "type the plain character, or quote the word if it is meant");
    return true;
}

static const struct expr *read_word(struct reader *reader)
{
    if (!refuse_shell_word(reader))
        return NULL;
    const char *start = reader->text;
    size_t plain = 0;
    while (reader->text[plain] > ' ' && !(reader->text[plain] & 0x80) &&
           !strchr("$%{~'\"", reader->text[plain]))
        plain++;
    if (!reader->text[plain] || strchr(BLANKS, reader->text[plain])) {
        const struct expr *word = expr_constant(value_text(text_slice(reader->text, plain)), reader->where);
        skip(reader, plain);
        return word;
    }
    begin(reader);
    while (*reader->text && !strchr(BLANKS, *reader->text)) {
        bool quoted = *reader->text == '\'' || *reader->text == '"';
        if (quoted
                ? !read_quoted(reader)
                : (strchr("$%{~", *reader->text) && !refuse_foreign_value(reader, reader->text == start)) ||
                      !refuse_lookalike(reader) || !read_piece(reader))
            return NULL;
    }
    return finish(reader);
}

const struct expr *expr_parse_words(const char *text, struct position where, struct error *error)
{
    struct reader reader = {.text = text, .where = where, .error = error};
    struct expr *line = expr_collection(false, where);
    for (skip(&reader, strspn(text, BLANKS)); *reader.text; skip(&reader, strspn(reader.text, BLANKS))) {
        /* A command pasted from a script may still have its line continuations. */
        if (*reader.text == '\\' && strchr(BLANKS, reader.text[1])) {
            skip(&reader, 1);
            continue;
        }
        if (line->count && reader.text[-1] == '\n' && reader.text[-2] != '\\' &&
            isalpha((unsigned char)*reader.text)) {
            FAIL_AT(error, reader.where,
                    "this line looks like a second command, but would be joined to the first");
            HELP(error, "put what must run first under 'steps', or indent this line to continue the command");
            return NULL;
        }
        const struct expr *word = read_word(&reader);
        if (!word)
            return NULL;
        expr_add(line, NULL, word);
    }
    return line;
}

const char *expr_escape(const char *text)
{
    if (text_is_utf8(text) && !strchr(text, '$'))
        return text;
    struct buffer out = {0};
    buffer_add(&out, "${'");
    for (; *text; text++) {
        if (isprint((unsigned char)*text) && !strchr("'\\", *text))
            buffer_add_char(&out, *text);
        else
            buffer_format(&out, "\\x%02x", (unsigned char)*text);
    }
    buffer_add(&out, "'}");
    return buffer_text(&out);
}
