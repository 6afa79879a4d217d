/* A command line, one word a line, through both option parsers and the stage's words. */
#include <stdint.h>
#include <stdlib.h>

#include "trainrun/args/options.h"
#include "trainrun/base/arena.h"
#include "trainrun/launchers/stage.h"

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

static void check_stage(struct words words)
{
    struct stage stage = {.ranks_per_task = 1, .sysroot = "", .worker = words}, decoded;
    struct error error;
    stage_decode(words, &decoded, &error);
    struct words encoded = stage_encode(&stage, "trainrun", true);
    if (!stage_decode((struct words){encoded.items + 2, encoded.count - 2}, &decoded, &error) ||
        decoded.worker.count != words.count || words_contain(encoded, ":"))
        abort();
    for (size_t i = 0; i < words.count; i++)
        if (!text_equal(decoded.worker.items[i], words.items[i]))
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
    rank_list_valid(words.items[0], 8);
    check_stage(words);
    arena_reset();
    return 0;
}
