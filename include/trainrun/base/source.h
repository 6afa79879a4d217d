/* Text files as editors save them: UTF-8 or UTF-16, with or without a BOM, with any line end. */
#ifndef TRAINRUN_BASE_SOURCE_H
#define TRAINRUN_BASE_SOURCE_H

#include "trainrun/base/error.h"

enum { SOURCE_MAX_BYTES = 4 * 1024 * 1024 };

/* NULL for bytes that are not text. */
const struct source *source_decode(const char *name, const char *bytes, size_t length, struct error *error);
/* `kind` names the file in messages, as in "host file". */
const struct source *source_read(const char *path, const char *kind, struct error *error);

/* `where`, moved past `length` bytes of `text`. */
struct position source_position_after(struct position where, const char *text, size_t length);
/* The position of a byte. It scans from the start, so keep it for errors. */
struct position source_position(const struct source *source, size_t offset);

#endif
