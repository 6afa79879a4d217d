# Run by CPack on the staged files: adapts them to Debian and works out the package's dependencies.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(usr "${CPACK_TEMPORARY_DIRECTORY}/usr")

# The packages that hold the libraries of `program`, with the versions its symbols need.
function(library_packages result program)
  # dpkg-shlibdeps insists on a source package's folder.
  set(folder "${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps")
  file(WRITE "${folder}/debian/control" "")
  execute_process(COMMAND dpkg-shlibdeps -O "${program}" WORKING_DIRECTORY "${folder}"
                  OUTPUT_VARIABLE line ERROR_VARIABLE problem OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT line MATCHES "^shlibs:Depends=(.+)")
    message(FATAL_ERROR "A .deb needs the package dpkg-dev, and libraries that come from packages.\n${problem}")
  endif()
  set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()

library_packages(CPACK_DEBIAN_PACKAGE_DEPENDS "${usr}/bin/trainrun")

# What only the demo needs is recommended, so that trainrun does not force an MPI on a cluster that has its own.
if(EXISTS "${usr}/bin/trainrun-demo")
  library_packages(libraries "${usr}/bin/trainrun-demo")
  set(mpirun openmpi-bin)
  if(libraries MATCHES "libmpich")
    set(mpirun mpich)
  endif()
  string(REGEX REPLACE "libc6[^,]*, " "" libraries "${libraries}")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "${libraries}, ${mpirun}, dataset-fashion-mnist")
endif()

file(RENAME "${usr}/share/zsh/site-functions" "${usr}/share/zsh/vendor-completions")
file(RENAME "${usr}/share/doc/trainrun/LICENSE" "${usr}/share/doc/trainrun/copyright")
execute_process(COMMAND gzip -9nr "${usr}/share/man" COMMAND_ERROR_IS_FATAL ANY)
