#include "fake_tree.h"

#include <sched.h>

#include "trainrun/machine/cpus.h"

static cpu_set_t real_affinity(void)
{
    cpu_set_t set;
    assert_int_equal(sched_getaffinity(0, sizeof set, &set), 0);
    return set;
}

static void an_empty_sysroot_has_the_real_cpus(void **state)
{
    cpu_set_t real = real_affinity();
    assert_int_equal(cpus_online(*state), sysconf(_SC_NPROCESSORS_ONLN));
    assert_int_equal(cpus_usable(*state), CPU_COUNT(&real));
    assert_int_equal(cpus_cores(*state), 0);
    fake_file(*state, "/sys/devices/system/cpu/online", "0-99999");
    assert_int_equal(cpus_online(*state), sysconf(_SC_NPROCESSORS_ONLN));
}

static void hyperthreads_count_as_one_core(void **state)
{
    fake_two_sockets(*state);
    assert_int_equal(cpus_online(*state), 16);
    assert_int_equal(cpus_cores(*state), 8);
    fake_file(*state, "/sys/devices/system/cpu/online", "0-2,8,15");
    assert_int_equal(cpus_online(*state), 5);
    assert_int_equal(cpus_cores(*state), 4);
}

static void the_quota_caps_the_allowed_set(void **state)
{
    fake_allowed(*state, "0-3,2000-2001");
    assert_int_equal(cpus_usable(*state), 6);
    fake_file(*state, "/sys/fs/cgroup/cpu.max", "800000 100000");
    assert_int_equal(cpus_usable(*state), 6);
    fake_file(*state, "/sys/fs/cgroup/cpu.max", "300000 100000");
    assert_int_equal(cpus_usable(*state), 3);
}

static void only_a_dry_run_believes_the_sysroot(void **state)
{
    struct machine *machine = *state;
    cpu_set_t real = real_affinity();
    bool narrowed = CPU_COUNT(&real) < sysconf(_SC_NPROCESSORS_ONLN);
    fake_file(machine, "/sys/devices/system/cpu/online", "0-4999");
    assert_int_equal(cpus_usable(machine), narrowed ? CPU_COUNT(&real) : 5000);
    fake_allowed(machine, "0-3999");
    machine->dry_run = false;
    assert_int_equal(cpus_usable(machine), CPU_COUNT(&real));
}

static void taskset_narrows_a_dry_run(void **state)
{
    cpu_set_t real = real_affinity(), one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    fake_file(*state, "/sys/devices/system/cpu/online", "0-63");
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    int usable = cpus_usable(*state);
    assert_int_equal(sched_setaffinity(0, sizeof real, &real), 0);
    assert_int_equal(usable, sysconf(_SC_NPROCESSORS_ONLN) > 1 ? 1 : 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAKE_TEST(an_empty_sysroot_has_the_real_cpus), FAKE_TEST(hyperthreads_count_as_one_core),
        FAKE_TEST(the_quota_caps_the_allowed_set),     FAKE_TEST(only_a_dry_run_believes_the_sysroot),
        FAKE_TEST(taskset_narrows_a_dry_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
