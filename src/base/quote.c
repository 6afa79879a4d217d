#include "trainrun/base/quote.h"

#include <ctype.h>
#include <string.h>

#include "trainrun/base/buffer.h"

static const char *single_quoted(const char *word)
{
    return text_format("'%s'", text_replace(word, "'", "'\\''"));
}

const char *quote_word(const char *word)
{
    for (const char *c = word; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("_-+=/.,:@%", *c))
            return single_quoted(word);
    return *word ? word : "''";
}

const char *quote_command(struct words words)
{
    struct words quoted = {0};
    for (size_t i = 0; i < words.count; i++) {
        /* A first word with `=` would be an assignment. */
        bool assigns = i == 0 && strchr(words.items[i], '=');
        words_add(&quoted, assigns ? single_quoted(words.items[i]) : quote_word(words.items[i]));
    }
    return words_join(quoted, " ");
}

const char *quote_one_line(const char *text)
{
    struct buffer line = {0};
    for (; *text; text++) {
        if (*text == '\n')
            buffer_add(&line, "\\n");
        else if (iscntrl((unsigned char)*text))
            buffer_format(&line, "\\x%02x", (unsigned char)*text);
        else
            buffer_add_char(&line, *text);
    }
    return buffer_text(&line);
}
