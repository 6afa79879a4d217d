#include "trainrun/base/number.h"

#include <ctype.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "trainrun/base/text.h"

#define DIGITS "0123456789"

/* The text without blanks and underscores, or NULL where an underscore is not between digits. */
static const char *bare_number(const char *text)
{
    char *bare = text_trim(text);
    for (const char *c = strchr(bare, '_'); c; c = strchr(c + 1, '_'))
        if (c == bare || !isdigit((unsigned char)c[-1]) || !isdigit((unsigned char)c[1]))
            return NULL;
    return strchr(bare, '_') ? text_replace(bare, "_", "") : bare;
}

static const char *after_sign(const char *text)
{
    return text + (*text == '+' || *text == '-');
}

static bool all_digits(const char *text)
{
    return *text && !text[strspn(text, DIGITS)];
}

enum number_result number_parse_int(const char *text, int64_t *value)
{
    const char *bare = bare_number(text);
    if (!bare || !all_digits(after_sign(bare)))
        return NUMBER_INVALID;
    *value = 0;
    for (const char *c = after_sign(bare); *c; c++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *bare == '-' ? '0' - *c : *c - '0', value))
            return NUMBER_OVERFLOW;
    return NUMBER_OK;
}

/* Up to 15 digits and their power of ten are exact as doubles, so one division rounds as strtod does. Such
 * numbers are what people write, and libc's general code is slow to start. */
#define EXACT_BELOW 1e15

static bool parse_short_decimal(const char *text, double *value)
{
    double digits = 0, scale = 1;
    const char *point = strchr(text, '.');
    for (const char *c = text; *c; c++) {
        if (c == point)
            continue;
        if (!isdigit((unsigned char)*c))
            return false;
        digits = digits * 10 + (*c - '0');
        scale *= point && c > point ? 10 : 1;
    }
    *value = digits / scale;
    return isdigit((unsigned char)*text) && digits < EXACT_BELOW && scale < EXACT_BELOW;
}

enum number_result number_parse_float(const char *text, double *value)
{
    static const char *const specials[] = {"inf", "infinity", "nan", NULL};
    if (parse_short_decimal(text, value))
        return NUMBER_OK;
    const char *bare = bare_number(text);
    if (!bare || !*bare)
        return NUMBER_INVALID;
    bool special = text_index(text_lower(after_sign(bare)), specials) >= 0;
    if (!special && bare[strspn(bare, DIGITS "+-.eE")])
        return NUMBER_INVALID;
    char *end;
    *value = strtod(bare, &end);
    if (*end)
        return NUMBER_INVALID;
    return isinf(*value) && !special ? NUMBER_OVERFLOW : NUMBER_OK;
}

bool number_parse_count(const char *text, int least, int most, int *value)
{
    int64_t number;
    if (!text || !all_digits(text) || number_parse_int(text, &number) != NUMBER_OK || number < least ||
        number > most)
        return false;
    *value = (int)number;
    return true;
}

bool number_parse_range(const char *text, const char *separator, int least, int most, int *first, int *last)
{
    struct words ends = text_split(text, separator);
    return ends.count <= 2 && number_parse_count(ends.items[0], least, most, first) &&
           number_parse_count(ends.items[ends.count - 1], *first, most, last);
}

const char *number_format_int(int64_t value)
{
    char digits[20], *end = digits + sizeof digits, *start = end;
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        *--start = (char)('0' + size % 10);
    } while (size /= 10);
    if (value < 0)
        *--start = '-';
    return text_slice(start, (size_t)(end - start));
}

/* Finds the fewest digits that read back as `value`, which is digits x 10^exponent. */
static void shortest_digits(double value, uint64_t *digits, int *exponent)
{
    double scale = 1;
    for (*exponent = 0; scale < EXACT_BELOW && value * scale < EXACT_BELOW; --*exponent) {
        *digits = (uint64_t)(int64_t)(value * scale + 0.5);
        if ((double)*digits / scale == value)
            return;
        scale *= 10;
    }
    for (int precision = 0;; precision++) {
        char text[48];
        snprintf(text, sizeof text, "%.*e", precision, value);
        const char *c = text;
        for (*digits = 0; *c != 'e'; c++)
            if (*c != '.')
                *digits = *digits * 10 + (uint64_t)(*c - '0');
        *exponent = (int)strtol(c + 1, NULL, 10) - precision;
        if (strtod(text, NULL) == value)
            return;
        /* Above a power of two the gap is twice as wide, so the next number up may read back too. */
        snprintf(text, sizeof text, "%" PRIu64 "e%d", ++*digits, *exponent);
        if (strtod(text, NULL) == value)
            return;
    }
}

const char *number_format_float(double value)
{
    static const char zeros[] = "0000000000000000";
    if (isnan(value))
        return "nan";
    const char *sign = signbit(value) ? "-" : "";
    if (isinf(value) || value == 0)
        return text_format("%s%s", sign, value == 0 ? "0.0" : "inf");

    uint64_t number;
    int exponent;
    shortest_digits(fabs(value), &number, &exponent);
    for (; number % 10 == 0; number /= 10)
        exponent++;
    const char *digits = number_format_int((int64_t)number);
    int point = (int)strlen(digits) + exponent;
    if (point > 16 || point < -3)
        return text_format("%s%c%s%se%+03d", sign, digits[0], digits[1] ? "." : "", digits + 1, point - 1);
    if (point <= 0)
        return text_format("%s0.%s%s", sign, text_slice(zeros, (size_t)-point), digits);
    if (exponent >= 0)
        return text_format("%s%s%s.0", sign, digits, text_slice(zeros, (size_t)exponent));
    return text_format("%s%s.%s", sign, text_slice(digits, (size_t)point), digits + point);
}
