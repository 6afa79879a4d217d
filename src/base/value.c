#include "trainrun/base/value.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/number.h"

enum { ITEM_WEIGHT = 16 };

struct value value_none(void)
{
    return (struct value){.kind = VALUE_NONE};
}

struct value value_bool(bool truth)
{
    return (struct value){.kind = VALUE_BOOL, .integer = truth};
}

struct value value_int(int64_t integer)
{
    return (struct value){.kind = VALUE_INT, .integer = integer};
}

struct value value_float(double real)
{
    return (struct value){.kind = VALUE_FLOAT, .real = real};
}

struct value value_text(const char *text)
{
    return text ? (struct value){.kind = VALUE_TEXT, .text = text, .weight = strlen(text)} : value_none();
}

struct value value_placeholder(const char *marker)
{
    return (struct value){.kind = VALUE_PLACEHOLDER, .text = marker};
}

struct value value_list(void)
{
    return (struct value){.kind = VALUE_LIST, .depth = 1, .items = NULL, .count = 0};
}

static void count_in(struct value *container, struct value item)
{
    container->weight += item.weight + ITEM_WEIGHT;
    if (item.depth >= container->depth)
        container->depth = item.depth + 1;
}

void value_append(struct value *list, struct value item)
{
    APPEND(list->items, list->count, item);
    count_in(list, item);
}

struct value value_words(struct words words)
{
    struct value list = value_list();
    for (size_t i = 0; i < words.count; i++)
        value_append(&list, value_text(words.items[i]));
    return list;
}

struct value value_map(const struct table *map)
{
    struct value value = {.kind = VALUE_MAP, .depth = 1, .map = map};
    for (size_t i = 0; i < map->count; i++)
        count_in(&value, *(const struct value *)map->entries[i].value);
    return value;
}

const struct value *value_boxed(struct value value)
{
    return memcpy(NEW(struct value), &value, sizeof value);
}

bool value_is_number(struct value value)
{
    return value.kind == VALUE_BOOL || value.kind == VALUE_INT || value.kind == VALUE_FLOAT;
}

double value_real(struct value number)
{
    return number.kind == VALUE_FLOAT ? number.real : (double)number.integer;
}

bool value_truth(struct value value)
{
    if (value_is_number(value))
        return value_real(value) != 0;
    if (value.kind == VALUE_LIST)
        return value.count;
    if (value.kind == VALUE_MAP)
        return value.map->count;
    return value.text && *value.text;
}

bool value_equal(struct value a, struct value b)
{
    if (value_is_number(a) && value_is_number(b))
        return a.kind == VALUE_FLOAT || b.kind == VALUE_FLOAT ? value_real(a) == value_real(b)
                                                              : a.integer == b.integer;
    if (a.kind != b.kind)
        return false;
    if (a.kind == VALUE_MAP)
        return a.map == b.map;
    if (a.kind != VALUE_LIST)
        return text_equal(a.text, b.text);
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (!value_equal(a.items[i], b.items[i]))
            return false;
    return a.count == b.count;
}

const char *value_to_text(struct value value)
{
    if (value.text)
        return value.text;
    if (value.kind == VALUE_BOOL)
        return value.integer ? "True" : "False";
    if (value.kind == VALUE_INT)
        return number_format_int(value.integer);
    return value.kind == VALUE_FLOAT ? number_format_float(value.real) : NULL;
}

const char *value_kind_name(struct value value)
{
    static const char *const names[] = {"None", "a boolean", "a whole number", "a number",
                                        "text", "a list",    "a mapping",      "a value chosen at launch"};
    return names[value.kind];
}
