/* What trainrun says on stderr without failing. */
#ifndef TRAINRUN_BASE_NOTICE_H
#define TRAINRUN_BASE_NOTICE_H

#include "trainrun/base/text.h"

/* One line on stderr, after "trainrun: ". */
void notice(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
