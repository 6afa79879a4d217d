/* A command line, one word a line, through both option parsers, our own options and the words of a node's
 * work. */
#include <stdint.h>
#include <stdlib.h>

#include "trainrun/args/options.h"
#include "trainrun/base/arena.h"
#include "trainrun/config/config.h"
#include "trainrun/config/rendezvous.h"
#include "trainrun/config/spellings.h"
#include "trainrun/config/visibility.h"
#include "trainrun/node/work.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct option table[] = {
    {"count", LIST_OF("-n", "--count"), OPTION_INT, .keyword = "auto", .has_min = true, .min = 1},
    {"batch", LIST_OF("-bs", "--batch_size"), OPTION_INT, .choices = LIST_OF("1", "8")},
    {"rate", LIST_OF("-l", "--lr"), OPTION_FLOAT, .keep_text = true},
    {"graph", LIST_OF("-g", "--graph"), OPTION_SWITCH, .help = NULL},
    {"fake", LIST_OF("-f"), OPTION_SWITCH, .help = NULL},
    {"cloud", LIST_OF("--cloud"), OPTION_BOOL, .bare = "true"},
    {"extra", LIST_OF("--extra"), OPTION_TEXT, .takes_flags = true},
    {"model", NULL, OPTION_TEXT, .positional = true},
};

static void check_work(struct words words)
{
    struct node_work work, decoded;
    struct words encoded = {0};
    struct error error;
    work_decode(words, &decoded, &error);
    work_init(&work);
    work.worker = words;
    work_encode(&work, true, &encoded);
    if (!work_decode(encoded, &decoded, &error) || decoded.worker.count != words.count ||
        words_contain(encoded, ":"))
        abort();
    for (size_t i = 0; i < words.count; i++)
        if (!text_equal(decoded.worker.items[i], words.items[i]))
            abort();
}

static void check_config(struct words words)
{
    struct config config;
    struct error error;
    struct rendezvous rendezvous;
    config_init(&config);
    if (config_parse(&config, config_options(NULL), words, &error) &&
        rendezvous_read(&config, &rendezvous, &error) &&
        spellings_restate(&config, config.nproc_per_node.value, &error) &&
        visibility_settle(&config, 8, 4, &(struct notices){0}, &error) &&
        visibility_hidden(&config, 5, 1) & ~BOTH_STREAMS)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct words words = text_split(text_slice((const char *)data, size), "\n");
    const struct option *rows[COUNT_OF(table)];
    for (size_t i = 0; i < COUNT_OF(table); i++)
        rows[i] = &table[i];
    struct options options = {rows, COUNT_OF(table)};
    struct parsed parsed;
    struct error error;
    options_parse_leading(options, words, &parsed, &error);
    bool ok = options_parse_argparse(options, words, size % 2, &parsed, &error);
    for (size_t i = 0; ok && i < parsed.count; i++)
        if (parsed.items[i].first_word + parsed.items[i].word_count > words.count ||
            !value_to_text(parsed.items[i].value))
            abort();
    check_config(words);
    check_work(words);
    arena_reset();
    return 0;
}
