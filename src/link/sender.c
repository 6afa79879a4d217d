#include "trainrun/link/sender.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void queue_cells(struct sender *sender, enum channel channel, const char *bytes, size_t length)
{
    for (size_t taken; length && !sender->closed; bytes += taken, length -= taken) {
        struct cell cell = {sender->id, sender->sequence++, channel, .bytes = bytes, .length = length};
        taken = cell_write(sender->key, cell, heap_extend(&sender->queue, CELL_BYTES));
    }
}

static void queue_messages(struct sender *sender)
{
    queue_cells(sender, CHANNEL_MESSAGES, sender->messages.data, sender->messages.length);
    sender->messages.length = 0;
}

void sender_add(struct sender *sender, enum channel channel, const char *bytes, size_t length)
{
    queue_messages(sender);
    queue_cells(sender, channel, bytes, length);
}

void sender_add_plain(struct sender *sender, const char *bytes, size_t length)
{
    if (!sender->closed)
        heap_add(&sender->queue, bytes, length);
}

void sender_say(struct sender *sender, struct message message)
{
    char *line = heap_checked(message_encode(&message));
    heap_add(&sender->messages, line, strlen(line));
    heap_add(&sender->messages, "\n", 1);
    free(line);
}

/* A pipe takes whole pages of a write that it cannot take at once, so it only ever holds whole cells. */
void sender_flush(struct sender *sender)
{
    queue_messages(sender);
    if (!sender->queue.length)
        return;
    ssize_t written = write(sender->descriptor, sender->queue.data + sender->written,
                            sender->queue.length - sender->written);
    if (written >= 0)
        sender->written += (size_t)written;
    else if (errno != EAGAIN && errno != EINTR)
        sender_close(sender);
    if (sender->written == sender->queue.length)
        sender->written = sender->queue.length = 0;
}

bool sender_is_empty(const struct sender *sender)
{
    return !sender->queue.length && !sender->messages.length;
}

struct pollfd sender_poll(const struct sender *sender)
{
    return (struct pollfd){sender->closed ? -1 : sender->descriptor, sender_is_empty(sender) ? 0 : POLLOUT,
                           0};
}

void sender_polled(struct sender *sender, struct pollfd poll)
{
    if (poll.revents & (POLLERR | POLLHUP))
        sender_close(sender);
    else if (poll.revents)
        sender_flush(sender);
}

void sender_say_once(int descriptor, const char *key, struct message message)
{
    enum { PATIENCE_MILLISECONDS = 10000 };
    struct sender sender = {descriptor, key, .id = CELL_FROM_NOBODY};
    sender_say(&sender, message);
    poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, PATIENCE_MILLISECONDS);
    sender_flush(&sender);
    sender_close(&sender);
}

void sender_close(struct sender *sender)
{
    if (!sender->closed)
        close(sender->descriptor);
    sender->closed = true;
    sender->written = 0;
    heap_release(&sender->queue);
    heap_release(&sender->messages);
}
