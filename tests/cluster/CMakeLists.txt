add_cases(rma-check tools)
if(TARGET runtime_member_mpich AND TARGET runtime_member_openmpi)
    add_cases(launchers mpi)
endif()
