# rma_add_transport(NAME SOURCE...): the module lib/rma/transport-NAME.so, which is built with the library.
function(rma_add_transport name)
    add_library(transport-${name} MODULE ${ARGN})
    set_target_properties(transport-${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/rma)
    target_include_directories(transport-${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(transport-${name} PRIVATE rma_headers Threads::Threads)
    cmake_language(EVAL CODE
        "cmake_language(DEFER DIRECTORY [[${PROJECT_SOURCE_DIR}]] CALL add_dependencies rma transport-${name})")
    install(TARGETS transport-${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/rma)
endfunction()
