# Finds the MPIs that the examples and tests are built for, and lists them in RMA_MPI_HOSTS. Each NAME has a
# target mpi_host_NAME with the properties FAMILY, MPIRUN and LIBRARY. The shims themselves need only headers.
set(hosts)

macro(rma_add_host name family include_dir library mpirun)
    if(EXISTS "${library}" AND EXISTS "${mpirun}" AND TARGET rma_mpi_${family})
        add_library(mpi_host_${name} INTERFACE)
        target_include_directories(mpi_host_${name} SYSTEM INTERFACE ${include_dir})
        target_compile_definitions(mpi_host_${name} INTERFACE $<$<STREQUAL:${family},abi>:MPI_ABI>)
        target_link_libraries(mpi_host_${name} INTERFACE ${library})
        set_target_properties(mpi_host_${name} PROPERTIES FAMILY ${family} MPIRUN ${mpirun} LIBRARY ${library})
        list(APPEND hosts ${name})
    endif()
endmacro()

find_program(RMA_OPENMPI_MPIRUN NAMES mpirun.openmpi)
find_program(RMA_MPICH_MPIRUN NAMES mpirun.mpich)
find_library(RMA_OPENMPI_LIBRARY mpi HINTS ${OPENMPI_LIBRARY_DIRS} NO_DEFAULT_PATH)
find_library(RMA_MPICH_LIBRARY mpich HINTS ${MPICH_LIBRARY_DIRS})
rma_add_host(openmpi openmpi ${RMA_OPENMPI_INCLUDE_DIR} ${RMA_OPENMPI_LIBRARY} ${RMA_OPENMPI_MPIRUN})
rma_add_host(mpich mpich ${RMA_MPICH_INCLUDE_DIR} ${RMA_MPICH_LIBRARY} ${RMA_MPICH_MPIRUN})

foreach(family openmpi mpich)
    set(prefix ${RMA_PEERS}/${family}5)
    rma_add_host(${family}5 ${family} ${prefix}/include ${prefix}/lib/libmpi.so ${prefix}/bin/mpirun)
endforeach()
set(prefix ${RMA_PEERS}/mvapich)
rma_add_host(mvapich mpich ${prefix}/include ${prefix}/lib/libmpi.so ${prefix}/bin/mpirun)
# Intel MPI's runtime package has no header, but MPICH's serves.
set(prefix ${RMA_PEERS}/intelmpi)
rma_add_host(intelmpi mpich ${RMA_MPICH_INCLUDE_DIR} ${prefix}/lib/libmpi.so ${prefix}/bin/mpiexec)
cmake_path(GET RMA_ABI_INCLUDE_DIR PARENT_PATH prefix)
rma_add_host(abi abi ${RMA_ABI_INCLUDE_DIR} "${prefix}/lib/libmpi_abi.so" "${prefix}/bin/mpirun")

set(RMA_MPI_HOSTS ${hosts} PARENT_SCOPE)
