# One library for each family of MPI whose header is found. The program brings the MPI itself.

# The headers have a folder of their own, since other ARMCI libraries use the same names.
set(headers include/rma-armci)
foreach(header armci.h armcix.h message.h)
    configure_file(include/${header} ${PROJECT_BINARY_DIR}/${headers}/${header} COPYONLY)
endforeach()
install(DIRECTORY include/ DESTINATION ${headers})

foreach(family openmpi mpich)
    string(TOUPPER ${family} FAMILY)
    if(NOT TARGET rma_mpi_${family})
        continue()
    endif()
    set(library rma_armci_${family})
    # A file calls only those before it.
    add_library(${library} SHARED job.c group.c memory.c completion.c allocate.c transfer.c mutex.c message.c init.c)
    add_library(rma::armci_${family} ALIAS ${library})
    target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
    target_include_directories(${library} SYSTEM PRIVATE ${RMA_${FAMILY}_INCLUDE_DIR})
    target_link_libraries(${library} PRIVATE rma Threads::Threads)
    target_link_options(${library} PRIVATE LINKER:-Bsymbolic-functions)
    set_target_properties(${library} PROPERTIES EXPORT_NAME armci_${family} VERSION ${PROJECT_VERSION}
                                                SOVERSION ${PROJECT_VERSION_MAJOR})
    install(TARGETS ${library} EXPORT rma INCLUDES DESTINATION ${headers})

    # Global Arrays' --with-armci and NWChem's EXTERNAL_ARMCI_PATH name a folder with include and lib/libarmci.so.
    set(prefix ${PROJECT_BINARY_DIR}/lib/rma/armci-${family})
    file(MAKE_DIRECTORY ${prefix}/lib)
    file(CREATE_LINK ../../../${headers} ${prefix}/include SYMBOLIC)
    file(CREATE_LINK ../../../lib${library}.so ${prefix}/lib/libarmci.so SYMBOLIC)
    install(DIRECTORY ${prefix} DESTINATION lib/rma)
endforeach()
