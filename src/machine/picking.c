#include "picking.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/number.h"

bool picking_is_uuid(const char *entry)
{
    if (!text_starts_with(entry, "GPU-") && !text_starts_with(entry, "MIG-"))
        return false;
    const char *rest = entry + strlen("GPU-");
    for (const char *c = rest; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '-' && *c != '/')
            return false;
    return *rest;
}

struct picking picking_start(const char *subject, const struct devices *from)
{
    return (struct picking){.subject = subject, .from = from, .trusting = !from->count && !from->mask};
}

/* What is the same for all the ways to name one device. */
static const char *identity(const struct device *device, const char *id)
{
    int number;
    if (device)
        return device->id;
    return number_parse_count(id, 0, MAX_DEVICES, &number) ? number_format_int(number) : text_lower(id);
}

bool picking_add(struct picking *picking, const struct device *device, const char *id, struct error *error)
{
    const char *key = identity(device, id);
    if (table_get(&picking->taken, key)) {
        FAIL(error, "%s names device %s twice", picking->subject, id);
        return HELP(error, "list each device once");
    }
    if (picking->picked.count == MAX_DEVICES)
        return FAIL(error, "%s names more devices than the limit of %d", picking->subject, MAX_DEVICES);
    table_set(&picking->taken, key, id);
    struct device named = device ? *device : (struct device){.numa_node = -1};
    named.id = id;
    if (!named.uuid && picking_is_uuid(id))
        named.uuid = id;
    APPEND(picking->picked.items, picking->picked.count, named);
    return true;
}

/* Either may be only the start of the UUID. */
static bool same_start(const char *a, const char *b)
{
    return strncasecmp(a, b, strlen(a) < strlen(b) ? strlen(a) : strlen(b)) == 0;
}

bool picking_find_uuid(const struct picking *picking, const char *entry, const struct device **device,
                       struct error *error)
{
    size_t matches = 0;
    *device = NULL;
    for (size_t i = 0; i < picking->from->count; i++) {
        const struct device *candidate = &picking->from->items[i];
        if (!candidate->uuid || !same_start(candidate->uuid, entry))
            continue;
        *device = candidate;
        if (strcasecmp(candidate->uuid, entry) == 0)
            return true;
        matches++;
    }
    if (matches < 2)
        return true;
    FAIL(error, "'%s' in %s fits %zu devices", entry, picking->subject, matches);
    return HELP(error, "write more of the UUID");
}

/* The driver's files show neither MIG instances nor, at times, a GPU's UUID. */
bool picking_cannot_judge(const struct picking *picking, const char *entry)
{
    if (picking->trusting)
        return true;
    if (!text_equal(picking->from->vendor, "NVIDIA"))
        return false;
    for (size_t i = 0; i < picking->from->count; i++)
        if (!picking->from->items[i].uuid)
            return true;
    return text_starts_with(entry, "MIG-");
}

const char *picking_ids(const struct devices *devices)
{
    struct words ids = {0};
    for (size_t i = 0; i < devices->count; i++)
        words_add(&ids, devices->items[i].id);
    return words_join(ids, ",");
}
