# A file calls only files that come before it here. Building these needs no Fortran compiler.
add_library(rma_caf_objects OBJECT fault.c convert.c section.c image.c pool.c sync.c message.c component.c transfer.c
                                   atomics.c lock.c allocation.c team.c chain.c by_reference.c by_descriptor.c accessor.c
                                   by_accessor.c operation.c collectives.c ../linker/object.c host_mpi.c lifetime.c)
target_link_libraries(rma_caf_objects PRIVATE rma_headers)

# gfortran 16 changed the arguments of some calls, so there are two libraries.
function(add_coarray_library name is_16 compilers)
    set(library rma-${name})
    add_library(rma_${name} SHARED statements.c)
    target_compile_definitions(rma_${name} PRIVATE GFORTRAN_16=${is_16})
    target_link_libraries(rma_${name} PRIVATE rma_caf_objects rma Threads::Threads)
    # Its exit handler outlives any dlclose().
    target_link_options(rma_${name} PRIVATE LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/caf.map)
    set_target_properties(rma_${name} PROPERTIES OUTPUT_NAME ${library} EXPORT_NAME ${name}_library VERSION ${PROJECT_VERSION}
                                                 SOVERSION ${PROJECT_VERSION_MAJOR}
                                                 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/caf.map)
    install(TARGETS rma_${name} EXPORT rma)
    configure_file(rma-caf.pc.in ${library}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${library}.pc DESTINATION lib/pkgconfig)
endfunction()
add_coarray_library(caf 0 "gfortran up to 15")
add_coarray_library(caf16 1 "gfortran from 16")

# This target picks the one for its user's compiler.
add_library(rma_coarrays INTERFACE)
add_library(rma::caf ALIAS rma_coarrays)
set(is_16 $<VERSION_GREATER_EQUAL:$<Fortran_COMPILER_VERSION>,16>)
target_compile_options(rma_coarrays INTERFACE $<$<COMPILE_LANGUAGE:Fortran>:-fcoarray=lib>)
target_link_libraries(rma_coarrays INTERFACE $<${is_16}:$<TARGET_NAME:rma_caf16>> $<$<NOT:${is_16}>:$<TARGET_NAME:rma_caf>>)
set_target_properties(rma_coarrays PROPERTIES EXPORT_NAME caf)
install(TARGETS rma_coarrays EXPORT rma)

configure_file(rma-caf ${PROJECT_BINARY_DIR}/bin/rma-caf @ONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/rma-caf TYPE BIN)
