# Cross-builds for aarch64 with nothing but Debian's cross compiler, and runs tests under qemu-user.
#
# No library of that architecture is needed. librma loads PMIx and hwloc at run time, and the shims their
# MPI, so the host's headers do. The .pc files beside this one leave the network modules' symbols open and
# put a stand-in in cmocka's place.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_C_FLAGS_INIT "-O1 -idirafter /usr/include/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
set(ENV{PKG_CONFIG_PATH} ${CMAKE_CURRENT_LIST_DIR})
