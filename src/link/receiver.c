#include "trainrun/link/receiver.h"

#include <stdlib.h>
#include <string.h>

/* What we know of one sender. */
struct origin {
    uint32_t next;
    bool broken;
    struct heap_bytes held[CHANNEL_COUNT]; /* the start of a line */
};

struct delivery {
    const struct recipient *recipient;
    uint32_t sender;
};

static bool take_message(void *context, const struct message *message)
{
    const struct delivery *delivery = context;
    return delivery->recipient->on_message(delivery->recipient->context, delivery->sender, message);
}

static bool deliver(const struct receiver *receiver, const struct cell *cell, const char *bytes,
                    size_t length)
{
    const struct recipient *recipient = &receiver->recipient;
    if (cell->channel != CHANNEL_MESSAGES)
        return !length || recipient->on_bytes(recipient->context, cell->sender, cell->channel, bytes, length);
    for (size_t line; length; bytes += line + 1, length -= line + 1) {
        const char *end = memchr(bytes, '\n', length);
        line = end ? (size_t)(end - bytes) : 0;
        if (!end || !message_decode(bytes, line, take_message, &(struct delivery){recipient, cell->sender}))
            return false;
    }
    return true;
}

static bool assemble(const struct receiver *receiver, struct heap_bytes *held, const struct cell *cell)
{
    const char *last_end = memrchr(cell->bytes, '\n', cell->length);
    size_t ready = last_end ? (size_t)(last_end - cell->bytes) + 1 : 0;
    if (!cell->more || (!ready && held->length + cell->length > RECEIVER_LONGEST_LINE))
        ready = cell->length;
    bool valid = true;
    if (ready && held->length) {
        heap_add(held, cell->bytes, ready);
        valid = deliver(receiver, cell, held->data, held->length);
        /* Thousands of senders may each have had one long line. */
        heap_release(held);
    } else if (ready) {
        valid = deliver(receiver, cell, cell->bytes, ready);
    }
    heap_add(held, cell->bytes + ready, cell->length - ready);
    return valid;
}

static struct origin *origin_of(struct receiver *receiver, const struct cell *cell)
{
    if (!receiver->origins)
        receiver->origins = heap_checked(calloc(receiver->senders, sizeof(struct origin *)));
    struct origin **origin = &receiver->origins[cell->sender];
    if (!*origin) {
        *origin = heap_checked(calloc(1, sizeof **origin));
        (*origin)->next = receiver->joins_late ? cell->sequence : 0;
    }
    return *origin;
}

/* Returns what is wrong with the cell, or NULL. */
static const char *take_cell(struct receiver *receiver, const struct cell *cell)
{
    static const char senseless[] = "a message made no sense";
    if (cell->sender == CELL_FROM_NOBODY)
        return deliver(receiver, cell, cell->bytes, cell->length) ? NULL : senseless;
    if (cell->sender >= receiver->senders)
        return "a message came from no rank of the job";
    struct origin *origin = origin_of(receiver, cell);
    if (origin->broken)
        return NULL;
    origin->broken = cell->sequence != origin->next++;
    if (origin->broken)
        return "a message was lost or repeated";
    origin->broken = !assemble(receiver, &origin->held[cell->channel], cell);
    return origin->broken ? senseless : NULL;
}

/* An engine may put a label before each line. */
static void take_line(struct receiver *receiver, const char *line, size_t length)
{
    const struct recipient *recipient = &receiver->recipient;
    const char *problem = NULL;
    char payload[CELL_BYTES];
    struct cell cell;
    if (length >= CELL_BYTES && cell_read(receiver->key, line + length - CELL_BYTES, &cell, payload))
        problem = take_cell(receiver, &cell);
    else if (cell_begins_in(receiver->key, line, length))
        problem = "a message was torn";
    else
        recipient->on_other_line(recipient->context, line, length);
    if (problem)
        recipient->on_break(recipient->context, problem);
}

/* Of an endless line, the end is kept: it may be the start of a cell. */
static void shorten(const struct receiver *receiver, struct heap_bytes *unfinished)
{
    size_t passed = unfinished->length - CELL_BYTES;
    receiver->recipient.on_other_line(receiver->recipient.context, unfinished->data, passed);
    memmove(unfinished->data, unfinished->data + passed, CELL_BYTES);
    unfinished->length = CELL_BYTES;
}

void receiver_feed(struct receiver *receiver, struct heap_bytes *unfinished, const char *bytes, size_t length)
{
    for (const char *end; length && (end = memchr(bytes, '\n', length));) {
        size_t line = (size_t)(end - bytes) + 1;
        if (unfinished->length) {
            heap_add(unfinished, bytes, line);
            take_line(receiver, unfinished->data, unfinished->length);
            unfinished->length = 0;
        } else {
            take_line(receiver, bytes, line);
        }
        bytes += line;
        length -= line;
    }
    heap_add(unfinished, bytes, length);
    if (unfinished->length > RECEIVER_LONGEST_LINE)
        shorten(receiver, unfinished);
}

/* An engine that is killed may stop in the middle of a cell, whose sender is missed anyway. */
void receiver_finish(struct receiver *receiver, struct heap_bytes *unfinished)
{
    if (unfinished->length && !cell_begins_in(receiver->key, unfinished->data, unfinished->length))
        receiver_feed(receiver, unfinished, "\n", 1);
    heap_release(unfinished);
}

void receiver_reset(struct receiver *receiver)
{
    for (uint32_t sender = 0; receiver->origins && sender < receiver->senders; sender++) {
        struct origin *origin = receiver->origins[sender];
        for (enum channel channel = 0; origin && channel < CHANNEL_COUNT; channel++) {
            struct heap_bytes *held = &origin->held[channel];
            if (channel != CHANNEL_MESSAGES)
                deliver(receiver, &(struct cell){sender, .channel = channel}, held->data, held->length);
            heap_release(held);
        }
        free(origin);
    }
    free(receiver->origins);
    receiver->origins = NULL;
}
