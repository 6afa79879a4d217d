/* --check: everything that would fail later, each with its fix. It starts no worker and writes nothing. */
#include "launching.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "system.h"
#include "trainrun/base/env.h"
#include "trainrun/base/number.h"
#include "trainrun/machine/rlimit.h"
#include "trainrun/machine/shm.h"

struct checker {
    struct machine machine;
    const char *prefix; /* names the host, where several report */
    int problems;
};

static void report(struct checker *checker, bool fails, const char *what, const char *fix)
{
    checker->problems += fails;
    printf("%s%s: %s\n%s    fix: %s\n", checker->prefix, fails ? "problem" : "warning", what, checker->prefix,
           fix);
}

static void report_unless(struct checker *checker, bool ok, const struct error *error)
{
    if (!ok)
        report(checker, true, error->message,
               error->help ? error->help : "build or install it, or correct the path");
}

static void check_readable(struct checker *checker, const char *kind, const char *path, const char *probed)
{
    if (access(probed, R_OK) != 0)
        report(checker, true, text_format("cannot read the %s '%s': %s", kind, path, strerror(errno)),
               text_equal(kind, "script") ? "correct the path; a recipe takes the model's folder from --dir"
                                          : "put the data there, or correct the option that names it");
}

static void check_files(struct checker *checker, const struct needs *needs)
{
    struct error error;
    for (size_t i = 0; i < needs->programs.count; i++)
        report_unless(checker, can_find_program(needs->programs.items[i], &error), &error);
    if (needs->script)
        check_readable(checker, "script", needs->script, needs->script);
    for (size_t i = 0; i < needs->reads.count; i++)
        check_readable(checker, "data", needs->reads.items[i],
                       machine_path(&checker->machine, needs->reads.items[i]));
    for (size_t i = 0; i < needs->writes.count; i++)
        report_unless(checker, can_write_in(needs->writes.items[i], &error), &error);
}

static void check_devices(struct checker *checker, int wanted)
{
    struct devices devices;
    struct error error;
    if (!devices_find(&checker->machine, &devices, &error))
        report_unless(checker, false, &error);
    else if (devices.count < (size_t)wanted)
        report(checker, devices.count,
               text_format("%d GPU%s needed, but %zu can be used%s", wanted, wanted == 1 ? " is" : "s are",
                           devices.count, devices.mask ? text_format(" under %s", devices.mask) : ""),
               "ask for fewer with --gpus, or add --devices cpu to train without");
}

static void check_limits(struct checker *checker, const struct needs *needs)
{
    long long shm = shm_bytes(&checker->machine);
    const char *locked = rlimit_locked_memory_problem(&checker->machine);
    if (shm >= 0 && shm < SHM_SMALL_BYTES)
        report(checker, needs->ranks > 1,
               text_format("/dev/shm has only %lld MiB for NCCL and the data loaders", shm >> 20),
               "start the container with --shm-size=8g or --ipc=host");
    if (rlimit_open_files() < FEW_OPEN_FILES)
        report(checker, true,
               text_format("the open-file limit is %llu, which data loaders soon reach", rlimit_open_files()),
               "raise the hard limit (ulimit -Hn), or start the container with --ulimit nofile=65536");
    if (locked)
        report(checker, true, locked,
               "run 'ulimit -l unlimited', or start the container with --ulimit memlock=-1");
    for (const char *const *name = LIST_OF("OMP_PROC_BIND", "KMP_AFFINITY", "GOMP_CPU_AFFINITY"); *name;
         name++)
        if (getenv(*name))
            report(checker, false,
                   text_format("%s=%s can confine each rank to one CPU", *name, getenv(*name)),
                   "unset it, and use --bind");
}

static void check_machine(struct checker *checker, const struct needs *needs)
{
    check_files(checker, needs);
    if (needs->devices)
        check_devices(checker, needs->devices);
    check_limits(checker, needs);
}

/* The words are: sysroot, devices, ranks, port, then pairs of a kind and a path. */
int check_node(struct words words, const struct machine *machine)
{
    struct checker checker = {*machine, text_format("%s: ", system_host_name()), 0};
    struct needs needs = {0};
    struct error error;
    int port;
    if (words.count < 4 || !number_parse_count(words.items[1], 0, MAX_SLOTS, &needs.devices) ||
        !number_parse_count(words.items[2], 0, MAX_SLOTS, &needs.ranks) ||
        !number_parse_count(words.items[3], 0, 65535, &port))
        return STATUS_USAGE;
    checker.machine.sysroot = words.items[0];
    for (size_t i = 4; i + 1 < words.count; i += 2) {
        const char *kind = words.items[i], *path = words.items[i + 1];
        if (text_equal(kind, "script"))
            needs.script = path;
        else
            words_add(text_equal(kind, "run")    ? &needs.programs
                      : text_equal(kind, "read") ? &needs.reads
                                                 : &needs.writes,
                      path);
    }
    check_machine(&checker, &needs);
    if (text_equal(getenv("SLURM_NODEID"), "0"))
        report_unless(&checker, can_claim_port(port, &error), &error);
    if (!checker.problems)
        printf("%sno problem found\n", checker.prefix);
    return checker.problems ? STATUS_CHECK_FAILED : 0;
}

