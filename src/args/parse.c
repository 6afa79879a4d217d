/* Two ways through one table: argparse's for a recipe's words, and a strict one for trainrun's own. */
#include "trainrun/args/options.h"

#include <string.h>

#include "trainrun/base/arena.h"

#define DIGITS "0123456789"

enum word_kind { WORD_PLAIN, WORD_OPTION, WORD_UNKNOWN, WORD_DASHES };

struct match {
    enum word_kind kind;
    const char *flag;
    const char *attached; /* the value inside the same word, or NULL */
};

struct parser {
    struct options options;
    struct words words;
    struct parsed *parsed;
    struct error *error;
};

const struct option *options_find(struct options options, const char *flag)
{
    for (size_t i = 0; i < options.count; i++)
        if (text_index(flag, options.items[i]->flags) >= 0)
            return options.items[i];
    return NULL;
}

static bool record(struct parser *parser, struct occurrence occurrence, const char *text)
{
    const char *label = occurrence.flag ? occurrence.flag : occurrence.option->name;
    occurrence.was_bare = !text && occurrence.option->bare && occurrence.option->type != OPTION_SWITCH;
    if (occurrence.option->type == OPTION_SWITCH)
        text = "true";
    else if (occurrence.was_bare)
        text = occurrence.option->bare;
    if (!text)
        return FAIL(parser->error, "%s needs a value%s", label,
                    occurrence.option->type == OPTION_BOOL ? ", true or false" : "");
    if (!option_convert(occurrence.option, label, text, &occurrence.value, parser->error))
        return false;
    APPEND(parser->parsed->items, parser->parsed->count, occurrence);
    return true;
}

static bool match_exactly(const struct parser *parser, const char *word, struct match *match)
{
    const char *equals = strchr(word, '=');
    *match = (struct match){WORD_OPTION, word, NULL};
    if (equals && !options_find(parser->options, word))
        *match = (struct match){WORD_OPTION, text_slice(word, (size_t)(equals - word)), equals + 1};
    return options_find(parser->options, match->flag);
}

static bool looks_negative(const char *word)
{
    const char *c = word + 1 + strspn(word + 1, DIGITS);
    if (*c != '.')
        return !*c;
    return c[1] && !c[1 + strspn(c + 1, DIGITS)];
}

static bool classify(const struct parser *parser, struct words flags, const char *word, bool abbreviations,
                     struct match *match)
{
    if (*word != '-' || !word[1]) {
        match->kind = WORD_PLAIN;
        return true;
    }
    if (match_exactly(parser, word, match))
        return true;
    bool is_long = word[1] == '-';
    struct match typed = is_long ? *match : (struct match){WORD_OPTION, word, NULL};
    struct words candidates = {0};
    for (size_t i = 0; (abbreviations || !is_long) && i < flags.count; i++) {
        const char *flag = flags.items[i];
        bool one_letter = !is_long && flag[1] == word[1] && !flag[2];
        if (one_letter || text_starts_with(flag, typed.flag)) {
            *match = (struct match){WORD_OPTION, flag, one_letter ? word + 2 : typed.attached};
            words_add(&candidates, flag);
        }
    }
    if (candidates.count > 1)
        return FAIL(parser->error, "'%s' is ambiguous: it could be %s", word, words_join(candidates, ", "));
    if (!candidates.count)
        match->kind = looks_negative(word) || strchr(word, ' ') ? WORD_PLAIN : WORD_UNKNOWN;
    return true;
}

/* Takes the option at `*index`, with the switches clustered before it and the value after it. */
static bool take_option(struct parser *parser, const struct match *matches, size_t *index)
{
    struct match match = matches[*index];
    struct occurrence occurrence = {options_find(parser->options, match.flag), match.flag,
                                    .first_word = *index, .word_count = 1};
    while (match.attached && occurrence.option->type == OPTION_SWITCH) {
        const char *next = text_format("-%.1s", match.attached);
        if (occurrence.flag[1] == '-' || !options_find(parser->options, next))
            return FAIL(parser->error, "%s takes no value, but has '%s'", occurrence.flag, match.attached);
        if (!record(parser, occurrence, NULL))
            return false;
        occurrence.option = options_find(parser->options, next);
        occurrence.flag = next;
        match.attached = match.attached[1] ? match.attached + 1 : NULL;
    }
    bool more = ++*index < parser->words.count;
    if (!match.attached && occurrence.option->type != OPTION_SWITCH && more &&
        matches[*index].kind == WORD_PLAIN) {
        occurrence.word_count++;
        return record(parser, occurrence, parser->words.items[(*index)++]);
    }
    if (record(parser, occurrence, match.attached))
        return true;
    if (!match.attached && more && matches[*index].kind == WORD_UNKNOWN)
        return HELP(parser->error, "a value that starts with '-' is written %s=%s", occurrence.flag,
                    parser->words.items[*index]);
    return false;
}

