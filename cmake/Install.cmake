# The shape of an installation, which can be moved as a whole, and the files that describe it.
# Each folder installs its own targets. Transport modules go to lib/rma.

# Fixed, since the tools find their libraries by a relative path. The build tree has the same shape.
set(CMAKE_INSTALL_BINDIR bin)
set(CMAKE_INSTALL_LIBDIR lib)
set(CMAKE_INSTALL_INCLUDEDIR include)
set(CMAKE_INSTALL_DOCDIR share/doc/librma)
include(GNUInstallDirs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# From bin and lib, and from lib/rma.
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib $ORIGIN/..)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Otherwise CMake pads the path with empty entries, and those mean the working directory.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

install(DIRECTORY include/rma TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.f90)
install(FILES ${PROJECT_BINARY_DIR}/include/rma/config.h DESTINATION include/rma)
install(FILES LICENSE TYPE DOC)

configure_file(cmake/rma.pc.in rma.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rma.pc DESTINATION lib/pkgconfig)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(rmaConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/rmaConfigVersion.cmake DESTINATION lib/cmake/rma)
install(EXPORT rma FILE rmaConfig.cmake NAMESPACE rma:: DESTINATION lib/cmake/rma)
