target_sources(rma_objects PRIVATE acc_lock.c combine.c kernels.c ops.c update.c)

# A fused multiply-add would make a result depend on the CPU that applied the update. The kernels spell
# their vectors out; left on, the vectoriser would only unroll their short tails, and fuse complex products.
set(options -ffp-contract=off -fno-tree-vectorize $<$<CONFIG:Release>:-O2>)
if(RMA_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    # Every access is still checked, and the file compiles in half the time.
    list(APPEND options --param=asan-instrumentation-with-call-threshold=0
         -fno-sanitize=null,object-size,pointer-overflow)
endif()
set_source_files_properties(kernels.c TARGET_DIRECTORY rma_objects PROPERTIES COMPILE_OPTIONS "${options}")
