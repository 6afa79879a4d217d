/* JSON output through cJSON, without its rounding of numbers or its passing of invalid UTF-8. */
#ifndef TRAINRUN_DOC_JSON_H
#define TRAINRUN_DOC_JSON_H

#include <cjson/cJSON.h>

#include "trainrun/base/value.h"

/* Null for NULL. A byte that is not UTF-8 becomes \udcXX, which Python's os.fsencode turns back. */
cJSON *json_text(const char *text);
cJSON *json_words(struct words words);
cJSON *json_value(struct value value);
/* cJSON_AddItemToObject, with the key made valid. */
void json_put(cJSON *object, const char *key, cJSON *item);
/* Prints and frees. */
const char *json_finish(cJSON *json);
/* Of the value as JSON. Records hold such numbers, so it must never change. */
unsigned json_checksum(struct value value);

#endif
