/* One table of options drives parsing, checking and help, for trainrun and for recipes alike. */
#ifndef TRAINRUN_ARGS_OPTIONS_H
#define TRAINRUN_ARGS_OPTIONS_H

#include "trainrun/base/buffer.h"
#include "trainrun/base/error.h"
#include "trainrun/base/value.h"

enum option_type { OPTION_TEXT, OPTION_PATH, OPTION_INT, OPTION_FLOAT, OPTION_BOOL, OPTION_SWITCH };

/* For the initialiser of an option. */
#define BETWEEN(least, most) .has_min = true, .min = (least), .has_max = true, .max = (most)

struct option {
    const char *name;
    const char *const *flags; /* may be NULL or empty */
    enum option_type type;
    const char *metavar;
    const char *help;  /* NULL hides one of trainrun's own */
    const char *group; /* starts a section of the help */
    const char *const *choices;
    const char *keyword; /* a word allowed instead of a number, such as "auto" */
    const char *bare;    /* the value when none follows the flag */
    const char *shown_default;
    bool has_min, has_max;
    double min, max;
    bool keep_text; /* a number prints as it was written */
    bool positional, required;
    bool takes_flags; /* the value may itself look like an option */
    bool abbreviable; /* even for options_parse_leading */
};

struct options {
    const struct option **items;
    size_t count;
};

struct occurrence {
    const struct option *option;
    const char *flag; /* in full; NULL for a positional */
    struct value value;
    size_t first_word, word_count;
    bool was_bare;
};

struct parsed {
    struct occurrence *items;
    size_t count;
    struct words rest;
    const char *unknown; /* the flag that options_parse_leading failed on for not knowing it, or NULL */
    bool after_dashes;   /* options_parse_leading stopped at `--` */
};

/* The rules of Python 3.11's parse_known_args. Words that no option takes go to `rest`. */
bool options_parse_argparse(struct options options, struct words words, bool abbreviations,
                            struct parsed *parsed, struct error *error);
/* Exact names, or abbreviations where an option allows them, up to the first plain word or `--`; `rest` is
 * what follows. */
bool options_parse_leading(struct options options, struct words words, struct parsed *parsed,
                           struct error *error);
/* The last occurrence of the option with this name, or NULL. */
const struct occurrence *options_last(const struct parsed *parsed, const char *name);

/* Checks and converts a value. `label` names it in messages. */
bool option_convert(const struct option *option, const char *label, const char *text, struct value *value,
                    struct error *error);
/* The first long flag, else the first flag, else the name. */
const char *option_label(const struct option *option);
/* The option with exactly this flag, or NULL. */
const struct option *options_find(struct options options, const char *flag);
struct words options_flags(struct options options);
/* One entry per option that has a flag or is positional. */
void options_add_help(struct buffer *out, struct options options);

#endif
