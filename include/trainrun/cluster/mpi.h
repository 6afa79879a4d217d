/* Which MPI is in use, told without running anything. */
#ifndef TRAINRUN_CLUSTER_MPI_H
#define TRAINRUN_CLUSTER_MPI_H

#include "trainrun/base/text.h"

enum mpi_flavor { MPI_FLAVOR_OPENMPI4, MPI_FLAVOR_OPENMPI5, MPI_FLAVOR_HYDRA, MPI_FLAVOR_INTEL };
enum mpi_library { MPI_LIBRARY_UNKNOWN, MPI_LIBRARY_OPENMPI, MPI_LIBRARY_MPICH };

/* Of the mpirun on this PATH, which may be NULL; Open MPI 4 where there is none or it cannot be told. */
enum mpi_flavor mpi_flavor(const char *search_path);
/* Intel's mpirun is a Hydra too. */
bool mpi_flavor_is_hydra(enum mpi_flavor flavor);
/* "openmpi4", "openmpi5" or "hydra". */
const char *mpi_flavor_name(enum mpi_flavor flavor);

/* The MPI that an ELF program is linked to. Unknown for scripts and anything else. */
enum mpi_library mpi_library_of(const char *path);

#endif
