/* trainrun's own options. Their names are a contract. */
#include "cli.h"

#include "trainrun/base/arena.h"

#define WHOLE(least, most) .type = OPTION_INT, .has_min = true, .min = (least), .has_max = true, .max = (most)
#define SECONDS(least)                                                                                       \
    .type = OPTION_FLOAT, .metavar = "SECONDS", .has_min = true, .min = (least), .has_max = true, .max = 1e9
/* Passed on to the real torchrun, in the spelling that all its versions read. */
#define TORCHRUN(name, ...) "torchrun_" name, LIST_OF(__VA_ARGS__)
#define PLACEMENT "Placement"

static const struct option others[] = {
    {"env", LIST_OF("--env"), .metavar = "NAME=VALUE",
     .help = "Set a variable for the worker, over the recipe's value"},
    {"forward", LIST_OF("--forward"), .metavar = "PATTERN",
     .help = "Send the variables that match to ranks on other hosts"},

    {"launcher", LIST_OF("--launcher"), .choices = launcher_names, .group = PLACEMENT,
     .help = "What starts the ranks"},
    {"launcher_arg", LIST_OF("--launcher-arg"), .metavar = "WORD", .takes_flags = true,
     .help = "One more word for the engine, or for sbatch"},
    {"mpi", LIST_OF("--mpi"), OPTION_SWITCH, .help = "The worker needs MPI"},
    {"hosts", LIST_OF("--hosts"), .metavar = "LIST", .help = "Hosts, as in a:4,b:4 or node[1-4]"},
    {"hostfile", LIST_OF("--hostfile"), .metavar = "FILE",
     .help = "Hosts, in Open MPI's, Hydra's or plain form"},
    {"node_rank", LIST_OF("--node-rank", "--node_rank"), WHOLE(0, MAX_HOSTS - 1),
     .help = "Start only this node's ranks"},
    {"master_addr", LIST_OF("--master-addr", "--master_addr"), .metavar = "HOST", .help = "Rank 0's host"},
    {"master_port", LIST_OF("--master-port", "--master_port"), WHOLE(0, 65535),
     .help = "Rank 0's port (default: a free one)"},
    {"standalone", LIST_OF("--standalone"), OPTION_SWITCH,
     .help = "Start a new job here, whatever job we are in"},
    {"devices", LIST_OF("--devices"), .metavar = "LIST|cpu", .help = "Use only these of the visible devices"},
    {"bind", LIST_OF("--bind"), .choices = bind_mode_names, .help = "Keep each rank on CPUs near its device"},

    {"log_dir", LIST_OF("--log-dir", "--log_dir"), .metavar = "DIR", .group = "Supervision",
     .help = "Keep a log per rank and attempt, and a record"},
    {"tag_output", LIST_OF("--tag-output"), OPTION_SWITCH, .help = "Start each line with its rank"},
    {"show_ranks", LIST_OF("--show-ranks"), .metavar = "LIST",
     .help = "Show only these ranks' output, as in 0,4-7"},
    {"stdin_rank", LIST_OF("--stdin-rank"), WHOLE(0, MAX_RANKS), .help = "The rank that reads stdin",
     .shown_default = "0"},
    {"grace", LIST_OF("--grace"), SECONDS(0), .help = "Time from a request to stop until SIGKILL",
     .shown_default = "30"},
    {"max_restarts", LIST_OF("--max-restarts", "--max_restarts"), WHOLE(0, 1e6),
     .help = "Start the ranks again after a failure", .shown_default = "0"},
    {"hang_timeout", LIST_OF("--hang-timeout"), SECONDS(0.001),
     .help = "Stop the job when no rank has printed for this long"},
    {"requeue", LIST_OF("--requeue"), OPTION_SWITCH,
     .help = "On Slurm's warning, let the ranks checkpoint, then requeue"},

    {"dry_run", LIST_OF("--dry-run"), .choices = LIST_OF("sh", "json"), .bare = "sh", .group = "Modes",
     .help = "Print the plan and start nothing"},
    {"check", LIST_OF("--check"), OPTION_SWITCH, .help = "Report what would fail, and start no worker"},
    {"sbatch", LIST_OF("--sbatch"), OPTION_SWITCH, .help = "Print a Slurm batch script for this command"},
    {"record", LIST_OF("--record"), .metavar = "DIR",
     .help = "Save the plan and a recipe that repeats the run"},
    {"list", LIST_OF("--list"), OPTION_SWITCH, .help = "List the recipes"},
    {"show", LIST_OF("--show"), .metavar = "RECIPE", .help = "Print a recipe"},
    {"sysroot", LIST_OF("--sysroot"), .metavar = "DIR", .help = "Probe this folder in place of the machine"},
    {"quiet", LIST_OF("-q", "--quiet"), OPTION_SWITCH,
     .help = "Print no launch line and no notes; warnings stay"},
    {"help", LIST_OF("-h", "--help"), OPTION_SWITCH, .help = "Show this help; after a recipe, the recipe's"},
    {"version", LIST_OF("--version"), OPTION_SWITCH, .help = "Show the version"},

    {"nproc_per_node", LIST_OF("--nproc-per-node", "--nproc_per_node"), .metavar = "N|auto|gpu|cpu",
     .group = "As in torchrun", .help = "Processes per node"},
    {"nnodes", LIST_OF("--nnodes"), .metavar = "N|MIN:MAX",
     .help = "Nodes; a range runs the real torchrun, as the --rdzv flags do"},
    {"module", LIST_OF("-m", "--module"), OPTION_SWITCH, .help = "What follows is a Python module"},
    {"no_python", LIST_OF("--no-python", "--no_python"), OPTION_SWITCH, .help = "What follows is a program"},
    {"redirects", LIST_OF("-r", "--redirects"), .metavar = "STREAMS",
     .help = "Send stdout (1), stderr (2) or both (3) to the logs only"},
    {"tee", LIST_OF("-t", "--tee"), .metavar = "STREAMS", .help = "Show them too, tagged with the rank"},
    {"local_ranks_filter", LIST_OF("--local-ranks-filter", "--local_ranks_filter"), .metavar = "LIST",
     .help = "Show only these local ranks' output"},
    {TORCHRUN("rdzv_backend", "--rdzv-backend", "--rdzv_backend"), .help = NULL},
    {TORCHRUN("rdzv_endpoint", "--rdzv-endpoint", "--rdzv_endpoint"), .help = NULL},
    {TORCHRUN("rdzv_id", "--rdzv-id", "--rdzv_id"), .help = NULL},
    {TORCHRUN("rdzv_conf", "--rdzv-conf", "--rdzv_conf"), .help = NULL},
    {TORCHRUN("monitor_interval", "--monitor-interval", "--monitor_interval"), .help = NULL},
    {TORCHRUN("start_method", "--start-method", "--start_method"), .help = NULL},
    {TORCHRUN("event_log_handler", "--event-log-handler", "--event_log_handler"), .help = NULL},
    {TORCHRUN("role", "--role"), .help = NULL},
    {TORCHRUN("duplicate_stdout_filters", "--duplicate-stdout-filters", "--duplicate_stdout_filters"),
     .help = NULL},
    {TORCHRUN("duplicate_stderr_filters", "--duplicate-stderr-filters", "--duplicate_stderr_filters"),
     .help = NULL},
    {TORCHRUN("local_addr", "--local-addr", "--local_addr"), .help = NULL},
    {TORCHRUN("logs_specs", "--logs-specs", "--logs_specs"), .help = NULL},
    {TORCHRUN("numa_binding", "--numa-binding", "--numa_binding"), .help = NULL},
    {TORCHRUN("signals_to_handle", "--signals-to-handle", "--signals_to_handle"), .help = NULL},
    {TORCHRUN("shutdown_timeout", "--shutdown-timeout", "--shutdown_timeout"), .help = NULL},
    {TORCHRUN("virtual_local_rank", "--virtual-local-rank", "--virtual_local_rank"), OPTION_SWITCH,
     .help = NULL},
    {"run_path", LIST_OF("--run-path", "--run_path"), OPTION_SWITCH, .help = NULL},
};

