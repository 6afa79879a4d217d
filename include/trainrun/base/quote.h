/* Text made safe for sh. */
#ifndef TRAINRUN_BASE_QUOTE_H
#define TRAINRUN_BASE_QUOTE_H

#include "trainrun/base/text.h"

/* One word that sh reads back byte for byte. */
const char *quote_word(const char *word);
const char *quote_command(struct words words);
/* Text that stays on one line, for a comment: control bytes become escapes. */
const char *quote_one_line(const char *text);

#endif
