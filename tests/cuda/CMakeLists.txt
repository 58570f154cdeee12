set(here ${CMAKE_CURRENT_SOURCE_DIR})
include_directories(${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)

# In a folder of its own, so that only LD_LIBRARY_PATH leads to it.
add_library(cuda_stand_in SHARED stand_in.c)
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/stand-in)
target_link_libraries(cuda_stand_in PRIVATE Threads::Threads)

add_library(cuda_gpu OBJECT gpu.c)
target_link_libraries(cuda_gpu PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
add_executable(cuda_query query.c)
target_link_libraries(cuda_query PRIVATE rma::rma cuda_gpu)
add_cases(capability cuda WITH_CUDA=$<IF:$<BOOL:${RMA_WITH_CUDA}>,ON,OFF>)
set_tests_properties(capability.the_opposite_build_says_what_it_has PROPERTIES TIMEOUT 600 PROCESSORS 2)

if(RMA_CUDA_INCLUDE_DIR)
    add_library(cuda_declarations OBJECT declarations.c)
    target_include_directories(cuda_declarations SYSTEM PRIVATE ${RMA_CUDA_INCLUDE_DIR})
endif()

if(NOT RMA_WITH_CUDA)
    add_test(NAME cuda.device COMMAND sh -c "echo skipped: RMA_WITH_CUDA is off; exit 77")
    set_tests_properties(cuda.device PROPERTIES LABELS cuda SKIP_RETURN_CODE 77)
    return()
endif()

set(driver JUDGE ${here}/with-driver ${PROJECT_BINARY_DIR})

add_executable(cuda_device device.c ../behaviour/main.c ../behaviour/harness.c)
target_compile_options(cuda_device PRIVATE -O1)
target_link_libraries(cuda_device PRIVATE rma::rma cuda_gpu m)
add_dependencies(cuda_device cuda_stand_in)
foreach(job "node;2" "ucx;2" "hosts;3")
    list(GET job 0 place)
    string(LENGTH ${place} seed)
    rma_add_job_test(cuda.device ${job} LABELS cuda ${driver} COMMAND cuda_device --seed ${seed})
endforeach()

# One host is enough, since no line of the shim that knows of CUDA depends on it.
if(mpich IN_LIST RMA_MPI_HOSTS AND NOT RMA_SANITIZE)
    set(host mpich)
    add_host_program(cuda_shim ${host} shim.c ../mpi/main.c)
    target_link_libraries(cuda_shim.${host} PRIVATE mpi_host_${host} cuda_gpu)
    # Behind env, rma-mpi cannot see the program's MPI, and librma is loaded late and outside the global scope.
    foreach(way direct late)
        set(wrapper "")
        if(way STREQUAL late)
            set(wrapper env)
        endif()
        rma_add_job_test(cuda.shim.${way} node 2 MPI ${host} LABELS cuda mpi ${driver}
                         COMMAND ${PROJECT_BINARY_DIR}/bin/rma-mpi ${wrapper} $<TARGET_FILE:cuda_shim.${host}>)
    endforeach()
endif()
