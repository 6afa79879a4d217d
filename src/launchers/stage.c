/* The words of `trainrun --stage`. They are private: both ends are the same program. */
#include "trainrun/launchers/stage.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/buffer.h"
#include "trainrun/base/number.h"
#include "trainrun/base/placeholder.h"

const char *const bind_mode_names[] = {"none", "numa", "cores", NULL};
static const char *const engine_names[] = {"any", "torch", "openmpi", "hydra", "slurm", NULL};

enum field_type { FIELD_TEXT, FIELD_INT, FIELD_SECONDS, FIELD_SWITCH };

static const struct field {
    const char *flag;
    enum field_type type;
    size_t offset;
} fields[] = {
    {"--world-size", FIELD_INT, offsetof(struct stage, world_size)},
    {"--ranks-per-task", FIELD_INT, offsetof(struct stage, ranks_per_task)},
    {"--supervise", FIELD_SWITCH, offsetof(struct stage, supervises)},
    {"--master-addr", FIELD_TEXT, offsetof(struct stage, master_addr)},
    {"--master-port", FIELD_TEXT, offsetof(struct stage, master_port)},
    {"--devices", FIELD_TEXT, offsetof(struct stage, devices)},
    {"--count-devices", FIELD_SWITCH, offsetof(struct stage, counts_devices)},
    {"--sysroot", FIELD_TEXT, offsetof(struct stage, sysroot)},
    {"--grace", FIELD_SECONDS, offsetof(struct stage, watch.grace)},
    {"--hang-timeout", FIELD_SECONDS, offsetof(struct stage, watch.hang_timeout)},
    {"--max-restarts", FIELD_INT, offsetof(struct stage, watch.max_restarts)},
    {"--stdin-rank", FIELD_INT, offsetof(struct stage, watch.stdin_rank)},
    {"--tag-output", FIELD_SWITCH, offsetof(struct stage, watch.tag_output)},
    {"--requeue", FIELD_SWITCH, offsetof(struct stage, watch.requeue)},
    {"--show-ranks", FIELD_TEXT, offsetof(struct stage, watch.show_ranks)},
    {"--hide", FIELD_TEXT, offsetof(struct stage, watch.hidden)},
    {"--log-dir", FIELD_TEXT, offsetof(struct stage, watch.log_dir)},
    {"--record", FIELD_TEXT, offsetof(struct stage, watch.record_dir)},
    {"--warning-file", FIELD_TEXT, offsetof(struct stage, watch.warning_file)},
};

static const struct stage defaults = {.ranks_per_task = 1, .sysroot = "", .watch.grace = DEFAULT_GRACE};

/* A field's value as text; NULL for a switch that is off. */
static const char *field_text(const struct stage *stage, const struct field *field)
{
    const void *place = (const char *)stage + field->offset;
    switch (field->type) {
    case FIELD_INT:
        return number_format_int(*(const int *)place);
    case FIELD_SECONDS:
        return number_format_float(*(const double *)place);
    case FIELD_SWITCH:
        return *(const bool *)place ? "" : NULL;
    default:
        return *(const char *const *)place;
    }
}

static bool set_field(struct stage *stage, const struct field *field, const char *text)
{
    void *place = (char *)stage + field->offset;
    if (field->type == FIELD_INT)
        return number_parse_count(text, 0, INT_MAX, place);
    if (field->type == FIELD_SECONDS)
        return number_parse_float(text, place) == NUMBER_OK;
    if (field->type == FIELD_SWITCH)
        *(bool *)place = true;
    else
        *(const char **)place = text;
    return true;
}

/* A rank's marker becomes %{name}. %{} stands for nothing, and hides a word from the engine. */
static const char *escaped(const char *word, bool escape)
{
    if (!escape)
        return word;
    word = text_replace(text_replace(word, "%", "%%"), "${", "$%{}{");
    for (enum placeholder which = PLACEHOLDER_FIRST_PER_RANK; which < PLACEHOLDER_COUNT; which++)
        word = text_replace(word, placeholder_marker(which), text_format("%%{%s}", placeholder_name(which)));
    return text_equal(word, ":") || (*word == '-' && text_ends_with(word, "mca"))
               ? text_format("%%{}%s", word)
               : word;
}

static const char *unescaped(const char *word, bool escape)
{
    if (!escape)
        return word;
    struct buffer out = {0};
    for (const char *end; *word; word++) {
        if (!text_starts_with(word, "%{") || !(end = strchr(word, '}'))) {
            word += text_starts_with(word, "%%");
            buffer_add_char(&out, *word);
            continue;
        }
        const char *name = text_slice(word + 2, (size_t)(end - word - 2));
        for (enum placeholder which = PLACEHOLDER_FIRST_PER_RANK; which < PLACEHOLDER_COUNT; which++)
            if (text_equal(name, placeholder_name(which)))
                buffer_add(&out, placeholder_marker(which));
        word = end;
    }
    return buffer_text(&out);
}

