/* Numbers as Python reads and prints them, whatever the locale. */
#ifndef TRAINRUN_BASE_NUMBER_H
#define TRAINRUN_BASE_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

enum number_result { NUMBER_OK, NUMBER_INVALID, NUMBER_OVERFLOW };

/* Python's int() and float(): blanks around, a sign, and single underscores between digits. */
enum number_result number_parse_int(const char *text, int64_t *value);
enum number_result number_parse_float(const char *text, double *value);

/* Decimal digits only, within least..most. `text` may be NULL. */
bool number_parse_count(const char *text, int least, int most, int *value);
/* "N", or a rising range such as "N-M" with this separator, of such counts. */
bool number_parse_range(const char *text, const char *separator, int least, int most, int *first, int *last);

const char *number_format_int(int64_t value);
/* Python's repr(). */
const char *number_format_float(double value);

#endif
