/* The link's unit: one line of a fixed size, which carries a piece of one of a sender's streams.
 *
 * An engine merges the output of all tasks, in pieces that it cuts where it likes. Open MPI reads 4,096 bytes
 * at a time and Hydra a whole pipe, and the schedulers keep a line together up to 1,024 bytes. A line of
 * exactly that size is therefore never cut by any of them. */
#ifndef TRAINRUN_LINK_CELL_H
#define TRAINRUN_LINK_CELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CELL_BYTES = 1024, CELL_KEY_LENGTH = 16 };
/* A sender that has no rank, and says all it has to say in one cell. */
enum { CELL_FROM_NOBODY = 0xffffff };

enum channel { CHANNEL_STDOUT, CHANNEL_STDERR, CHANNEL_MESSAGES, CHANNEL_STDIN, CHANNEL_COUNT };

struct cell {
    uint32_t sender;   /* an agent's first rank; 0 for the head */
    uint32_t sequence; /* counts the sender's cells */
    enum channel channel;
    bool more; /* the next cell of this channel follows at once */
    const char *bytes;
    size_t length;
};

/* Fills `line` with as many of the cell's bytes as fit, and returns their number. It sets `more` by itself.
 */
size_t cell_write(const char *key, struct cell cell, char line[CELL_BYTES]);
/* False unless `line` is a whole cell with this key. The cell's bytes are put in `payload`. */
bool cell_read(const char *key, const char line[CELL_BYTES], struct cell *cell, char payload[CELL_BYTES]);
/* Whether the text holds the start of a cell. An engine that quotes our command shows the key too. */
bool cell_begins_in(const char *key, const char *text, size_t length);

#endif
