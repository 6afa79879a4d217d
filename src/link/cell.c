/* KEY SENDER SEQUENCE KIND LENGTH PAYLOAD... CHECKSUM and a line end, with numbers in hexadecimal. */
#include "trainrun/link/cell.h"

#include <endian.h>
#include <string.h>

struct span {
    size_t start, length;
};

static const struct span SENDER = {16, 6}, SEQUENCE = {22, 8}, KIND = {30, 1}, LENGTH = {31, 3},
                         PAYLOAD = {34, 982}, CHECKSUM = {1016, 7};
static const char DIGITS[] = "0123456789abcdef";

/* A payload holds no line end and no NUL. The first is common, so it has a byte of its own. */
enum { LINE_END = 0x1e, ESCAPE = 0x1f, ESCAPE_SHIFT = 0x40 };

static void put_number(char *line, struct span span, uint32_t number)
{
    for (size_t i = span.length; i-- > 0; number >>= 4)
        line[span.start + i] = DIGITS[number & 0xf];
}

static bool get_number(const char *line, struct span span, uint32_t *number)
{
    *number = 0;
    for (size_t i = 0; i < span.length; i++) {
        const char *digit = memchr(DIGITS, line[span.start + i], sizeof DIGITS - 1);
        if (!digit)
            return false;
        *number = *number << 4 | (uint32_t)(digit - DIGITS);
    }
    return true;
}

/* Two cells that were cut at the same place and joined crosswise have the right length. */
static uint32_t checksum(const char *line)
{
    uint64_t sum = 0, word;
    for (size_t i = 0; i < CHECKSUM.start; i += sizeof word) {
        memcpy(&word, line + i, sizeof word);
        sum = (sum ^ sum >> 32 ^ le64toh(word)) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return (uint32_t)(sum >> (64 - 4 * CHECKSUM.length));
}

static void replace_all(char *bytes, size_t length, char old, char new)
{
    for (char *end = bytes + length; (bytes = memchr(bytes, old, (size_t)(end - bytes))); bytes++)
        *bytes = new;
}

/* The length up to the first byte that must be escaped. */
static size_t plain_length(const char *bytes, size_t length)
{
    static const char escaped[] = {'\0', LINE_END, ESCAPE};
    for (size_t i = 0; i < sizeof escaped; i++) {
        const char *found = memchr(bytes, escaped[i], length);
        if (found)
            length = (size_t)(found - bytes);
    }
    return length;
}

size_t cell_write(const char *key, struct cell cell, char line[CELL_BYTES])
{
    char *payload = line + PAYLOAD.start;
    size_t taken = 0, used = 0;
    for (;;) {
        size_t left = cell.length - taken, room = PAYLOAD.length - used;
        size_t plain = plain_length(cell.bytes + taken, left < room ? left : room);
        memcpy(payload + used, cell.bytes + taken, plain);
        taken += plain;
        used += plain;
        if (taken == cell.length || used + 2 > PAYLOAD.length)
            break;
        payload[used++] = ESCAPE;
        payload[used++] = (char)(cell.bytes[taken++] ^ ESCAPE_SHIFT);
    }
    replace_all(payload, used, '\n', LINE_END);
    memset(payload + used, ' ', PAYLOAD.length - used);
    memcpy(line, key, CELL_KEY_LENGTH);
    put_number(line, SENDER, cell.sender);
    put_number(line, SEQUENCE, cell.sequence);
    put_number(line, KIND, 2 * cell.channel + (taken < cell.length));
    put_number(line, LENGTH, (uint32_t)used);
    put_number(line, CHECKSUM, checksum(line));
    line[CELL_BYTES - 1] = '\n';
    return taken;
}

/* Returns the new length. */
static size_t unescape(char *bytes, size_t length)
{
    const char *first = memchr(bytes, ESCAPE, length);
    size_t kept = first ? (size_t)(first - bytes) : length;
    for (size_t i = kept; i < length; i++) {
        bool is_escape = bytes[i] == ESCAPE && i + 1 < length;
        i += is_escape;
        bytes[kept++] = (char)(is_escape ? bytes[i] ^ ESCAPE_SHIFT : bytes[i]);
    }
    return kept;
}

bool cell_read(const char *key, const char line[CELL_BYTES], struct cell *cell, char payload[CELL_BYTES])
{
    uint32_t kind, length, sum;
    if (memcmp(line, key, CELL_KEY_LENGTH) != 0 || !get_number(line, CHECKSUM, &sum) || sum != checksum(line))
        return false;
    if (!get_number(line, SENDER, &cell->sender) || !get_number(line, SEQUENCE, &cell->sequence) ||
        !get_number(line, KIND, &kind) || !get_number(line, LENGTH, &length))
        return false;
    if (kind >= 2 * CHANNEL_COUNT || length > PAYLOAD.length)
        return false;
    memcpy(payload, line + PAYLOAD.start, length);
    replace_all(payload, length, LINE_END, '\n');
    cell->channel = (enum channel)(kind / 2);
    cell->more = kind % 2;
    cell->bytes = payload;
    cell->length = unescape(payload, length);
    return true;
}

bool cell_begins_in(const char *key, const char *text, size_t length)
{
    const char *found = memmem(text, length, key, CELL_KEY_LENGTH);
    uint32_t sender;
    return found && (size_t)(found - text) + SEQUENCE.start <= length && get_number(found, SENDER, &sender);
}
