#include "survey.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "preflight.h"
#include "trainrun/base/env.h"
#include "trainrun/base/number.h"
#include "trainrun/base/placeholder.h"
#include "trainrun/machine/devices.h"
#include "trainrun/machine/rlimit.h"
#include "trainrun/machine/shm.h"

void survey_report(struct survey *survey, enum finding finding, const char *what, const char *fix)
{
    survey->problems += finding == FINDING_PROBLEM;
    printf("%s%s: %s\n", survey->prefix, finding == FINDING_PROBLEM ? "problem" : "warning",
           placeholder_show(what));
    printf("%s    fix: %s\n", survey->prefix, placeholder_show(fix));
}

void survey_report_error(struct survey *survey, const struct error *error)
{
    survey_report(survey, FINDING_PROBLEM, error->message,
                  error->help ? error->help : "build or install it, or correct the path");
}

/* Each distinct text that one of the ranks would make of `texts`. */
static struct words for_each_rank(struct words texts, struct surveyed_ranks ranks)
{
    struct table distinct = {0};
    for (size_t i = 0; i < texts.count; i++) {
        int count = placeholder_per_rank(texts.items[i]) ? ranks.count : 1;
        for (int rank = 0; rank < count; rank++) {
            const char *values[PLACEHOLDER_COUNT] = {
                [PLACEHOLDER_RANK] = ranks.first < 0 ? NULL : number_format_int(ranks.first + rank),
                [PLACEHOLDER_LOCAL_RANK] = number_format_int(ranks.first_local + rank),
                [PLACEHOLDER_NODE_RANK] = ranks.node < 0 ? NULL : number_format_int(ranks.node),
            };
            table_set(&distinct, placeholder_fill(texts.items[i], values), "");
        }
    }
    return table_keys(&distinct);
}

static void survey_readable(struct survey *survey, const char *kind, const char *path, const char *probed,
                            const char *fix)
{
    if (placeholder_any_in(path))
        survey_report(
            survey, FINDING_WARNING,
            text_format("the %s '%s' was not checked, since its path is known only at launch", kind, path),
            "see to it yourself");
    else if (access(probed, R_OK) != 0)
        survey_report(survey, FINDING_PROBLEM,
                      text_format("cannot read the %s '%s': %s", kind, path, strerror(errno)), fix);
}

static void survey_files(struct survey *survey, const struct needs *needs, struct surveyed_ranks ranks)
{
    struct words programs = for_each_rank(needs->programs, ranks), reads = for_each_rank(needs->reads, ranks),
                 writes = for_each_rank(needs->writes, ranks);
    struct words scripts = for_each_rank(needs->scripts, ranks);
    struct error error;
    for (size_t i = 0; i < programs.count; i++)
        if (!preflight_program(programs.items[i], &error))
            survey_report_error(survey, &error);
    for (size_t i = 0; i < scripts.count; i++)
        survey_readable(survey, "script", scripts.items[i], scripts.items[i],
                        "correct the path; a recipe takes the model's folder from --dir");
    for (size_t i = 0; i < reads.count; i++)
        survey_readable(survey, "data", reads.items[i], machine_path(&survey->machine, reads.items[i]),
                        "put the data there, or correct the option that names it");
    for (size_t i = 0; i < writes.count; i++)
        if (!preflight_folder(writes.items[i], &error))
            survey_report_error(survey, &error);
}

static void survey_devices(struct survey *survey, int wanted)
{
    struct devices devices;
    struct error error;
    if (!devices_find(&survey->machine, &devices, &error)) {
        survey_report_error(survey, &error);
    } else if (devices.count < (size_t)wanted) {
        const char *what =
            text_format("%d GPU%s needed, but %zu can be used%s", wanted, wanted == 1 ? " is" : "s are",
                        devices.count, devices.mask ? text_format(" under %s", devices.mask) : "");
        /* With none at all, the launch goes on without. */
        survey_report(survey, devices.count ? FINDING_PROBLEM : FINDING_WARNING, what,
                      "ask for fewer with --gpus, or add --devices cpu to train without");
    }
}

static void survey_limits(struct survey *survey, int ranks)
{
    long long shm = shm_bytes(&survey->machine);
    const char *locked = rlimit_locked_memory_problem(&survey->machine);
    if (shm >= 0 && shm < SHM_SMALL_BYTES)
        survey_report(survey, ranks > 1 ? FINDING_PROBLEM : FINDING_WARNING,
                      text_format("/dev/shm has only %lld MiB for NCCL and the data loaders", shm >> 20),
                      "start the container with --shm-size=8g or --ipc=host");
    if (rlimit_open_files() < FEW_OPEN_FILES)
        survey_report(
            survey, FINDING_PROBLEM,
            text_format("the open-file limit is %llu, which data loaders soon reach", rlimit_open_files()),
            "raise the hard limit (ulimit -Hn), or start the container with --ulimit nofile=65536");
    if (locked)
        survey_report(survey, FINDING_PROBLEM, locked,
                      "run 'ulimit -l unlimited', or start the container with --ulimit memlock=-1");
    for (const char *const *name = LIST_OF("OMP_PROC_BIND", "KMP_AFFINITY", "GOMP_CPU_AFFINITY"); *name;
         name++)
        if (env_get(survey->machine.env, *name))
            survey_report(
                survey, FINDING_WARNING,
                text_format("%s can confine each rank to one CPU", env_show(survey->machine.env, *name)),
                "unset it, and use --bind");
}

void survey_machine(struct survey *survey, const struct needs *needs, struct surveyed_ranks ranks)
{
    survey_files(survey, needs, ranks);
    if (needs->devices)
        survey_devices(survey, needs->devices);
    survey_limits(survey, needs->ranks);
}
