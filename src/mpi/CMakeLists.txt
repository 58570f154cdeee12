# One shim for each ABI family whose header is found, the stand-in that chooses among them, and rma-mpi.

set(peers "$ENV{HOME}/.cache/rma-peers")
if(DEFINED ENV{RMA_PEERS})
    set(peers "$ENV{RMA_PEERS}")
endif()
set(RMA_PEERS "${peers}" CACHE PATH "A folder of further MPI installations, such as mpich5 and openmpi5")
pkg_check_modules(OPENMPI QUIET ompi-c)
pkg_check_modules(MPICH QUIET mpich)
file(GLOB peer_includes "${RMA_PEERS}/*/include")
find_path(RMA_OPENMPI_INCLUDE_DIR mpi.h HINTS ${OPENMPI_INCLUDE_DIRS} ${OPENMPI_INCLUDEDIR} NO_DEFAULT_PATH
    DOC "The folder of Open MPI's mpi.h")
find_path(RMA_MPICH_INCLUDE_DIR mpi.h HINTS ${MPICH_INCLUDE_DIRS} ${MPICH_INCLUDEDIR} NO_DEFAULT_PATH
    DOC "The folder of MPICH's mpi.h")
find_path(RMA_ABI_INCLUDE_DIR mpi_abi.h HINTS ${RMA_MPICH_INCLUDE_DIR} ${peer_includes}
    DOC "The folder of an mpi.h for the MPI 5 standard ABI")

add_library(mpi_family OBJECT family.c)
add_library(mpi_exports OBJECT exports.c ../linker/object.c sanitizers.c)
add_custom_target(mpi_shims)

function(rma_add_shim family)
    add_library(rma_mpi_${family} SHARED ${ARGN})
    target_link_libraries(rma_mpi_${family} PRIVATE mpi_family mpi_exports Threads::Threads ${CMAKE_DL_LIBS})
    # exports.c counts the symbols by the SysV hash table, and writes to their pages, which must hold no code.
    target_link_options(rma_mpi_${family} PRIVATE LINKER:--hash-style=both LINKER:-z,separate-code)
    add_dependencies(mpi_shims rma_mpi_${family})
    install(TARGETS rma_mpi_${family})
endfunction()

foreach(family openmpi mpich abi)
    string(TOUPPER ${family} FAMILY)
    rma_optional(${FAMILY} "Shim ${family}" "${RMA_${FAMILY}_INCLUDE_DIR}" "its mpi.h (RMA_${FAMILY}_INCLUDE_DIR)")
    if(NOT RMA_BUILD_${FAMILY})
        continue()
    endif()
    # A file calls only those before it.
    rma_add_shim(${family} table.c host.c errors.c progress.c hints.c predefined.c datatype.c decode.c groups.c window.c handlers.c
        arrivals.c lifetime.c messages.c checking.c attributes.c counters.c deferred.c epochs.c requests.c access.c notified.c
        mpix.c create.c queries.c memory.c spawn.c fortran.c)
    if(NOT family STREQUAL openmpi)
        target_sources(rma_mpi_${family} PRIVATE blocking.c)
    endif()
    target_include_directories(rma_mpi_${family} SYSTEM PRIVATE ${RMA_${FAMILY}_INCLUDE_DIR})
    target_compile_definitions(rma_mpi_${family} PRIVATE SHIM_FAMILY="${family}" SHIM_${FAMILY}
        $<$<STREQUAL:${family},abi>:MPI_ABI>)
    # MPI_Info_get is deprecated, but its successor is not in every host.
    target_compile_options(rma_mpi_${family} PRIVATE -Wno-deprecated-declarations)
    target_link_libraries(rma_mpi_${family} PRIVATE rma)
endforeach()

rma_add_shim(any select.c)

add_executable(rma-mpi rma-mpi.c)
target_link_libraries(rma-mpi PRIVATE mpi_family rma_headers)
add_dependencies(rma-mpi mpi_shims)
install(TARGETS rma-mpi)

include(Hosts.cmake)
