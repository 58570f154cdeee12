cmake_minimum_required(VERSION 3.25)
project(rma VERSION 0.1.0 DESCRIPTION "One-sided communication runtime" LANGUAGES C)

include(cmake/Compiler.cmake)
include(cmake/Install.cmake)
include(cmake/Summary.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix>=4.2)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.8)
find_path(RMA_UTHASH_INCLUDE_DIR uthash.h REQUIRED DOC "The folder of uthash.h and utlist.h (uthash-dev)")
include_directories(SYSTEM ${RMA_UTHASH_INCLUDE_DIR})
rma_summary(PMIx ${PMIX_VERSION})
rma_summary(hwloc ${HWLOC_VERSION})

include(cmake/Cuda.cmake)
include(cmake/Formats.cmake)
configure_file(include/rma/config.h.in include/rma/config.h @ONLY)

add_library(rma_headers INTERFACE)
target_include_directories(rma_headers INTERFACE include ${PROJECT_BINARY_DIR}/include)

# Each layer adds its sources to these objects.
add_library(rma_objects OBJECT)
target_include_directories(rma_objects PUBLIC src)
target_link_libraries(rma_objects PUBLIC rma_headers Threads::Threads)
foreach(layer base runtime datatype atomics memory transport channel team region protocol window check observe info)
    add_subdirectory(src/${layer})
endforeach()

add_library(rma SHARED)
add_library(rma::rma ALIAS rma)
target_link_libraries(rma PRIVATE rma_objects PUBLIC $<BUILD_INTERFACE:rma_headers>)
# It is never unloaded, since PMIx's thread and an exit handler may call into it.
target_link_options(rma PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/rma.map LINKER:-z,nodelete
                                LINKER:-Bsymbolic-functions)
set(late_library_folders ${PMIX_LIBRARY_DIRS} ${HWLOC_LIBRARY_DIRS})
list(REMOVE_ITEM late_library_folders ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
set_target_properties(rma PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}
    LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/rma.map
    INSTALL_RPATH "${late_library_folders}")
install(TARGETS rma EXPORT rma INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# The same objects with their hidden symbols in reach, for unit tests.
add_library(rma_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(rma_internal PUBLIC rma_objects)

add_subdirectory(src/mpi)
add_subdirectory(src/armci)
add_subdirectory(src/shmem)
add_subdirectory(src/coarray)
add_subdirectory(tools)
if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(docs)
    include(cmake/Package.cmake)
    set(CMAKE_BUILD_WITH_INSTALL_RPATH OFF) # the rest is not installed
    option(BUILD_TESTING "Build the tests" ON)
    enable_testing()
    add_subdirectory(examples)
    add_subdirectory(bench)
    pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
    if(NOT BUILD_TESTING)
        rma_summary(Tests "no: BUILD_TESTING is off")
    elseif(NOT CMOCKA_FOUND)
        rma_summary(Tests "no: needs cmocka (libcmocka-dev)")
    else()
        rma_summary(Tests yes)
        add_subdirectory(tests)
    endif()
endif()
rma_print_summary()
