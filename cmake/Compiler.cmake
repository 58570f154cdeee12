# How every target is compiled and linked.
set(RMA_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")
option(RMA_WERROR "Treat compiler warnings as errors" ${PROJECT_IS_TOP_LEVEL})
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    # A parent project that names no build type would get an unoptimised librma. Its own targets keep their flags.
    add_compile_options(-O3 -DNDEBUG)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion $<$<BOOL:${RMA_WERROR}>:-Werror>)
# A small put takes a few nanoseconds, so a jump through the PLT shows.
add_compile_options(-fno-plt -fno-semantic-interposition)
# Intel cores from Skylake to Cascade Lake decode a loop afresh if its jump crosses a 32-byte boundary.
include(CheckCCompilerFlag)
check_c_compiler_flag(-Wa,-mbranches-within-32B-boundaries RMA_CAN_ALIGN_BRANCHES)
if(RMA_CAN_ALIGN_BRANCHES)
    add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wa,-mbranches-within-32B-boundaries>)
endif()
# GCC clears a struct of a hundred bytes with `rep stos`, which costs as much as a whole small put.
set(clear_with_stores -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
check_c_compiler_flag(${clear_with_stores} RMA_CAN_CLEAR_WITH_STORES)
if(RMA_CAN_CLEAR_WITH_STORES)
    add_compile_options($<$<COMPILE_LANGUAGE:C>:${clear_with_stores}>)
endif()

if(RMA_SANITIZE)
    add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=${RMA_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${RMA_SANITIZE})
    if(RMA_SANITIZE MATCHES "thread|fuzzer")
        add_compile_options(-O0) # optimising would take far longer than their tests
    endif()
    if(RMA_SANITIZE MATCHES thread AND CMAKE_C_COMPILER_ID STREQUAL GNU)
        add_compile_options(-Wno-tsan) # it warns of every fence
    endif()
    add_library(rma_sanitizers INTERFACE)
    target_sources(rma_sanitizers INTERFACE
                   $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${CMAKE_CURRENT_LIST_DIR}/sanitizers.c>)
    link_libraries($<BUILD_INTERFACE:rma_sanitizers>)
endif()
