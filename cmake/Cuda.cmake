# Whether device pointers are accepted. The library declares the few driver calls that it makes, so it needs no
# toolkit; with one, a test checks those declarations. It is on by default, since the host MPI may take them.
find_program(RMA_NVCC nvcc)
mark_as_advanced(RMA_NVCC)
set(cuda_roots ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH})
if(RMA_NVCC)
    file(REAL_PATH ${RMA_NVCC} nvcc)
    list(APPEND cuda_roots ${nvcc}/../..)
endif()
find_path(RMA_CUDA_INCLUDE_DIR cuda.h HINTS ${cuda_roots} PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include
    DOC "The folder of the CUDA toolkit's cuda.h")

option(RMA_WITH_CUDA "Accept CUDA device pointers; the driver is loaded at run time" ON)
if(RMA_WITH_CUDA)
    rma_summary(CUDA yes)
else()
    rma_summary(CUDA "no: device pointers are not accepted (RMA_WITH_CUDA)")
endif()
set(RMA_CUDA_AWARE_SUPPORT ${RMA_WITH_CUDA})
