/* The writing end of a link. It never blocks: what the descriptor does not take waits in a queue. */
#ifndef TRAINRUN_LINK_SENDER_H
#define TRAINRUN_LINK_SENDER_H

#include <poll.h>

#include "trainrun/base/heap.h"
#include "trainrun/link/cell.h"
#include "trainrun/link/message.h"

/* Start from {descriptor, key, id}. */
struct sender {
    int descriptor;
    const char *key;
    uint32_t id, sequence;
    struct heap_bytes messages; /* those since the last flush, which share cells */
    struct heap_bytes queue;
    size_t written; /* of the queue */
    bool closed;    /* nobody reads any more, and all is dropped */
};

void sender_add(struct sender *sender, enum channel channel, const char *bytes, size_t length);
/* Outside any cell, for a reader that is no agent. */
void sender_add_plain(struct sender *sender, const char *bytes, size_t length);
void sender_say(struct sender *sender, struct message message);
/* Writes as much as the descriptor takes. */
void sender_flush(struct sender *sender);
bool sender_is_empty(const struct sender *sender);
/* Wakes a poll when more can be written, or when the reader has gone; pass the result to sender_polled. */
struct pollfd sender_poll(const struct sender *sender);
void sender_polled(struct sender *sender, struct pollfd poll);
/* The last word of a process that has no sender of its own. It must fit one cell. */
void sender_say_once(int descriptor, const char *key, struct message message);
/* Closes the descriptor, and drops what waits. */
void sender_close(struct sender *sender);

#endif
