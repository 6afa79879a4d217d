/* The settings that mean the same in every recipe. */
#include "trainrun/recipe/recipe.h"

#include <float.h>

#include "trainrun/base/bounds.h"

#define COUNT_UP_TO(most) .type = OPTION_INT, BETWEEN(1, most)

const struct option recipe_standard_options[STANDARD_OPTIONS] = {
    {"gpus", LIST_OF("-n", "--gpus", "--gpus-per-node"), COUNT_UP_TO(MAX_SLOTS), .keyword = "auto",
     .help = "GPUs per node"},
    {"nodes", LIST_OF("-N", "--nodes"), COUNT_UP_TO(MAX_HOSTS), .help = "Nodes"},
    {"batch_size", LIST_OF("-b", "--batch-size"), COUNT_UP_TO(MAX_BATCH), .help = "Batch size per device"},
    {"global_batch_size", LIST_OF("--global-batch-size"), COUNT_UP_TO(MAX_BATCH),
     .help = "Samples per optimiser step over the whole job"},
    {"max_batch_size", LIST_OF("--max-batch-size"), COUNT_UP_TO(MAX_BATCH),
     .help = "Largest batch per device; accumulation makes up the rest"},
    {"grad_accum", LIST_OF("--grad-accum"), COUNT_UP_TO(MAX_BATCH), .help = "Batches per optimiser step"},
    {"model_parallel", LIST_OF("--model-parallel"), COUNT_UP_TO(MAX_BATCH),
     .help = "Devices that share one copy of the model"},
    {"lr", LIST_OF("--lr"), OPTION_FLOAT, BETWEEN(0, DBL_MAX), .help = "Learning rate, before scaling"},
    {"lr_scaling", LIST_OF("--lr-scaling"), .choices = LIST_OF("none", "linear", "sqrt"),
     .help = "How the rate follows the global batch"},
    {"reference_batch", LIST_OF("--reference-batch"), COUNT_UP_TO(MAX_BATCH),
     .help = "Global batch that --lr is meant for"},
    {"precision", LIST_OF("--precision"), .choices = LIST_OF("fp32", "tf32", "fp16", "bf16"),
     .help = "Number format"},
    {"layout", LIST_OF("--layout"), .choices = LIST_OF("NCHW", "NHWC"), .help = "Tensor layout"},
    {"epochs", LIST_OF("--epochs"), OPTION_INT, BETWEEN(0, DBL_MAX), .help = "Epochs to train"},
    {"seed", LIST_OF("--seed"), OPTION_INT, .keyword = "random", .help = "Random seed"},
    {"preset", LIST_OF("--preset"), .metavar = "NAME", .help = "One of the recipe's presets"},
    {"dir", LIST_OF("--dir"), OPTION_PATH, .metavar = "DIR",
     .help = "The model's folder (default: a recipe file's own folder, else .)"},
    {"python", LIST_OF("--python"), OPTION_PATH, .metavar = "PROGRAM",
     .help = "The interpreter (default: the recipe's, else python3)"},
};

const char *const recipe_derived_settings[] = {"world_size", "scaled_lr", NULL};
