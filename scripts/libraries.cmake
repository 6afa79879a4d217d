# The targets CJSON and YAML: the system's libraries, or pinned releases that are fetched and compiled in.

# import_library(TARGET HEADER LIBRARY) makes the target if the system has both files.
function(import_library target header library)
  find_path(${target}_INCLUDE_DIR ${header})
  find_library(${target}_LIBRARY ${library})
  if(${target}_INCLUDE_DIR AND ${target}_LIBRARY)
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${${target}_LIBRARY}"
                                               INTERFACE_INCLUDE_DIRECTORIES "${${target}_INCLUDE_DIR}")
  endif()
endfunction()

# Sets `source` to the unpacked release. Its own CMake files stay unused: they would install themselves, and
# CMake 4 refuses libyaml's.
function(fetch_release name url sha256 licence)
  cmake_minimum_required(VERSION 3.18...3.25)
  include(FetchContent)
  FetchContent_Declare(${name} URL "${url}" URL_HASH SHA256=${sha256} SOURCE_SUBDIR no-cmake-files-here)
  FetchContent_MakeAvailable(${name})
  install(FILES "${${name}_SOURCE_DIR}/${licence}" DESTINATION "${CMAKE_INSTALL_DOCDIR}" RENAME LICENSE.${name})
  set(source "${${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

function(fetch_cjson)
  fetch_release(cjson https://github.com/DaveGamble/cJSON/archive/refs/tags/v1.7.18.tar.gz
                3aa806844a03442c00769b83e99970be70fbef03735ff898f4811dd03b9f5ee5 LICENSE)
  configure_file("${source}/cJSON.h" fetched/cjson/cJSON.h COPYONLY)
  add_library(CJSON STATIC "${source}/cJSON.c")
  target_include_directories(CJSON SYSTEM INTERFACE "${PROJECT_BINARY_DIR}/fetched")
endfunction()

function(fetch_libyaml)
  fetch_release(libyaml https://github.com/yaml/libyaml/releases/download/0.2.5/yaml-0.2.5.tar.gz
                c642ae9b75fee120b2d96c712538bd2cf283228d2337df2cf2988e3c02678ef4 License)
  file(GLOB files "${source}/src/*.c")
  add_library(YAML STATIC ${files})
  target_include_directories(YAML SYSTEM PUBLIC "${source}/include")
  target_compile_definitions(YAML PRIVATE _GNU_SOURCE YAML_VERSION_MAJOR=0 YAML_VERSION_MINOR=2 YAML_VERSION_PATCH=5
                                          YAML_VERSION_STRING="0.2.5")
endfunction()

function(require_fetching library package)
  if(NOT TRAINRUN_FETCH AND NOT TRAINRUN_STATIC)
    message(FATAL_ERROR "${library} is missing. Install the package ${package}, name a prefix that has it with "
                        "-DCMAKE_PREFIX_PATH=DIR, or let CMake download it with -DTRAINRUN_FETCH=ON.")
  endif()
endfunction()

# Few systems have both as archives, and those that they have may be for another C library.
if(NOT TRAINRUN_STATIC)
  import_library(CJSON cjson/cJSON.h cjson)
  import_library(YAML yaml.h yaml)
endif()
if(NOT TARGET CJSON)
  require_fetching(cJSON libcjson-dev)
  fetch_cjson()
endif()
if(NOT TARGET YAML)
  require_fetching(libyaml libyaml-dev)
  fetch_libyaml()
endif()
