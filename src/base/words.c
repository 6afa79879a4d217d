#include "trainrun/base/words.h"

#include <stdlib.h>
#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/buffer.h"

void words_add(struct words *words, const char *word)
{
    words->items = arena_grow(words->items, words->count + 1, sizeof *words->items);
    words->items[words->count++] = word;
    words->items[words->count] = NULL;
}

void words_extend(struct words *words, struct words more)
{
    for (size_t i = 0; i < more.count; i++)
        words_add(words, more.items[i]);
}

void words_add_list(struct words *words, const char *const *list)
{
    for (; list && *list; list++)
        words_add(words, *list);
}

bool words_contain(struct words words, const char *word)
{
    return text_index(word, words.items) >= 0;
}

char *words_join(struct words words, const char *separator)
{
    struct buffer joined = {0};
    buffer_add(&joined, "");
    for (size_t i = 0; i < words.count; i++) {
        buffer_add(&joined, i ? separator : "");
        buffer_add(&joined, words.items[i]);
    }
    return joined.data;
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void words_sort(struct words words)
{
    if (words.count)
        qsort(words.items, words.count, sizeof *words.items, compare_words);
}