struct options own_options(void)
{
    struct options options = {arena_alloc(STANDARD_OPTIONS + COUNT_OF(others), sizeof(const struct option *)),
                              0};
    struct option *settings = arena_alloc(STANDARD_OPTIONS, sizeof *settings);
    for (size_t i = 0; i < STANDARD_OPTIONS; i++) {
        const struct option *standard = &recipe_standard_options[i];
        /* Numbers stay text here: the recipe decides their range, and whether their spelling is kept. */
        settings[i] = *standard;
        settings[i].type = OPTION_TEXT;
        settings[i].metavar = standard->metavar              ? standard->metavar
                              : standard->type == OPTION_INT ? "N"
                                                             : "X";
        settings[i].group = i == 0 ? "Settings" : i == STANDARD_SETTINGS ? "Worker" : NULL;
        options.items[options.count++] = &settings[i];
    }
    for (size_t i = 0; i < COUNT_OF(others); i++)
        options.items[options.count++] = &others[i];
    return options;
}

bool is_placement_flag(const char *flag)
{
    const char *group = NULL;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        group = others[i].group ? others[i].group : group;
        if (text_index(flag, others[i].flags) >= 0)
            return text_equal(group, PLACEMENT) ||
                   text_index(others[i].name, LIST_OF("nproc_per_node", "nnodes", "check", "sbatch")) >= 0;
    }
    return text_index(flag, LIST_OF("-n", "--nodes", "--gpus-per-node")) >= 0;
}

const char *own_help(void)
{
    struct buffer out = {0};
    buffer_add(
        &out,
        "usage: trainrun [OPTIONS] RECIPE [WORDS...]\n"
        "       trainrun [OPTIONS] SCRIPT.py [WORDS...]\n"
        "       trainrun [OPTIONS] PATH/TO/PROGRAM [WORDS...]\n"
        "       trainrun [OPTIONS] -- PROGRAM [WORDS...]\n\n"
        "Launch a training job. trainrun's options come first; WORDS belong to the recipe or the worker.\n"
        "RECIPE is a name (see --list) or a .yaml, .yml or .json file.\n");
    options_add_help(&out, own_options());
    buffer_add(&out, "\nMore in trainrun(1) and trainrun-recipe(5).\n");
    return buffer_text(&out);
}
