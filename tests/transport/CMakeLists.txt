add_executable(test_transport main.c messages.c direct.c failures.c process.c station.c)
target_link_libraries(test_transport PRIVATE rma_internal PkgConfig::CMOCKA m)
add_dependencies(test_transport rma)
# The program holds the library's objects, so the modules must lie beside it.
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK ../../lib/rma ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/rma SYMBOLIC)

rma_add_unit_test(inbox inbox.c)

set(kinds shm)
if(TARGET transport-ucx)
    list(APPEND kinds ucx)
endif()
foreach(kind ${kinds})
    add_test(NAME transport.${kind} COMMAND test_transport ${kind})
    set_tests_properties(transport.${kind} PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 120
                         ENVIRONMENT "UCX_NET_DEVICES=lo")
endforeach()
# The same module on the newer UCX that a host MPI brings.
if(TARGET transport-ucx AND EXISTS "${RMA_PEERS}/openmpi5/lib/libucp.so.0" AND NOT RMA_SANITIZE)
    add_test(NAME transport.ucx_of_host COMMAND test_transport ucx)
    set_tests_properties(transport.ucx_of_host PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 120
                         ENVIRONMENT "UCX_NET_DEVICES=lo;LD_LIBRARY_PATH=${RMA_PEERS}/openmpi5/lib")
endif()

if(TARGET transport-ofi)
    pkg_check_modules(TEST_OFI REQUIRED IMPORTED_TARGET libfabric)
    add_library(strict-fi MODULE provider.c)
    set_target_properties(strict-fi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/provider)
    target_link_libraries(strict-fi PRIVATE PkgConfig::TEST_OFI)

    set(like_tcp FI_PROVIDER=tcp FI_TCP_IFACE=lo)
    set(providers tcp cxi efa opx)
    if(EXISTS "${RMA_PEERS}/mpich5/lib/libfabric.so.1" AND NOT RMA_SANITIZE)
        set(like_tcp_of_host ${like_tcp} LD_LIBRARY_PATH=${RMA_PEERS}/mpich5/lib)
        list(APPEND providers tcp_of_host)
    endif()
    foreach(provider ${providers})
        add_test(NAME transport.ofi.${provider} COMMAND test_transport ofi)
        set_tests_properties(transport.ofi.${provider} PROPERTIES LABELS unit TIMEOUT 120 ENVIRONMENT "${like_${provider}}")
    endforeach()
endif()

add_executable(adapter adapter.c)
target_include_directories(adapter PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(adapter PRIVATE rma::rma)

if(TARGET transport-verbs)
    pkg_check_modules(TEST_VERBS REQUIRED IMPORTED_TARGET libibverbs)
    add_executable(test_events events.c station.c)
    target_link_libraries(test_events PRIVATE rma_internal PkgConfig::CMOCKA PkgConfig::TEST_VERBS m)
    add_dependencies(test_events rma)

    add_executable(test_devices devices.c ${PROJECT_SOURCE_DIR}/src/transport/verbs/device.c)
    target_link_libraries(test_devices PRIVATE rma_internal PkgConfig::CMOCKA PkgConfig::TEST_VERBS)
    add_test(NAME transport.devices COMMAND test_devices)
    set_tests_properties(transport.devices PROPERTIES LABELS unit TIMEOUT 120)
endif()

if(TARGET transport-verbs AND TARGET transport-ucx)
    add_test(NAME transport.on_device COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/on-device ${PROJECT_BINARY_DIR})
    set_tests_properties(transport.on_device PROPERTIES LABELS "guest;faults" RUN_SERIAL ON SKIP_RETURN_CODE 77 TIMEOUT 1200)
endif()
