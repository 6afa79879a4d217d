#include "fake_tree.h"

#include "trainrun/config/config.h"

static struct config parsed(const char *line)
{
    struct config config;
    struct error error;
    config_init(&config);
    assert_true(config_parse(&config, config_options(LIST_OF("auto")), text_split(line, " "), &error));
    return config;
}

static void a_default_is_not_asked_for(void **state)
{
    (void)state;
    struct config config = parsed("w");
    assert_true(config.grace.value == 30);
    assert_string_equal(config.grace.origin.name, "the default");
    assert_null(config_flag_with(&config, ~0U));
    config = parsed("--max_restarts 0 w");
    assert_string_equal(config_flag_with(&config, CONFIG_SUPERVISES), "--max_restarts");
}

static void a_stronger_layer_wins_whenever_it_comes(void **state)
{
    (void)state;
    struct config config = parsed("--bind none --bind numa --env A=1 --env B=2 -n 3 w");
    struct config_origin recipe = {LAYER_RECIPE, "the recipe"};
    config_set(&config, config_row_named("bind"), value_text("cores"), recipe);
    config_set(&config, config_row_named("grace"), value_float(5), recipe);
    assert_string_equal(config.bind.value, "numa");
    assert_true(config.grace.value == 5);
    assert_null(config_flag_with(&config, CONFIG_SUPERVISES));
    assert_string_equal(words_join(config.env.value, " "), "A=1 B=2");
    assert_string_equal(config_setting(&config, "gpus").value, "3");
}

static void the_rows_are_sound(void **state)
{
    (void)state;
    struct config config = parsed("w");
    for (const struct config_row *row = config_rows; row->option.name; row++) {
        for (const char *const *flag = row->option.flags; *flag; flag++)
            assert_ptr_equal(config_row_with_flag(*flag), row);
        assert_int_equal(config_origin_of(&config, row).layer,
                         row->option.shown_default ? LAYER_DEFAULT : LAYER_NONE);
        /* The field is an int. */
        assert_true(row->option.type != OPTION_INT || (row->option.has_max && row->option.max <= INT32_MAX));
        assert_true(!(row->traits & CONFIG_RECORDED) || text_index(row->option.name, key_names) >= 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_default_is_not_asked_for),
        cmocka_unit_test(a_stronger_layer_wins_whenever_it_comes),
        cmocka_unit_test(the_rows_are_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
