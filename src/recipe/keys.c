#include "trainrun/recipe/keys.h"

#include <stddef.h>

const struct key_row key_rows[KEY_COUNT] = {
#define ROW(enumerator, ...) {__VA_ARGS__},
#include "trainrun/recipe/key_rows.h"
#undef ROW
};

const char *const key_names[] = {
#define ROW(enumerator, name, ...) name,
#include "trainrun/recipe/key_rows.h"
#undef ROW
    NULL};
