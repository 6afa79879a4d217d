#include "python_flags.h"

#include <string.h>

#include "trainrun/base/buffer.h"

/* One word may hold several flags. -W and -X take the rest of it, or else the next word, as their value. */
struct python_flags python_flags_in(struct words argv)
{
    struct buffer switches = {0};
    size_t place = 1;
    while (place < argv.count && argv.items[place][0] == '-' && argv.items[place][1]) {
        const char *letters = argv.items[place] + 1, *rest = letters + strcspn(letters, "WXcm");
        buffer_add(&switches, text_slice(letters, (size_t)(rest - letters)));
        if (*rest == 'c' || *rest == 'm')
            break;
        bool takes_next_word = rest[0] && !rest[1] && place + 1 < argv.count;
        place += takes_next_word ? 2 : 1;
    }
    return (struct python_flags){buffer_text(&switches), place};
}
