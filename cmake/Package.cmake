# The Debian package, which `cpack` makes in the build folder. It holds what was built.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME librma)
set(CPACK_PACKAGE_CONTACT "The librma developers" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "Put, get and accumulate in other processes' memory, over shared memory, UCX,
verbs or libfabric. The package has the C API, ARMCI,
OpenSHMEM 1.6, the shims that serve MPI's
one-sided calls in unmodified programs, and their tools and headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
# The library opens PMIx and hwloc late, but rmarun links them, so they are found too.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# CPack could write these two, but would warn of each shim and module, which have no version to link to.
set(control ${PROJECT_BINARY_DIR}/control)
set(provider "${PROJECT_VERSION_MAJOR} librma (>= ${PROJECT_VERSION})")
file(WRITE ${control}/shlibs "librma ${provider}\nlibrma-shmem ${provider}\nlibrma-caf ${provider}\nlibrma-caf16 ${provider}\n")
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev")
if(TARGET transport-verbs)
    string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", ibverbs-providers")
endif()
# The shims link no MPI: each binds to the one that the program loads.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin | mpich, pkgconf")
include(CPack)
