#include "trainrun/base/notice.h"

#include <string.h>
#include <unistd.h>

#include "trainrun/base/file.h"

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* One write, so that the lines of several ranks do not mix. */
    const char *line = text_format("trainrun: %s\n", text_vformat(format, arguments));
    file_write_all(STDERR_FILENO, line, strlen(line));
    va_end(arguments);
}
