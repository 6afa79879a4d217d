/* mpirun's real name is the best evidence, then what a wrapper script runs. Its neighbours come last, since a
 * distribution may keep several MPIs in one folder. */
#include "trainrun/cluster/mpi.h"

#include <string.h>

#include "trainrun/base/arena.h"
#include "trainrun/base/file.h"
#include "trainrun/base/path.h"

enum { LARGEST_WRAPPER = 16 * 1024 };

struct sign {
    const char *name;
    enum mpi_flavor flavor;
};

static const struct sign *sign_in_name(const char *path)
{
    /* Debian's mpirun.openmpi is a link to orterun up to version 4, and a program of its own from 5. */
    static const struct sign names[] = {
        {"orterun", MPI_FLAVOR_OPENMPI4},    {"prterun", MPI_FLAVOR_OPENMPI5},
        {"prte", MPI_FLAVOR_OPENMPI5},       {"mpirun.openmpi", MPI_FLAVOR_OPENMPI5},
        {"mpiexec.hydra", MPI_FLAVOR_HYDRA}, {"mpirun.mpich", MPI_FLAVOR_HYDRA},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(path_name(path), names[i].name))
            return &names[i];
    return NULL;
}

static const struct sign *sign_beside(const char *path)
{
    /* Open MPI 5 may use a PRRTE that is installed elsewhere, which leaves only ompi_info to go by. */
    static const struct sign neighbours[] = {{"prterun", MPI_FLAVOR_OPENMPI5},
                                             {"orterun", MPI_FLAVOR_OPENMPI4},
                                             {"ompi_info", MPI_FLAVOR_OPENMPI5},
                                             {"mpiexec.hydra", MPI_FLAVOR_HYDRA}};
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        if (file_exists(text_format("%s/%s", path_folder(path), neighbours[i].name)))
            return &neighbours[i];
    return NULL;
}

static const struct sign *sign_of_word(const char *word)
{
    const char *name = path_name(word);
    bool launcher = text_starts_with(name, "mpirun") || text_starts_with(name, "mpiexec");
    const char *path = launcher && *word == '/' ? file_resolve(word) : NULL;
    if (!path)
        return text_equal(name, "mpirun.openmpi") ? NULL : sign_in_name(word);
    const struct sign *sign = sign_in_name(path);
    return sign ? sign : sign_beside(path);
}

/* The first launcher that a script names outside its comments. */
static const struct sign *sign_in_script(const char *path)
{
    const char *text = file_read(path, LARGEST_WRAPPER, NULL);
    const struct sign *sign = NULL;
    if (!text || !text_starts_with(text, "#!"))
        return NULL;
    while (*text && !sign) {
        size_t length = strcspn(text, *text == '#' ? "\n" : " \t\n\"'=;()");
        if (length && *text != '#')
            sign = sign_of_word(text_slice(text, length));
        text += length ? length : 1;
    }
    return sign;
}

enum mpi_flavor mpi_flavor(const char *search_path)
{
    const char *found = file_find_program("mpirun", search_path);
    const char *path = found ? file_resolve(found) : NULL;
    if (!path)
        return MPI_FLAVOR_OPENMPI4;
    if (file_exists(path_join(path_folder(path), "impi_info")))
        return MPI_FLAVOR_INTEL;
    const struct sign *sign = sign_in_name(path);
    if (!sign)
        sign = sign_in_script(path);
    if (!sign)
        sign = sign_beside(path);
    return sign ? sign->flavor : MPI_FLAVOR_OPENMPI4;
}

bool mpi_flavor_is_hydra(enum mpi_flavor flavor)
{
    return flavor == MPI_FLAVOR_HYDRA || flavor == MPI_FLAVOR_INTEL;
}

const char *mpi_flavor_name(enum mpi_flavor flavor)
{
    if (mpi_flavor_is_hydra(flavor))
        return "hydra";
    return flavor == MPI_FLAVOR_OPENMPI4 ? "openmpi4" : "openmpi5";
}
