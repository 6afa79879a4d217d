/* Node lists, counts per node, --hosts and host files: whatever is accepted is within the limits, and safe to
 * hand to ssh. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/source.h"
#include "trainrun/cluster/hostlist.h"
#include "trainrun/cluster/hosts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_name(const char *name)
{
    require(*name && *name != '-' && !strpbrk(name, " \t\n,:;[]$`'\"\\|&<>()*?#=@/"));
}

static void check_node_list(const char *text)
{
    struct words names = {0};
    struct error error;
    if (!hostlist_expand(text, &names, &error))
        return;
    require(names.count > 0 && names.count <= MAX_HOSTS);
    for (size_t i = 0; i < names.count; i++)
        check_name(names.items[i]);
}

static void check_counts(const char *text)
{
    int *counts;
    size_t length;
    struct error error;
    if (!hostlist_counts(text, &counts, &length, &error))
        return;
    require(length > 0 && length <= MAX_HOSTS);
    for (size_t i = 0; i < length; i++)
        require(counts[i] > 0 && counts[i] <= MAX_SLOTS);
}

static void check_hosts(struct hosts hosts)
{
    size_t total = 0;
    require(hosts.count > 0 && hosts.count <= MAX_HOSTS);
    for (size_t i = 0; i < hosts.count; i++) {
        check_name(hosts.items[i].name);
        require(hosts.items[i].slots <= MAX_SLOTS && !hosts.items[i].slots == !hosts.items[0].slots);
        total += (size_t)hosts.items[i].slots;
    }
    require(total <= MAX_RANKS);
}

static void check_file(const char *bytes, size_t size)
{
    struct hosts hosts;
    struct error error;
    const struct source *source = source_decode("hosts", bytes, size, &error);
    if (source && hosts_parse_file(source, &hosts, &error))
        check_hosts(hosts);
    else
        require(error.where.source && error.where.line > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = text_slice((const char *)data, size);
    struct hosts hosts;
    struct error error;
    check_node_list(text);
    check_counts(text);
    if (hosts_parse_list(text, &hosts, &error))
        check_hosts(hosts);
    check_file(text, size);
    arena_reset();
    return 0;
}
