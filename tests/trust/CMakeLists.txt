add_library(mirror OBJECT EXCLUDE_FROM_ALL mirror.c)
target_link_libraries(mirror PUBLIC rma_internal)
foreach(function transport_open progress_start progress_watch progress_stop)
    target_link_options(mirror INTERFACE LINKER:--wrap=${function})
endforeach()

rma_add_unit_test(refusals refusals.c)
target_link_libraries(test_refusals PRIVATE mirror)
rma_add_unit_test(strangers strangers.c)
target_link_options(test_strangers PRIVATE LINKER:--wrap=geteuid)

# Any build lists the fuzzers, for the linter. Only the preset `fuzz` can link them.
foreach(job "layouts;50000" "messages;6000")
    list(POP_FRONT job name runs)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz_${name}.c)
    target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(fuzz_${name} PRIVATE rma_internal m)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -no-pie)
    if(RMA_SANITIZE MATCHES fuzzer)
        add_test(NAME fuzz.${name}
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz $<TARGET_FILE:fuzz_${name}> -seed=1 -runs=${runs} -verbosity=0)
        set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz)
    endif()
endforeach()
target_link_libraries(fuzz_messages PRIVATE mirror)

if(RMA_SANITIZE MATCHES fuzzer)
    # Coverage of the op table would steer the fuzzers through its cells and away from the decoders.
    set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/atomics/kernels.c TARGET_DIRECTORY rma_objects APPEND PROPERTY
                 COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link,undefined -mllvm -asan-instrumentation-with-call-threshold=0)
endif()
