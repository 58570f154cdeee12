# The optional parts, and the table that configuring ends with.

# rma_summary(NAME TEXT): adds a line, such as rma_summary(UCX "not found (libucx-dev)").
function(rma_summary name text)
    string(SUBSTRING "${name}:                " 0 16 label)
    set_property(GLOBAL APPEND_STRING PROPERTY RMA_SUMMARY "\n     ${label}${text}")
endfunction()

# rma_optional(PART NAME FOUND LACK): the option RMA_WITH_PART, and its line. FOUND says what was found, and is
# empty or ends in NOTFOUND if that is nothing; LACK then says what is needed. Sets RMA_BUILD_PART.
function(rma_optional part name found lack)
    set(RMA_WITH_${part} AUTO CACHE STRING "${name}: AUTO builds it if it can, ON insists, OFF leaves it out")
    set_property(CACHE RMA_WITH_${part} PROPERTY STRINGS AUTO ON OFF)
    string(TOUPPER "${RMA_WITH_${part}}" wish)
    set(RMA_BUILD_${part} OFF PARENT_SCOPE)
    if(NOT wish MATCHES "^(AUTO|ON|YES|Y|TRUE|1|OFF|NO|N|FALSE|0)$")
        message(FATAL_ERROR "RMA_WITH_${part} is \"${RMA_WITH_${part}}\", but must be AUTO, ON or OFF")
    elseif(NOT wish)
        rma_summary("${name}" "no: RMA_WITH_${part} is off")
    elseif(found)
        rma_summary("${name}" "${found}")
        set(RMA_BUILD_${part} ON PARENT_SCOPE)
    elseif(wish STREQUAL "AUTO")
        rma_summary("${name}" "no: needs ${lack}")
    else()
        message(FATAL_ERROR "RMA_WITH_${part} is on, but needs ${lack}")
    endif()
endfunction()

function(rma_print_summary)
    get_property(lines GLOBAL PROPERTY RMA_SUMMARY)
    message(STATUS "librma ${PROJECT_VERSION}${lines}")
endfunction()

string(STRIP "${CMAKE_BUILD_TYPE} ${RMA_SANITIZE}" RMA_BUILD_KIND)
if(NOT RMA_BUILD_KIND)
    set(RMA_BUILD_KIND "no build type")
endif()
rma_summary(Build "${RMA_BUILD_KIND}")
rma_summary(Compiler "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
rma_summary(Prefix "${CMAKE_INSTALL_PREFIX}")
