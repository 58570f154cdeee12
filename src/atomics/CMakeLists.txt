target_sources(rma_objects PRIVATE combine.c guard.c kernels.c ops.c update.c)

# A fused multiply-add would make a result depend on the CPU that applied the update.
set(kernel_options -ffp-contract=off -fno-trapping-math $<$<NOT:$<CONFIG:Debug>>:-O3>)
set_source_files_properties(kernels.c TARGET_DIRECTORY rma_objects PROPERTIES COMPILE_OPTIONS "${kernel_options}")
