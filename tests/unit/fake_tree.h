/* A machine made of a temporary folder, and environments written on one line. */
#ifndef TRAINRUN_TESTS_FAKE_TREE_H
#define TRAINRUN_TESTS_FAKE_TREE_H

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/env.h"
#include "trainrun/base/file.h"
#include "trainrun/base/path.h"
#include "trainrun/machine/machine.h"

/* From "A=1 B=2". A later entry replaces an earlier one, so that a case can amend a shared start. */
static inline const struct table *fake_env(const char *line)
{
    struct table *env = NEW(struct table);
    struct words entries = text_split(line, " ");
    for (size_t i = 0; i < entries.count; i++) {
        const char *equals = strchr(entries.items[i], '=');
        if (equals)
            table_set(env, text_slice(entries.items[i], (size_t)(equals - entries.items[i])), equals + 1);
    }
    return env;
}

static inline int fake_setup(void **state)
{
    char *folder = mkdtemp(text_copy("/tmp/trainrun-tree-XXXXXX"));
    struct machine *machine = NEW(struct machine);
    *machine = (struct machine){folder, fake_env(""), true};
    *state = machine;
    return folder ? 0 : -1;
}

static inline int fake_remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static inline int fake_teardown(void **state)
{
    const struct machine *machine = *state;
    return nftw(machine->sysroot, fake_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* The test's state is a `struct machine` with an empty sysroot, in a dry run. */
#define FAKE_TEST(test) cmocka_unit_test_setup_teardown(test, fake_setup, fake_teardown)

/* Makes the folders above `path`, and returns where it is. */
static inline const char *fake_place(const struct machine *machine, const char *path)
{
    struct error error;
    path = machine_path(machine, path);
    assert_true(file_make_folders(path_folder(path), &error));
    return path;
}

static inline const char *fake_file(const struct machine *machine, const char *path, const char *text)
{
    path = fake_place(machine, path);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
    assert_int_equal(fclose(file), 0);
    return path;
}

static inline void fake_link(const struct machine *machine, const char *path, const char *target)
{
    assert_int_equal(symlink(target, fake_place(machine, path)), 0);
}

static inline void fake_allowed(const struct machine *machine, const char *cpus)
{
    fake_file(machine, "/proc/self/status", text_format("Cpus_allowed:\tff\nCpus_allowed_list:\t%s", cpus));
}

/* Two sockets of four cores, all allowed. CPU N and N + 8 are the hyperthreads of one core. */
static inline void fake_two_sockets(const struct machine *machine)
{
    fake_file(machine, "/sys/devices/system/cpu/online", "0-15");
    fake_file(machine, "/sys/devices/system/node/node0/cpulist", "0-3,8-11");
    fake_file(machine, "/sys/devices/system/node/node1/cpulist", "4-7,12-15");
    for (int cpu = 0; cpu < 16; cpu++)
        fake_file(machine, text_format("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu),
                  text_format("%d,%d", cpu % 8, cpu % 8 + 8));
    fake_allowed(machine, "0-15");
}

/* One case of a table. An `expected` that starts with "error: " need only be a part of the message. */
static inline void check_case(const char *input, const char *actual, const char *expected)
{
    const char *mark = "error: ";
    bool refused = text_starts_with(expected, mark) && text_starts_with(actual, mark);
    if (refused ? !strstr(actual, expected + strlen(mark)) : !text_equal(actual, expected))
        fail_msg("\n   input: %.400s\n     got: %.400s\nexpected: %s", input, actual, expected);
}

static inline const char *describe_error(const struct error *error)
{
    assert_int_equal(error->status, STATUS_USAGE);
    const char *where =
        error->where.source ? text_format("%d:%d: ", error->where.line, error->where.column) : "";
    return text_format("error: %s%s; %s", where, error->message, error->help ? error->help : "");
}

struct text_case {
    const char *input, *expected;
};

#define CHECK_CASES(cases, describe)                                                                         \
    for (size_t i = 0; i < COUNT_OF(cases); i++)                                                             \
    check_case((cases)[i].input, describe((cases)[i].input), (cases)[i].expected)

#endif
