#include "fake_tree.h"

#include "trainrun/base/number.h"
#include "trainrun/base/path.h"
#include "trainrun/base/quote.h"
#include "trainrun/base/secret.h"

static void floats_print_as_in_python(void **state)
{
    (void)state;
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0.0, "0.0"},
        {-0.0, "-0.0"},
        {1.0, "1.0"},
        {0.1 + 0.2, "0.30000000000000004"},
        {1e-4, "0.0001"},
        {9.999e-5, "9.999e-05"},
        {1e15, "1000000000000000.0"},
        {1e16, "1e+16"},
        {1e23, "1e+23"},
        {5e-324, "5e-324"},
        {0x1p-24, "5.960464477539063e-08"},
        {-123.456, "-123.456"},
        {1.7976931348623157e308, "1.7976931348623157e+308"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(number_format_float(cases[i].value), cases[i].text);
}

static void numbers_read_as_in_python(void **state)
{
    (void)state;
    int64_t whole;
    double real;
    assert_int_equal(number_parse_int(" +0_12 ", &whole), NUMBER_OK);
    assert_int_equal(whole, 12);
    assert_int_equal(number_parse_int("9223372036854775808", &whole), NUMBER_OVERFLOW);
    assert_int_equal(number_parse_float("1e999", &real), NUMBER_OVERFLOW);
    for (const char *const *text = (const char *const[]){"", "_1", "1_", "1__0", "0x10", "1e", ".", "1 0",
                                                         "--1", "1,5", "nan(1)", NULL};
         *text; text++) {
        assert_int_equal(number_parse_int(*text, &whole), NUMBER_INVALID);
        assert_int_equal(number_parse_float(*text, &real), NUMBER_INVALID);
    }
}

static void paths_join_as_in_pathlib(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"/a//b/./", "c", "/a/b/c"},
        {"//a", "c", "//a/c"},
        {"///a", "c", "/a/c"},
        {"/", "c", "/c"},
        {"", "c", "c"},
        {".", "", "."},
        {"../a/..", "c", "../a/../c"},
        {"a", "/c", "/c"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(path_join(cases[i][0], cases[i][1]), cases[i][2]);
    assert_string_equal(path_normalize("/a/../../b"), "/b");
    assert_string_equal(path_normalize("a/../../b"), "../b");
}

static void words_are_quoted_for_sh(void **state)
{
    (void)state;
    struct words words = {0};
    WORDS_ADD(&words, "a=b", "a=b", "", "it's", "~", "$x");
    assert_string_equal(quote_command(words), "'a=b' a=b '' 'it'\\''s' '~' '$x'");
    assert_string_equal(quote_one_line("a\nb\r"), "a\\nb\\x0d");
}

static void typos_find_their_word(void **state)
{
    (void)state;
    static const char *const known[] = {"--gpus", "--batch-size", "-n", NULL};
    assert_string_equal(text_nearest("--gpu", known), "--gpus");
    assert_string_equal(text_nearest("--Batch_size", known), "--batch-size");
    assert_string_equal(text_nearest("--batch", known), "--batch-size");
    assert_null(text_nearest("-x", known));
    assert_null(text_nearest("--optimizer", known));
}

static void secrets_are_told_by_name_or_url(void **state)
{
    (void)state;
    for (const char *const *name = (const char *const[]){"HF_TOKEN", "WANDB_API_KEY", "AWS_SECRET_ACCESS_KEY",
                                                         "db_password", "APIKEY", NULL};
         *name; name++)
        assert_int_not_equal(secret_judge(*name, "x-1"), SECRET_NO);
    for (const char *const *name = (const char *const[]){"TOKENIZERS_PARALLELISM", "PATH", "PWD", "OLDPWD",
                                                         "KEYMAP", "GIT_AUTHOR_NAME", NULL};
         *name; name++)
        assert_int_equal(secret_judge(*name, "https://example.org/a@b"), SECRET_NO);
    assert_int_equal(secret_judge("DATABASE_URL", "postgres://me:pw@localhost/x"), SECRET_PERHAPS);
}

static void a_table_keeps_order_as_it_grows(void **state)
{
    (void)state;
    struct table table = {0};
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < 1000; i++)
            table_set(&table, number_format_int(i), number_format_int(i + round));
    assert_int_equal(table.count, 1000);
    assert_string_equal(table.entries[999].key, "999");
    assert_string_equal(table_get(&table, "500"), "501");
    assert_null(table_get(&table, "1000"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_print_as_in_python),       cmocka_unit_test(numbers_read_as_in_python),
        cmocka_unit_test(paths_join_as_in_pathlib),        cmocka_unit_test(words_are_quoted_for_sh),
        cmocka_unit_test(typos_find_their_word),           cmocka_unit_test(secrets_are_told_by_name_or_url),
        cmocka_unit_test(a_table_keeps_order_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
