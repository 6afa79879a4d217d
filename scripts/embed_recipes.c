/* Part of the build: writes the recipes that are named after the output file as the table `recipe_builtins`.
 */
#include <string.h>

#include "trainrun/base/file.h"
#include "trainrun/base/path.h"
#include "trainrun/base/source.h"
#include "trainrun/doc/doc.h"

static void add_array(struct buffer *out, const char *name, int index, const char *bytes, size_t length)
{
    buffer_format(out, "static const unsigned char %s%d[] = {", name, index);
    for (size_t i = 0; i < length; i++)
        buffer_format(out, "%d,", (unsigned char)bytes[i]);
    buffer_add(out, "0};\n");
}

int main(int argc, char **argv)
{
    struct buffer out = {0}, rows = {0};
    struct error error;
    buffer_add(&out, "#include \"trainrun/recipe/recipe.h\"\n");
    for (int i = 2; i < argc; i++) {
        const struct source *source = source_read(argv[i], "recipe", &error);
        const struct doc_node *doc = source ? doc_read_yaml(source, &error) : NULL;
        struct buffer packed = {0};
        if (!doc)
            return error_print(&error);
        doc_pack(doc, &packed);
        add_array(&out, "text", i, source->text, source->length);
        add_array(&out, "packed", i, packed.data, packed.length);
        const char *name = path_name(argv[i]);
        buffer_format(&rows, "{\"%s\", (const char *)text%d, sizeof text%d - 1, (const char *)packed%d},\n",
                      text_slice(name, strcspn(name, ".")), i, i, i);
    }
    buffer_format(&out, "const struct builtin_recipe recipe_builtins[] = {\n%s{0},\n};\n",
                  buffer_text(&rows));
    return argc > 1 && !file_replace(argv[1], buffer_text(&out), &error) ? error_print(&error) : 0;
}
