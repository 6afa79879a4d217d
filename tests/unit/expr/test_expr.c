#include "fake_tree.h"

#include "trainrun/expr/expr.h"

static bool lookup(void *context, const char *name, struct value *value, struct error *error)
{
    (void)context;
    *value = text_equal(name, "text")   ? value_text("a b ${c}")
             : text_equal(name, "list") ? value_words(text_split("x,y z", ","))
                                        : value_none();
    return value->kind != VALUE_NONE || text_equal(name, "nothing") || FAIL(error, "unknown name '%s'", name);
}

/* The words of a line between bars, or the error. */
static const char *words_of(const char *line, bool optional)
{
    struct scope scope = {.lookup = lookup};
    struct words words = {0};
    struct error error;
    const struct expr *expr = expr_parse_words(line, (struct position){0}, &error);
    return expr && expr_words(expr, &scope, NULL, optional, &words, &error) ? words_join(words, "|")
                                                                            : error.message;
}

static void expressions_read_like_python(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"1 + 2 * 3 - -4", "11"},
        {"[7 // 2, -7 // 2, -7 % 3, 7 % -3, 7 / 2, 4 / 2]", "3|-4|2|-2|3.5|2.0"},
        {"1 < 2 <= 2 != 3", "True"},
        {"not 1 == 2 and 'x' or 'y'", "x"},
        {"0 or '' or 'last'", "last"},
        {"1 if False else 2 if True else unknown", "2"},
        {"['x' in list, 'q' not in text, nothing is None, 1 is not None]", "True|True|True|True"},
        {"[list[-1], text[2:3], list[:1], (1, 2)[1], (3)]", "y z|b|x|2|3"},
        {"[a + b for a in list if a != 'x' for b in ['1', '2']]", "y z1|y z2"},
        {"[any(n > 1 for n in range(3)), all([]), min(3, 1), max([1, 2.5]), len(list)]", "True|True|1|2.5|2"},
        {"[int(' 12 '), int(-2.7), float('1e-5'), str(1) + 'a', sqrt(16), bool([])]",
         "12|-2|1e-05|1a|4.0|False"},
        {"[','.join(range(1, 4)), ' a  b '.split(), 'a=b'.replace('=', '\\x21').upper()]", "1,2,3|a|b|A!B"},
        {"[join_path('a/', './b'), normpath('a/../b'), dirname('/a/b'), basename('/a/b')]", "a/b|b|/a|b"},
        {"[0] * 2 + ['}']", "0|0|}"},
        {"1 / 0", "division by zero"},
        {"9223372036854775807 + 1", "the result of '+' is too large for a whole number"},
        {"(-9223372036854775807 - 1) // -1", "the result of '//' is too large for a whole number"},
        {"1e308 * 10", "the result of '*' is not a finite number"},
        {"'8' == 8", "cannot use '==' on text and a whole number"},
        {"'8' * 2", "cannot use '*' on text and a whole number"},
        {"list[2]", "index 2 is outside a list of length 2"},
        {"len(1, 2)", "too many arguments for len()"},
        {"range(1000000000)", "the result is past the limit of 262144 items or 16 MiB"},
        {"1 if 2", "expected 'else' before '}'"},
        {"1 && 2", "expected '}' before '&& 2}'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(words_of(text_format("${%s}", cases[i][0]), false), cases[i][1]);
}

static void a_line_is_split_before_values_go_in(void **state)
{
    (void)state;
    assert_string_equal(words_of("run  ${text} --x=${text}! ${list} ${[]} ''", false),
                        "run|a b ${c}|--x=a b ${c}!|x|y z|");
    assert_string_equal(words_of("'a b'\"'c\" '${1} $HOME' $${text} \\\n a\\b", false),
                        "a b'c|1 $HOME|${text}|a\\b");
    assert_string_equal(words_of("a${list}", false), "a list cannot be put into text");
}

static void none_never_becomes_a_word(void **state)
{
    (void)state;
    assert_string_equal(words_of("--seed ${nothing}", false), "'nothing' has no value");
    assert_string_equal(words_of("--seed ${nothing}", true), "");
    assert_string_equal(words_of("a --seed=${nothing} b", true), "");
    assert_string_equal(words_of("a ${[1, None]}", true), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_read_like_python),
        cmocka_unit_test(a_line_is_split_before_values_go_in),
        cmocka_unit_test(none_never_becomes_a_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
