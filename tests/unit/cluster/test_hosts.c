#include "fake_tree.h"

#include "trainrun/base/buffer.h"
#include "trainrun/base/number.h"
#include "trainrun/base/source.h"
#include "trainrun/cluster/hostlist.h"
#include "trainrun/cluster/hosts.h"

static const char *expanded(const char *list)
{
    struct words names = {0};
    struct error error;
    return hostlist_expand(list, &names, &error) ? words_join(names, " ") : describe_error(&error);
}

static const char *counted(const char *text)
{
    int *counts;
    size_t length;
    struct error error;
    struct words shown = {0};
    if (!hostlist_counts(text, &counts, &length, &error))
        return describe_error(&error);
    for (size_t i = 0; i < length; i++)
        words_add(&shown, number_format_int(counts[i]));
    return words_join(shown, " ");
}

static const char *describe_hosts(struct hosts hosts)
{
    struct words shown = {0};
    for (size_t i = 0; i < hosts.count; i++)
        words_add(&shown, text_format("%s=%d", hosts.items[i].name, hosts.items[i].slots));
    return words_join(shown, " ");
}

static const char *listed(const char *list)
{
    struct hosts hosts;
    struct error error;
    return hosts_parse_list(list, &hosts, &error) ? describe_hosts(hosts) : describe_error(&error);
}

static const char *filed(const char *text)
{
    struct hosts hosts;
    struct error error;
    const struct source *source = source_decode("hosts", text, strlen(text), &error);
    return source && hosts_parse_file(source, &hosts, &error) ? describe_hosts(hosts)
                                                              : describe_error(&error);
}

static void node_lists_expand_as_in_scontrol(void **state)
{
    static const struct text_case cases[] = {
        {"g[4,9]", "g4 g9"},
        {"ash,elm,oak", "ash elm oak"},
        {"solo,g[004,009],tail", "solo g004 g009 tail"},
        {"a[08-10],b,c[1-2]x[3-4]", "a08 a09 a10 b c1x3 c1x4 c2x3 c2x4"},
        {"a[1-2]b[3-4]c[5-6]", "a1b3c5 a1b3c6 a2b3c5 a2b3c6 a1b4c5 a1b4c6 a2b4c5 a2b4c6"},
        {"n[098-101]", "n098 n099 n100 n101"},
        {"n[8-010]", "n8 n9 n10"},
        {"n[1,03-4]", "n1 n03 n04"},
        {"n[1-2]-ib", "n1-ib n2-ib"},
        {"10.0.0.[9-10]", "10.0.0.9 10.0.0.10"},
        {"a,,b c\td\n", "a b c d"},
    };
    (void)state;
    CHECK_CASES(cases, expanded);
}

static void bad_node_lists_are_shown(void **state)
{
    static const struct text_case cases[] = {
        {"g[1-", "error: 'g[1-': a '[' is never closed"},
        {"g[5-2]", "error: 'g[5-2]': the range '5-2' runs backwards"},
        {"g[0-99999999999]", "error: 'g[0-99999999999]': more hosts than the limit of 131072"},
        {"g[0-99999999999999999999]", "error: not a number or a range"},
        {"g[]", "error: '' is not a number"},
        {"g[1,]", "error: '' is not a number"},
        {"g[1-]", "error: '1-' is not a number"},
        {"g[-1]", "error: '-1' is not a number"},
        {"g[1-2-3]", "error: '1-2-3' is not a number"},
        {"g[[1]]", "error: '[1' is not a number"},
        {"g1]", "error: 'g1]' is not a host name"},
        {"ok,-o[1-2]", "error: '-o1' is not a host name"},
        {"n[1-2];x", "error: 'n1;x' is not a host name"},
        {" , ", "error: names no host"},
    };
    (void)state;
    CHECK_CASES(cases, expanded);
}

static void counts_repeat(void **state)
{
    static const struct text_case cases[] = {
        {"4", "4"},
        {"2(x3),1", "2 2 2 1"},
        {"3,1(x2)", "3 1 1"},
        {"", "error: bad counts per node ''"},
        {"2,", "error: '2,'"},
        {"0", "error: '0'"},
        {"2(x0)", "error: '2(x0)'"},
        {"2(x", "error: '2(x'"},
        {"2(x3", "error: '2(x3'"},
        {"2(x3)1", "error: '2(x3)1'"},
        {"4097", "error: from 1 to 4096"},
        {"1,1(x131072)", "error: more hosts than the limit"},
    };
    (void)state;
    CHECK_CASES(cases, counted);
}

