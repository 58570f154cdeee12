# The table that configuring ends with.

# rma_summary(NAME TEXT): adds a line, such as rma_summary(UCX "not found (libucx-dev)").
function(rma_summary name text)
    string(SUBSTRING "${name}:                " 0 16 label)
    set_property(GLOBAL APPEND_STRING PROPERTY RMA_SUMMARY "\n     ${label}${text}")
endfunction()

function(rma_print_summary)
    get_property(lines GLOBAL PROPERTY RMA_SUMMARY)
    message(STATUS "librma ${PROJECT_VERSION}${lines}")
endfunction()

string(STRIP "${CMAKE_BUILD_TYPE} ${RMA_SANITIZE}" RMA_BUILD_KIND)
rma_summary(Build "${RMA_BUILD_KIND}")
rma_summary(Compiler "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
rma_summary(Prefix "${CMAKE_INSTALL_PREFIX}")
