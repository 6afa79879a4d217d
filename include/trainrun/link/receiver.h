/* The reading end of a link. It takes the cells out of an engine's output, and puts each sender's lines
 * together again. It touches no descriptor. */
#ifndef TRAINRUN_LINK_RECEIVER_H
#define TRAINRUN_LINK_RECEIVER_H

#include "trainrun/base/heap.h"
#include "trainrun/link/cell.h"
#include "trainrun/link/message.h"

/* A longer line of a worker's comes in pieces. */
enum { RECEIVER_LONGEST_LINE = 64 * 1024 };

/* The first two return false for what this sender cannot have said, which breaks the link. */
struct recipient {
    void *context;
    bool (*on_message)(void *context, uint32_t sender, const struct message *message);
    /* Whole lines, unless the sender itself stopped short of a line's end. */
    bool (*on_bytes)(void *context, uint32_t sender, enum channel channel, const char *bytes, size_t length);
    /* A line that is no cell, such as the engine's own, with its end. */
    void (*on_other_line)(void *context, const char *line, size_t length);
    /* A cell was torn, lost or repeated, or made no sense. Nothing more is taken from its sender. */
    void (*on_break)(void *context, const char *what);
};

/* Start from {recipient, key, senders}. */
struct receiver {
    struct recipient recipient;
    const char *key;
    size_t senders;  /* their ids are below this */
    bool joins_late; /* the first cells may have been sent before we were there */
    struct origin **origins;
};

/* `unfinished` keeps the start of a line between calls; each descriptor needs its own. */
void receiver_feed(struct receiver *receiver, struct heap_bytes *unfinished, const char *bytes,
                   size_t length);
/* The descriptor has ended. */
void receiver_finish(struct receiver *receiver, struct heap_bytes *unfinished);
/* Hands on the lines that a sender left unfinished, and forgets all senders. */
void receiver_reset(struct receiver *receiver);

#endif
