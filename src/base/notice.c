#include "trainrun/base/notice.h"

#include <string.h>
#include <unistd.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/file.h"
#include "trainrun/base/placeholder.h"
#include "trainrun/base/secret.h"

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* One write, so that the lines of several ranks do not mix. */
    const char *line = text_format("trainrun: %s\n", placeholder_show(text_vformat(format, arguments)));
    file_write_all(STDERR_FILENO, line, strlen(line));
    va_end(arguments);
}

void notice_add(struct notices *notices, enum notice_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    APPEND(notices->items, notices->count, (struct notice_line){kind, text_vformat(format, arguments)});
    va_end(arguments);
}

void notice_print_all(struct notices notices, bool quiet, struct words secrets)
{
    for (size_t i = 0; i < notices.count; i++) {
        const char *text = secret_hide(notices.items[i].text, secrets);
        if (notices.items[i].kind == NOTICE_WARNING)
            notice("warning: %s", text);
        else if (!quiet)
            notice("%s", text);
    }
}
