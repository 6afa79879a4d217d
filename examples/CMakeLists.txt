# The examples sit beside the trainrun binary, which looks for them there.
configure_file(torch_resnet.py "${PROJECT_BINARY_DIR}/examples/torch_resnet.py" COPYONLY)

# The demo is tied to this machine's MPI, and a static build is for any machine.
if(TRAINRUN_STATIC)
  return()
endif()

# The demo must use the MPI whose mpirun will start it. Debian chooses the default mpicc and the default
# mpirun separately, so with two MPIs installed they can differ.
find_program(MPI_RUN mpirun NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
if(MPI_RUN AND NOT MPI_C_COMPILER)
  get_filename_component(folder "${MPI_RUN}" DIRECTORY)
  get_filename_component(program "${MPI_RUN}" REALPATH)
  set(flavour openmpi)
  if(program MATCHES "hydra$")
    set(flavour mpich)
  endif()
  find_program(MPI_C_COMPILER NAMES mpicc.${flavour} mpicc PATHS "${folder}" NO_DEFAULT_PATH)
endif()
find_package(MPI QUIET COMPONENTS C)
find_package(ZLIB QUIET)

if(NOT MPI_C_FOUND)
  message(WARNING "MPI is missing, so the demo is left out. Install the package libopenmpi-dev or libmpich-dev.")
endif()
if(NOT ZLIB_FOUND)
  message(WARNING "zlib is missing, so the demo is left out. Install the package zlib1g-dev.")
endif()
if(NOT MPI_C_FOUND OR NOT ZLIB_FOUND)
  return()
endif()

add_executable(trainrun-demo demo.c)
target_link_libraries(trainrun-demo PRIVATE MPI::MPI_C ZLIB::ZLIB m)
# CMake pads a build-tree library path with an empty entry, which would search the current folder.
set_target_properties(trainrun-demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
                                               BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS trainrun-demo)
if(TRAINRUN_SANITIZE OR TRAINRUN_FUZZ)
  # MPI libraries leak by design, and the tests that train would crawl.
  target_compile_options(trainrun-demo PRIVATE -fno-sanitize=all)
  target_link_options(trainrun-demo PRIVATE -fno-sanitize=all)
endif()
