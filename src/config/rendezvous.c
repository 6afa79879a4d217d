#include "trainrun/config/rendezvous.h"

#include <string.h>

#include "trainrun/base/number.h"

/* HOST, HOST:PORT, [ADDRESS] or [ADDRESS]:PORT. */
static bool read_endpoint(struct config_text given, struct rendezvous *found, struct error *error)
{
    const char *text = text_trim(given.value), *colon = text_ends_with(text, "]") ? NULL : strrchr(text, ':');
    int port = 0;
    if (!*text)
        return true;
    if (colon == text || (colon && !number_parse_count(colon + 1, 0, MAX_PORT, &port)))
        return FAIL(error, "%s: '%s' is not HOST or HOST:PORT", given.origin.name, text);
    found->host = colon ? text_slice(text, (size_t)(colon - text)) : text;
    found->port = port ? number_format_int(port) : NULL;
    return true;
}

bool rendezvous_read(const struct config *config, struct rendezvous *found, struct error *error)
{
    const char *backend = config->rdzv_backend.value;
    *found = (struct rendezvous){0};
    if (config->standalone.value)
        return true;
    found->flag = config_flag_with(config, CONFIG_RENDEZVOUS);
    found->is_dynamic = backend && !text_equal(backend, "static");
    /* Another backend may have another kind of endpoint. */
    return !config->rdzv_endpoint.value || rendezvous_unmatched(config) ||
           read_endpoint(config->rdzv_endpoint, found, error);
}

/* With no rendezvous, there is none to run out of time. */
static bool holds_only_timeouts(const char *conf)
{
    struct words entries = text_split(conf, ",");
    for (size_t i = 0; *conf && i < entries.count; i++)
        if (!text_ends_with(text_trim(text_split(entries.items[i], "=").items[0]), "timeout"))
            return false;
    return true;
}

const char *rendezvous_unmatched(const struct config *config)
{
    struct config_text backend = config->rdzv_backend, conf = config->rdzv_conf;
    if (config->standalone.value)
        return NULL;
    if (backend.value && text_index(backend.value, LIST_OF("static", "c10d")) < 0)
        return text_format("%s %s", backend.origin.name, backend.value);
    return conf.value && !holds_only_timeouts(conf.value) ? conf.origin.name : NULL;
}
