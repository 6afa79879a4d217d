/* A tree as YAML. Each scalar keeps its style, since plain, quoted and block text can differ in meaning. */
#include "trainrun/doc/doc.h"

#include <yaml.h>

static int collect(void *out, unsigned char *bytes, size_t length)
{
    buffer_add_bytes(out, (const char *)bytes, length);
    return 1;
}

static bool emit_scalar(yaml_emitter_t *emitter, const char *text, enum doc_style style)
{
    static const yaml_scalar_style_t styles[] = {YAML_PLAIN_SCALAR_STYLE, YAML_DOUBLE_QUOTED_SCALAR_STYLE,
                                                 YAML_LITERAL_SCALAR_STYLE};
    yaml_event_t event;
    return yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text_copy(text), -1, 1, 1,
                                        styles[style]) &&
           yaml_emitter_emit(emitter, &event);
}

static bool emit_node(yaml_emitter_t *emitter, const struct doc_node *node)
{
    yaml_event_t event;
    if (node->kind == DOC_SCALAR)
        return emit_scalar(emitter, node->text, node->style);
    if (node->kind == DOC_LIST) {
        bool ok = yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE) &&
                  yaml_emitter_emit(emitter, &event);
        for (size_t i = 0; ok && i < node->count; i++)
            ok = emit_node(emitter, node->items[i]);
        return ok && yaml_sequence_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
    }
    bool ok = yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE) &&
              yaml_emitter_emit(emitter, &event);
    for (size_t i = 0; ok && i < node->members.count; i++) {
        const char *key = doc_key_at(node, i);
        ok = emit_scalar(emitter, key, text_equal(key, "<<") ? STYLE_QUOTED : STYLE_PLAIN) &&
             emit_node(emitter, doc_member_at(node, i)->value);
    }
    return ok && yaml_mapping_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

const char *doc_write_yaml(const struct doc_node *root)
{
    struct buffer out = {0};
    yaml_emitter_t emitter;
    yaml_event_t event;
    if (!yaml_emitter_initialize(&emitter))
        return NULL;
    yaml_emitter_set_output(&emitter, collect, &out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    bool ok = yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) &&
              yaml_emitter_emit(&emitter, &event) &&
              yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1) &&
              yaml_emitter_emit(&emitter, &event) && emit_node(&emitter, root) &&
              yaml_document_end_event_initialize(&event, 1) && yaml_emitter_emit(&emitter, &event) &&
              yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    return ok ? buffer_text(&out) : NULL;
}
