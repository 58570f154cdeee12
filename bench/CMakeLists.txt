# The programs that scripts/bench runs. It compiles those that use MPI itself, once for each MPI.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(bench_common STATIC common.c main.c probes.c sweep.c)
target_link_libraries(bench_common PUBLIC Threads::Threads)

add_executable(bench-c-api api_rma.c)
target_link_libraries(bench-c-api PRIVATE bench_common rma)

add_executable(bench-collectives collectives.c)
target_compile_definitions(bench-collectives PRIVATE WITH_LIBRMA)
target_link_libraries(bench-collectives PRIVATE bench_common rma)

add_executable(bench-remote remote_call.c)
target_link_libraries(bench-remote PRIVATE bench_common rma)

add_executable(bench-shmem shmem.c)
target_link_libraries(bench-shmem PRIVATE bench_common rma_shmem)

add_executable(bench-floor api_floor.c)
target_link_libraries(bench-floor PRIVATE bench_common)
add_executable(bench-floor-calls calls_floor.c)
target_link_libraries(bench-floor-calls PRIVATE bench_common)
include(CheckCCompilerFlag)
check_c_compiler_flag(-march=native RMA_HAVE_MARCH_NATIVE)
if(RMA_HAVE_MARCH_NATIVE AND NOT CMAKE_CROSSCOMPILING)
    target_compile_options(bench-floor PRIVATE -march=native)
    target_compile_options(bench-floor-calls PRIVATE -march=native)
endif()

add_custom_target(bench DEPENDS bench-c-api bench-collectives bench-remote bench-floor bench-floor-calls bench-shmem rmarun rma-mpi)

if(RMA_OPENMPI_INCLUDE_DIR) # for the compiler's warnings and the linter
    add_library(bench_mpi OBJECT api_mpi.c calls_mpi.c crowd.c mpi_job.c notify.c p2p.c)
    target_link_libraries(bench_mpi PRIVATE rma_headers)
    target_include_directories(bench_mpi SYSTEM PRIVATE ${RMA_OPENMPI_INCLUDE_DIR})
endif()

if(BUILD_TESTING AND NOT RMA_SANITIZE)
    add_test(NAME bench.smoke COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/smoke-test ${PROJECT_BINARY_DIR})
    set_tests_properties(bench.smoke PROPERTIES LABELS "bench;mpi" PROCESSORS 2 SKIP_RETURN_CODE 77 TIMEOUT 300)
endif()
