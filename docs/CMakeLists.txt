# Installs the manual, and makes man pages: the tools' from their --help, and the API's from the headers.
set(manual ${CMAKE_INSTALL_DOCDIR})
install(FILES ../README.md ../CHANGELOG.md DESTINATION ${manual})
install(DIRECTORY ../docs ../examples DESTINATION ${manual} PATTERN CMakeLists.txt EXCLUDE PATTERN *.in EXCLUDE)

find_program(RMA_DOXYGEN doxygen)
find_program(RMA_HELP2MAN help2man)
set(found "")
if(RMA_DOXYGEN AND RMA_HELP2MAN AND NOT CMAKE_CROSSCOMPILING)
    set(found yes)
endif()
if(RMA_SANITIZE)
    set(RMA_WITH_MAN OFF)
endif()
rma_optional(MAN "Man pages" "${found}" "doxygen and help2man, in a native build")
if(NOT RMA_BUILD_MAN)
    return()
endif()

set(man ${PROJECT_BINARY_DIR}/share/man)
file(MAKE_DIRECTORY ${man}/man1)
set(pages ${man}/man3/rma.h.3rma)

file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/rma/*.h)
configure_file(Doxyfile.in Doxyfile @ONLY)
add_custom_command(OUTPUT ${pages} DEPENDS ${headers} ${CMAKE_CURRENT_BINARY_DIR}/Doxyfile VERBATIM
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${man}/man3
    COMMAND ${RMA_DOXYGEN} Doxyfile)

function(add_tool_page tool purpose)
    # help2man gives the program's path to a shell unquoted, so that path holds no folder's name.
    add_custom_command(OUTPUT ${man}/man1/${tool}.1 DEPENDS ${PROJECT_BINARY_DIR}/bin/${tool} see-also.in VERBATIM
        WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/bin
        COMMAND ${RMA_HELP2MAN} --no-info --name=${purpose} --source=librma --version-string=${PROJECT_VERSION}
                --include=${CMAKE_CURRENT_SOURCE_DIR}/see-also.in --output=${man}/man1/${tool}.1 ./${tool})
    set(pages ${pages} ${man}/man1/${tool}.1 PARENT_SCOPE)
endfunction()
add_tool_page(rmarun "start a librma, OpenSHMEM or coarray job on this node")
add_tool_page(rma-mpi "run an MPI program with its one-sided calls served by librma")
add_tool_page(rma-info "describe librma's build, transports and settings")
add_tool_page(rma-check "test and time a machine's routes, and say what is wrong with its set-up")
add_tool_page(rma-oshcc "compile and link an OpenSHMEM program in C")
add_tool_page(rma-oshc++ "compile and link an OpenSHMEM program in C++")
add_tool_page(rma-caf "compile and link a coarray Fortran program")

add_custom_target(man ALL DEPENDS ${pages})
add_dependencies(man rmarun rma-mpi rma-info rma-check)
# Doxygen also writes a page for each folder and each member of a struct.
install(DIRECTORY ${man}/ TYPE MAN FILES_MATCHING REGEX "/(rma[^/]*|RMA_[^/]*|[a-z]+\\.h\\.3rma)$")
