/* A vector of words that is always a valid argv. */
#ifndef TRAINRUN_BASE_WORDS_H
#define TRAINRUN_BASE_WORDS_H

#include <stdbool.h>
#include <stddef.h>

/* A NULL-terminated list of texts. */
#define LIST_OF(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Start from {0}. The words are borrowed, and `items` ends with NULL once one is added. */
struct words {
    const char **items;
    size_t count;
};

void words_add(struct words *words, const char *word);
void words_extend(struct words *words, struct words more);
/* Adds a NULL-terminated list. */
void words_add_list(struct words *words, const char *const *list);
#define WORDS_ADD(words, ...) words_add_list((words), LIST_OF(__VA_ARGS__))
bool words_contain(struct words words, const char *word);
/* In place, by bytes. */
void words_sort(struct words words);
char *words_join(struct words words, const char *separator);

#endif
