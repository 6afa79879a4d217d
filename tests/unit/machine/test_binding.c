#include "fake_tree.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>

#include "trainrun/machine/binding.h"

struct binding_case {
    enum bind_mode mode;
    int ranks;
    const char *allowed;
    const char *nodes;    /* a digit for each device's NUMA node, or `?` */
    const char *expected; /* each rank as CPUS@NODE, or `-`; then the warnings */
};

static struct devices devices_on(const char *nodes)
{
    struct devices devices = {0};
    for (; *nodes; nodes++)
        APPEND(devices.items, devices.count, (struct device){.numa_node = *nodes == '?' ? -1 : *nodes - '0'});
    return devices;
}

static const char *planned(const struct machine *machine, struct binding_case input)
{
    struct devices devices = devices_on(input.nodes);
    struct words warnings = {0}, shown = {0};
    fake_allowed(machine, input.allowed);
    const struct binding *bindings = binding_plan(machine, input.mode, &devices, input.ranks, &warnings);
    for (int i = 0; i < input.ranks; i++) {
        const char *cpus = bindings[i].cpu_count ? binding_cpu_list(&bindings[i]) : "-";
        words_add(&shown,
                  bindings[i].has_memory_node ? text_format("%s@%d", cpus, bindings[i].memory_node) : cpus);
    }
    words_extend(&shown, warnings);
    return words_join(shown, " ");
}

static void check_all(const struct machine *machine, const struct binding_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        check_case(text_format("case %zu", i), planned(machine, cases[i]), cases[i].expected);
}

static void numa_gives_each_rank_the_node_of_its_device(void **state)
{
    static const struct binding_case cases[] = {
        {BIND_NONE, 2, "0-15", "01", "- -"},
        {BIND_NUMA, 3, "0-15", "1001", "4-7,12-15@1 0-3,8-11@0 0-3,8-11@0"},
        {BIND_NUMA, 2, "2-5", "01", "2-3@0 4-5@1"},
        {BIND_NUMA, 4, "2-5", "", "2-3@0 2-3@0 4-5@1 4-5@1"},
        {BIND_NUMA, 2, "0-1", "??", "0-1@0 0-1@0"},
        {BIND_NUMA, 2, "2-5", "1", "2-3@0 4-5@1"},
        {BIND_NUMA, 3, "0-1", "101",
         "- 0-1@0 - local ranks 0,2 run unbound: none of the allowed CPUs (0-1) is in the device's NUMA node "
         "1"},
        {BIND_NUMA, 1, "0-15", "7",
         "- local rank 0 runs unbound: none of the allowed CPUs (0-15) is in the device's NUMA node 7"},
    };
    fake_two_sockets(*state);
    check_all(*state, cases, COUNT_OF(cases));
}

static void cores_are_split_with_their_hyperthreads(void **state)
{
    static const struct binding_case cases[] = {
        {BIND_CORES, 8, "0-15", "00001111", "0,8@0 1,9@0 2,10@0 3,11@0 4,12@1 5,13@1 6,14@1 7,15@1"},
        {BIND_CORES, 3, "0-15", "101", "4-5,12-13@1 0-3,8-11@0 6-7,14-15@1"},
        {BIND_CORES, 3, "0-15", "000", "0,8@0 1,9@0 2-3,10-11@0"},
        {BIND_CORES, 2, "0,8-9", "00", "0,8@0 9@0"},
        {BIND_CORES, 2, "0-15", "0?", "0-1,8-9@0 2-3,10-11@0"},
        {BIND_CORES, 1, "0-15", "", "0-15"},
        {BIND_CORES, 3, "0-15", "???", "0-1,8-9@0 2-4,10-12 5-7,13-15@1"},
        {BIND_CORES, 3, "0,4,8", "001",
         "- - 4@1 local ranks 0-1 run unbound: they would have to share 1 allowed core"},
    };
    fake_two_sockets(*state);
    check_all(*state, cases, COUNT_OF(cases));
}

static void without_a_topology_each_cpu_is_a_core(void **state)
{
    static const struct binding_case cases[] = {
        {BIND_CORES, 2, "0-3", "", "0-1 2-3"},
        {BIND_NUMA, 2, "0-3", "??", "0-3 0-3"},
    };
    check_all(*state, cases, COUNT_OF(cases));
}

/* Applies the binding, and takes it back once it has noted the CPUs that it gave. */
static const char *apply(struct binding binding, cpu_set_t *bound)
{
    cpu_set_t before;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    const char *warning = binding_apply(&binding);
    assert_int_equal(sched_getaffinity(0, sizeof *bound, bound), 0);
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
    return warning;
}

static void a_failed_part_leaves_the_other_in_force(void **state)
{
    int cpu = sched_getcpu(), absent = 8191;
    cpu_set_t bound;
    (void)state;
    assert_null(apply((struct binding){0}, &bound));
    assert_null(apply((struct binding){&cpu, 1, false, 0}, &bound));
    assert_true(text_starts_with(apply((struct binding){&absent, 1, false, 0}, &bound),
                                 "cannot bind to CPUs 8191: "));
    assert_true(text_starts_with(apply((struct binding){&cpu, 1, true, 1023}, &bound),
                                 "cannot bind memory to NUMA node 1023: "));
    assert_int_equal(CPU_COUNT(&bound), 1);
    assert_true(CPU_ISSET((size_t)cpu, &bound));
}

static void memory_is_preferred_or_the_refusal_reported(void **state)
{
    unsigned cpu, node;
    int policy = -1;
    (void)state;
    assert_int_equal(getcpu(&cpu, &node), 0);
    const char *warning = binding_apply(&(struct binding){.has_memory_node = true, .memory_node = (int)node});
    /* A container may forbid both calls. */
    if (syscall(SYS_get_mempolicy, &policy, NULL, 0UL, NULL, 0UL) != 0) {
        assert_non_null(strstr(warning, strerror(errno)));
        return;
    }
    assert_null(warning);
    assert_int_equal(policy, MPOL_PREFERRED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAKE_TEST(numa_gives_each_rank_the_node_of_its_device),
        FAKE_TEST(cores_are_split_with_their_hyperthreads),
        FAKE_TEST(without_a_topology_each_cpu_is_a_core),
        cmocka_unit_test(a_failed_part_leaves_the_other_in_force),
        cmocka_unit_test(memory_is_preferred_or_the_refusal_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
