/* What trainrun says on stderr without failing. */
#ifndef TRAINRUN_BASE_NOTICE_H
#define TRAINRUN_BASE_NOTICE_H

#include "trainrun/base/text.h"

/* One line on stderr, after "trainrun: ". */
void notice(const char *format, ...) PRINTF_LIKE(1, 2);

/* --quiet keeps the warnings. */
enum notice_kind { NOTICE_NOTE, NOTICE_WARNING };

/* Notices that wait to be printed. Start from {0}. */
struct notices {
    struct notice_line {
        enum notice_kind kind;
        const char *text;
    } * items;
    size_t count;
};

void notice_add(struct notices *notices, enum notice_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
void notice_print_all(struct notices notices, bool quiet, struct words secrets);

#endif
