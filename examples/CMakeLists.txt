set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

foreach(example hello halo work_stealing hash_table dictionary)
    add_executable(${example} ${example}.c)
    target_link_libraries(${example} PRIVATE rma::rma)
endforeach()

foreach(front_end mpi shmem)
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${front_end}/CMakeLists.txt)
        add_subdirectory(${front_end})
    endif()
endforeach()