static const struct option *positional_from(struct options options, size_t *next)
{
    while (*next < options.count && !options.items[*next]->positional)
        ++*next;
    return *next < options.count ? options.items[*next] : NULL;
}

bool options_parse_argparse(struct options options, struct words words, bool abbreviations,
                            struct parsed *parsed, struct error *error)
{
    struct parser parser = {options, words, parsed, error};
    *parsed = (struct parsed){0};
    struct words flags = options_flags(options);
    struct match *matches = arena_alloc(words.count, sizeof *matches);
    for (size_t i = 0; i < words.count; i++) {
        if (text_equal(words.items[i], "--")) {
            matches[i].kind = WORD_DASHES;
            break;
        }
        if (!classify(&parser, flags, words.items[i], abbreviations, &matches[i]))
            return false;
    }
    size_t next = 0, after_positional = SIZE_MAX;
    for (size_t i = 0; i < words.count;) {
        const struct option *positional = positional_from(options, &next);
        if (matches[i].kind == WORD_OPTION) {
            if (!take_option(&parser, matches, &i))
                return false;
        } else if (matches[i].kind == WORD_PLAIN && positional) {
            if (!record(&parser, (struct occurrence){positional, .first_word = i, .word_count = 1},
                        words.items[i]))
                return false;
            next++;
            after_positional = ++i;
        } else {
            /* A `--` beside a positional is dropped; any other is passed on. */
            if (matches[i].kind != WORD_DASHES ||
                !(after_positional == i || (positional && i + 1 < words.count)))
                words_add(&parsed->rest, words.items[i]);
            i++;
        }
    }
    return true;
}

/* Leaves the flag as it is where it starts no option's. */
static bool spell_out(const struct parser *parser, struct match *match)
{
    struct words candidates = {0};
    for (size_t i = 0; i < parser->options.count; i++) {
        const struct option *option = parser->options.items[i];
        const char *const *flag = option->flags;
        while (option->abbreviable && *flag && !text_starts_with(*flag, match->flag))
            flag++;
        if (option->abbreviable && *flag)
            words_add(&candidates, *flag);
    }
    if (candidates.count > 1)
        return FAIL(parser->error, "'%s' is ambiguous: it could be %s", match->flag,
                    words_join(candidates, ", "));
    if (candidates.count)
        match->flag = candidates.items[0];
    return true;
}

static bool take_leading(struct parser *parser, size_t *index)
{
    const char *word = parser->words.items[*index];
    struct match match;
    bool is_exact = match_exactly(parser, word, &match), is_long = word[1] == '-';
    if (!is_exact && !is_long && strchr(DIGITS, word[2]))
        match = (struct match){WORD_OPTION, text_slice(word, 2), word + 2};
    if (!is_exact && is_long && !spell_out(parser, &match))
        return false;
    struct occurrence occurrence = {options_find(parser->options, match.flag), match.flag,
                                    .first_word = (*index)++, .word_count = 1};
    const struct option *option = occurrence.option;
    if (!option) {
        parser->parsed->unknown = match.flag;
        FAIL(parser->error, "unknown option '%s'", match.flag);
        return SUGGEST(parser->error, match.flag, options_flags(parser->options).items);
    }
    if (option->type == OPTION_SWITCH && match.attached)
        return FAIL(parser->error, "%s takes no value, but has '%s'", match.flag, match.attached);
    const char *next = parser->words.items[*index];
    /* A forgotten value must not swallow the next option, least of all --dry-run. */
    if (!match.attached && option->type != OPTION_SWITCH && !option->bare && next &&
        (option->takes_flags || !text_starts_with(next, "--"))) {
        match.attached = next;
        occurrence.word_count++;
        ++*index;
    }
    return record(parser, occurrence, match.attached);
}

bool options_parse_leading(struct options options, struct words words, struct parsed *parsed,
                           struct error *error)
{
    struct parser parser = {options, words, parsed, error};
    *parsed = (struct parsed){0};
    size_t i = 0;
    while (i < words.count && words.items[i][0] == '-' && words.items[i][1] && !parsed->after_dashes) {
        if (text_equal(words.items[i], "--")) {
            parsed->after_dashes = true;
            i++;
        } else if (!take_leading(&parser, &i)) {
            return false;
        }
    }
    for (; i < words.count; i++)
        words_add(&parsed->rest, words.items[i]);
    return true;
}

const struct occurrence *options_last(const struct parsed *parsed, const char *name)
{
    for (size_t i = parsed->count; i--;)
        if (text_equal(parsed->items[i].option->name, name))
            return &parsed->items[i];
    return NULL;
}