static void add_pairs(struct words *words, const char *kind, struct words paths)
{
    for (size_t i = 0; i < paths.count; i++)
        WORDS_ADD(words, kind, paths.items[i]);
}

static void check_every_node(struct checker *checker, const struct plan *plan, const char *trainrun)
{
    const struct needs *needs = &plan->needs;
    struct job job = plan->job;
    struct table changes = {0};
    struct engine_command command = {.inherited = checker->machine.env, .env = &changes};
    struct error error;
    job.task_per_node = true;
    job.needs_mpi = job.uneven = job.hosts_given = false;
    job.extra = (struct words){0};
    WORDS_ADD(&job.extra, "--kill-on-bad-exit=0", "--quiet");
    if (!can_find_program("srun", &error) || !launcher_srun(&job, &command, &error)) {
        report_unless(checker, false, &error);
        return;
    }
    change_environment(&changes);
    struct words *words = &command.words;

    WORDS_ADD(words, trainrun, STAGE_FLAG, "check", checker->machine.sysroot,
              number_format_int(plan->job.uneven ? 0 : needs->devices), number_format_int(needs->ranks),
              job.master_port ? job.master_port : "0");
    WORDS_ADD(words, needs->script ? "script" : NULL, needs->script);
    add_pairs(words, "run", needs->programs);
    add_pairs(words, "read", needs->reads);
    add_pairs(words, "write", needs->writes);
    int status = run_command(*words, -1);
    if (status == STATUS_CHECK_FAILED)
        checker->problems++;
    else if (status)
        report(checker, true,
               text_format("the nodes could not be checked: srun ended with status %d", status),
               text_format("see its message; every node needs trainrun at %s", trainrun));
}

static void check_engine(struct checker *checker, const struct plan *plan)
{
    const struct job *job = &plan->job;
    struct error error;
    if (job->launcher > LAUNCHER_LOCAL)
        report_unless(checker, can_find_program(plan->argv.items[0], &error), &error);
    if (job->launcher == LAUNCHER_HOROVODRUN && !words_contain(plan->argv, "--gloo") &&
        mpi_flavor(checker->machine.env) == MPI_FLAVOR_OPENMPI5)
        report(checker, true, "horovodrun cannot drive Open MPI 5, whose mpirun is first on PATH",
               "add --launcher mpirun, or put Open MPI 4 or MPICH first on PATH");
    if (job->around->gpus_per_task && job->gpus > 1)
        report(checker, job->around->standing == STANDING_RANK,
               "Slurm binds GPUs to tasks, so a rank may see only its own, which breaks LOCAL_RANK and NCCL",
               "ask for --gpus-per-node instead of --gpus-per-task");
    for (size_t i = 0; i < plan->step_count; i++)
        if (!strchr(plan->steps[i].argv.items[0], '/') &&
            !words_contain(plan->needs.programs, plan->steps[i].argv.items[0]))
            report_unless(checker, can_find_program(plan->steps[i].argv.items[0], &error), &error);
    report_unless(checker, can_claim_port(plan->claimed_port, &error), &error);
    struct words folders = written_folders(plan);
    for (size_t i = 0; i < folders.count; i++)
        report_unless(checker, can_write_in(folders.items[i], &error), &error);
}

int check_plan(const struct plan *planned, const struct machine *machine, const char *trainrun)
{
    struct checker checker = {*machine, "", 0};
    struct plan plan = with_absolute_roots(planned);
    struct error error;
    if (!enter_plan(&plan, &error)) {
        report(&checker, true, error.message, "create it, or name the model's folder with --dir");
        return STATUS_CHECK_FAILED;
    }
    struct table env = env_from(environ);
    checker.machine.env = &env;
    /* Ranks of an srun task see only their own share. */
    if (plan.job.around->standing == STANDING_RANK && plan.job.around->gpus_per_task)
        plan.needs.devices = 0;
    check_engine(&checker, &plan);
    if (plan.job.around->standing == STANDING_ALLOCATION && plan.job.launcher > LAUNCHER_LOCAL) {
        check_every_node(&checker, &plan, trainrun);
    } else {
        check_machine(&checker, &plan.needs);
        if (plan.job.hosts_given || plan.job.launcher == LAUNCHER_SRUN)
            report(&checker, false, "only this machine was checked",
                   "run --check on the other hosts too, or inside a Slurm allocation");
    }
    puts(checker.problems ? "the launch would fail" : "ready to launch");
    return checker.problems ? STATUS_CHECK_FAILED : 0;
}
