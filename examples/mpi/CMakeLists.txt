# A plain MPI program, built for each MPI that there is: histogram.openmpi, histogram.mpich and so on.
add_custom_target(mpi_examples DEPENDS rma-mpi)
foreach(host IN LISTS RMA_MPI_HOSTS)
    add_executable(histogram.${host} histogram.c)
    set_target_properties(histogram.${host} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(histogram.${host} PRIVATE mpi_host_${host})
    add_dependencies(mpi_examples histogram.${host})
endforeach()
