#include "fake_tree.h"

#include "trainrun/machine/cgroup.h"

static void a_quota_is_in_whole_cpus(void **state)
{
    static const struct {
        const char *text;
        int cpus;
    } cases[] = {{"max 100000", 0}, {"400000 100000", 4}, {"250000 100000", 2},   {"5000 100000", 1},
                 {"100000 0", 0},   {"100000", 0},        {"99999999999999 1", 0}};
    assert_int_equal(cgroup_cpu_quota(*state), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fake_file(*state, "/sys/fs/cgroup/cpu.max", cases[i].text);
        assert_int_equal(cgroup_cpu_quota(*state), cases[i].cpus);
    }
}

static void the_tightest_ancestor_counts(void **state)
{
    fake_file(*state, "/proc/self/cgroup", "0::/jobs/a:7/step");
    fake_file(*state, "/sys/fs/cgroup/jobs/cpu.max", "900000 100000");
    fake_file(*state, "/sys/fs/cgroup/jobs/a:7/cpu.max", "300000 100000");
    fake_file(*state, "/sys/fs/cgroup/jobs/a:7/step/cpu.max", "500000 100000");
    fake_file(*state, "/sys/fs/cgroup/jobs/other/cpu.max", "100000 100000");
    assert_int_equal(cgroup_cpu_quota(*state), 3);
    fake_file(*state, "/proc/self/cgroup", "0::/../cgroup/jobs");
    assert_int_equal(cgroup_cpu_quota(*state), 0);
}

static void version_1_is_found_at_the_root_of_a_container(void **state)
{
    fake_file(*state, "/proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n0::/");
    fake_file(*state, "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "600000");
    fake_file(*state, "/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
    assert_int_equal(cgroup_cpu_quota(*state), 6);
    fake_file(*state, "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
    fake_file(*state, "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000");
    assert_int_equal(cgroup_cpu_quota(*state), 0);
    fake_file(*state, "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000");
    assert_int_equal(cgroup_cpu_quota(*state), 2);
}

static void kills_are_those_of_the_nearest_group_that_counts(void **state)
{
    assert_int_equal(cgroup_oom_kills(*state), -1);
    fake_file(*state, "/proc/self/cgroup", "0::/job/task");
    fake_file(*state, "/sys/fs/cgroup/memory.events", "oom_kill 40");
    fake_file(*state, "/sys/fs/cgroup/job/memory.events", "oom 9\noom_kill 2\noom_group_kill 0");
    assert_int_equal(cgroup_oom_kills(*state), 2);
    fake_file(*state, "/proc/self/cgroup", "0::/job/task\n3:memory:/job");
    fake_file(*state, "/sys/fs/cgroup/memory/job/memory.oom_control", "oom_kill_disable 1\nunder_oom 0");
    assert_int_equal(cgroup_oom_kills(*state), -1);
    fake_file(*state, "/sys/fs/cgroup/memory/job/memory.oom_control", "oom_kill_disable 1\noom_kill 5");
    assert_int_equal(cgroup_oom_kills(*state), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAKE_TEST(a_quota_is_in_whole_cpus),
        FAKE_TEST(the_tightest_ancestor_counts),
        FAKE_TEST(version_1_is_found_at_the_root_of_a_container),
        FAKE_TEST(kills_are_those_of_the_nearest_group_that_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