static void encode_env(struct words *words, const struct table *env, bool escape)
{
    for (size_t i = 0; i < env->count; i++)
        words_add(words,
                  text_format("--env=%s=%s", env->entries[i].key, escaped(env->entries[i].value, escape)));
}

struct words stage_encode(const struct stage *stage, const char *trainrun, bool escape)
{
    struct words words = {0};
    WORDS_ADD(&words, trainrun, STAGE_FLAG, engine_names[stage->engine]);
    if (escape)
        words_add(&words, "--escaped");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *text = field_text(stage, &fields[i]);
        if (text && !text_equal(text, field_text(&defaults, &fields[i])))
            words_add(&words, *text ? text_format("%s=%s", fields[i].flag, text) : fields[i].flag);
    }
    if (stage->bind)
        words_add(&words, text_format("--bind=%s", bind_mode_names[stage->bind]));
    encode_env(&words, &stage->env, escape);
    for (size_t i = 0; i < stage->extras_count; i++) {
        words_add(&words, text_format("--local-rank=%zu", i));
        for (size_t j = 0; j < stage->extras[i].before.count; j++)
            words_add(&words, text_format("--before=%s", escaped(stage->extras[i].before.items[j], escape)));
        encode_env(&words, &stage->extras[i].env, escape);
    }
    words_add(&words, "--");
    for (size_t i = 0; i < stage->worker.count; i++)
        words_add(&words, escaped(stage->worker.items[i], escape));
    return words;
}

static bool decode_option(struct stage *stage, const char *flag, const char *value, bool *escape)
{
    struct rank_extras *extras = stage->extras_count ? &stage->extras[stage->extras_count - 1] : NULL;
    const char *equals = strchr(value, '=');
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (text_equal(flag, fields[i].flag))
            return set_field(stage, &fields[i], value);
    if (text_equal(flag, "--escaped"))
        *escape = true;
    else if (text_equal(flag, "--bind") && text_index(value, bind_mode_names) >= 0)
        stage->bind = (enum bind_mode)text_index(value, bind_mode_names);
    else if (text_equal(flag, "--local-rank"))
        APPEND(stage->extras, stage->extras_count, (struct rank_extras){0});
    else if (text_equal(flag, "--before") && extras)
        words_add(&extras->before, unescaped(value, *escape));
    else if (text_equal(flag, "--env") && equals)
        table_set(extras ? &extras->env : &stage->env, text_slice(value, (size_t)(equals - value)),
                  unescaped(equals + 1, *escape));
    else
        return false;
    return true;
}

bool stage_decode(struct words words, struct stage *stage, struct error *error)
{
    int engine = words.count ? text_index(words.items[0], engine_names) : -1;
    bool escape = false, ok = engine >= 0;
    *stage = defaults;
    size_t i = 1;
    for (; ok && i < words.count && !text_equal(words.items[i], "--"); i++) {
        const char *word = words.items[i];
        size_t length = strcspn(word, "=");
        ok = decode_option(stage, text_slice(word, length), word + length + !!word[length], &escape);
    }
    for (i++; i < words.count; i++)
        words_add(&stage->worker, unescaped(words.items[i], escape));
    if (!ok || !stage->worker.count || stage->ranks_per_task < 1 || stage->ranks_per_task > MAX_SLOTS)
        return FAIL(error, "cannot read the words after " STAGE_FLAG) ||
               HELP(error, "only trainrun itself writes them: install the same version on every node");
    stage->engine = (enum rank_engine)engine;
    return true;
}

/* Reads "N" or "N-M", and moves past the comma after it. */
static bool next_range(const char **list, int *first, int *last)
{
    size_t length = strcspn(*list, ",");
    struct words ends = text_split(text_slice(*list, length), "-");
    *list = (*list)[length] ? *list + length + 1 : NULL;
    return ends.count <= 2 && number_parse_count(ends.items[0], 0, INT_MAX, first) &&
           number_parse_count(ends.items[ends.count - 1], *first, INT_MAX, last);
}

bool rank_list_valid(const char *list, int limit)
{
    for (int first, last; list;)
        if (!next_range(&list, &first, &last) || last >= limit)
            return false;
    return true;
}

bool rank_list_contains(const char *list, int rank)
{
    for (int first, last; list && next_range(&list, &first, &last);)
        if (first <= rank && rank <= last)
            return true;
    return false;
}
