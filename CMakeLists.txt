cmake_minimum_required(VERSION 3.25)
project(rma VERSION 0.1.0 DESCRIPTION "One-sided communication runtime" LANGUAGES C)

include(GNUInstallDirs)
include(CTest)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix>=4.2)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.8)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree has the shape of an installation, so that tools find their libraries the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion -Werror)

include(cmake/Formats.cmake)
configure_file(include/rma/config.h.in include/rma/config.h @ONLY)

add_library(rma_headers INTERFACE)
target_include_directories(rma_headers INTERFACE include ${PROJECT_BINARY_DIR}/include)

# Each layer adds its sources to these objects.
add_library(rma_objects OBJECT)
target_include_directories(rma_objects PUBLIC src)
target_link_libraries(rma_objects PUBLIC rma_headers Threads::Threads)
foreach(layer base runtime datatype atomics transport team window info)
    add_subdirectory(src/${layer})
endforeach()

add_library(rma SHARED)
target_link_libraries(rma PRIVATE rma_objects PUBLIC rma_headers)
add_library(rma::rma ALIAS rma)

# The same objects with their hidden symbols in reach, for unit tests.
add_library(rma_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(rma_internal PUBLIC rma_objects)

add_subdirectory(src/mpi)
add_subdirectory(src/shmem)
add_subdirectory(tools)
add_subdirectory(examples)
if(BUILD_TESTING)
    add_subdirectory(tests)
endif()