static void host_lists_have_slots_throughout_or_not_at_all(void **state)
{
    static const struct text_case cases[] = {
        {"a:4,b:2", "a=4 b=2"},
        {"a, b", "a=0 b=0"},
        {"n[1-2,5]:8,10.0.0.1:1", "n1=8 n2=8 n5=8 10.0.0.1=1"},
        {"a:2,b:1,a:3", "a=5 b=1"},
        {"a,a,b", "a=2 b=1"},
        {"a:1,b:1", "a=1 b=1"},
        {"a:4,b", "error: 'a' has a number of slots, but 'b' has none"},
        {"a,b:4", "error: 'b' has a number of slots, but 'a' has none"},
        {"", "error: empty entry"},
        {"a,,b", "error: 'a,,b' has an empty entry"},
        {"a,", "error: 'a,' has an empty entry"},
        {"a:", "error: the slots in 'a:'"},
        {"a:0", "error: the slots in 'a:0'"},
        {":2", "error: '' is not a host name"},
        {"a b", "error: 'a b' is not a host name"},
        {"n[1-2] m", "error: 'n[1-2] m' is not a host name"},
        {"-v", "error: '-v' is not a host name"},
        {"$HOST", "error: '$HOST' is not a host name"},
        {"-l@a", "error: not a user's name"},
        {"me@a,you@a", "error: two different users"},
        {"fe80::1", "error: more than one ':'"},
        {"a:4096,a:1", "error: 'a' has more slots than the limit of 4096"},
        {"n[1-1025]:4096", "error: more slots than the limit of 4194304"},
        {"n[1-70000],m[1-70000]", "error: more hosts than the limit"},
    };
    (void)state;
    CHECK_CASES(cases, listed);
}

static void host_files_come_in_every_form(void **state)
{
    static const struct text_case cases[] = {
        {"# c\r\n\r\na-1 slots=2\r\nb:2", "a-1=2 b=2"},
        {"\xef\xbb\xbf  a\tslots=2 max_slots=8  # rack 1\nb max-slots=4#x\n", "a=2 b=4"},
        {"a\nb\n", "a=0 b=0"},
        {"a\nb\na\nb\n", "a=2 b=2"},
        {"n[1-2],m slots=4\nn1:1\n", "n1=5 n2=4 m=4"},
        {"a slots=2\nb slot=2\n", "error: 2:3: unexpected 'slot=2'"},
        {"a 4", "error: 1:3: unexpected '4'"},
        {"a b", "error: 1:3: unexpected 'b'"},
        {"a slots = 2", "error: 1:3: unexpected 'slots'"},
        {"a slots=two", "error: 1:3: the slots in 'slots=two'"},
        {"a slots=1 slots=2", "error: 1:11: 'slots=2' repeats"},
        {"a slots=4 max_slots=2", "error: 1:11: slots=4 is more than max_slots=2"},
        {"a:2 slots=2", "error: 1:1: the slots of 'a:2' are given twice"},
        {"a slots=2\n\n b\n", "error: 3:2: 'a' has a number of slots, but 'b' has none"},
        {"a\n -b slots=1", "error: 2:2: '-b' is not a host name"},
        {"# nothing\n\n", "error: 1:1: the host file names no host"},
        {"", "error: names no host"},
    };
    (void)state;
    CHECK_CASES(cases, filed);
}

static void names_have_a_longest_length(void **state)
{
    (void)state;
    const char *stem = text_format("n%0252d", 0);
    check_case("255", expanded(text_format("%s[99]", stem)), text_format("%s99", stem));
    check_case("256", expanded(text_format("%s[99-100]", stem)), "error: longer than the limit");
    check_case("256", listed(text_format("%s100", stem)), "error: longer than the limit");
}

static void a_huge_list_is_refused_before_it_is_expanded(void **state)
{
    static const char *const lists[] = {"n[1-131073]", "n[1-131072],m", "a[1-999]b[1-999]c[1-999]",
                                        "a[1-4294967296]b[1-4294967296]"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t before = arena_used();
        check_case(lists[i], expanded(lists[i]), "error: more hosts than the limit");
        assert_in_range(arena_used() - before, 0, 4096);
    }
}

static const char *numbered_lines(int count)
{
    struct buffer text = {0};
    for (int i = 0; i < count; i++)
        buffer_format(&text, "n%d:8\n", i);
    return text.data;
}

static void the_limit_on_hosts_is_exact(void **state)
{
    (void)state;
    assert_true(text_ends_with(listed("n[1-131072]:8"), " n131072=8"));
    assert_true(text_ends_with(filed(numbered_lines(MAX_HOSTS)), " n131071=8"));
    check_case("one more", filed(numbered_lines(MAX_HOSTS + 1)),
               "error: 131073:1: more hosts than the limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(node_lists_expand_as_in_scontrol),
        cmocka_unit_test(bad_node_lists_are_shown),
        cmocka_unit_test(counts_repeat),
        cmocka_unit_test(host_lists_have_slots_throughout_or_not_at_all),
        cmocka_unit_test(host_files_come_in_every_form),
        cmocka_unit_test(names_have_a_longest_length),
        cmocka_unit_test(a_huge_list_is_refused_before_it_is_expanded),
        cmocka_unit_test(the_limit_on_hosts_is_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
