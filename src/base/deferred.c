#include "trainrun/deferred.h"

#include <string.h>
#include <sys/auxv.h>

#define MARKER_START '\x1f'

static char markers[DEFERRED_COUNT][24];

const char *deferred_name(enum deferred which)
{
    static const char *const names[DEFERRED_COUNT] = {
        "seed",       "master_port", "log_folder",  "record_folder", "warning_file", "rank",
        "local_rank", "node_rank",   "master_addr", "master_port",   "cpus_per_rank"};
    return names[which];
}

/* The kernel's bytes also guard the stack, so only a mix of them leaves here. */
unsigned long long deferred_entropy(void)
{
    unsigned long long halves[2];
    memcpy(halves, (const void *)getauxval(AT_RANDOM), sizeof halves); /* NOLINT(performance-no-int-to-ptr) */
    return halves[0] * (halves[1] | 1);
}

/* A word may hold any byte, so a marker is made unguessable. */
const char *deferred_marker(enum deferred which)
{

    char *marker = markers[which];
    if (*marker)
        return marker;
    *marker++ = MARKER_START;
    for (int shift = 0; shift < 64; shift += 4)
        *marker++ = (char)('a' + (deferred_entropy() >> shift & 0xf));
    *marker = (char)('A' + which);
    return markers[which];
}

bool deferred_in(const char *text, enum deferred which)
{
    /* A marker that was never handed out is nowhere. */
    return text && markers[which][0] && strstr(text, markers[which]);
}

bool deferred_any(void)
{
    for (enum deferred which = 0; which < DEFERRED_COUNT; which++)
        if (markers[which][0])
            return true;
    return false;
}

bool deferred_per_rank(const char *text)
{
    for (enum deferred which = DEFERRED_FIRST_PER_RANK; which < DEFERRED_COUNT; which++)
        if (deferred_in(text, which))
            return true;
    return false;
}

const char *deferred_fill(const char *text, const char *const values[DEFERRED_COUNT])
{
    /* Last first: a rank's port may itself be the free port. */
    for (enum deferred which = DEFERRED_COUNT; which-- > 0;)
        if (values[which] && deferred_in(text, which))
            text = text_replace(text, deferred_marker(which), values[which]);
    return text;
}

struct words deferred_fill_words(struct words words, const char *const values[DEFERRED_COUNT])
{
    struct words filled = {0};
    for (size_t i = 0; i < words.count; i++)
        words_add(&filled, deferred_fill(words.items[i], values));
    return filled;
}

const char *deferred_show(const char *text)
{
    for (enum deferred which = 0; which < DEFERRED_COUNT; which++)
        if (deferred_in(text, which))
            text = text_replace(text, deferred_marker(which), text_format("<%s>", deferred_name(which)));
    return text;
}
