# What a user of a release gets: the installation, the binary interface and the manual.
foreach(script abi install manual)
    add_cases(${script} install)
endforeach()
set_tests_properties(abi.additions_pass_and_breaks_fail install.the_debian_package_works_and_names_what_it_needs
                     PROPERTIES TIMEOUT 600)
set_tests_properties(install.fetch_content_builds_it_from_git_with_clang PROPERTIES PROCESSORS 2 TIMEOUT 900)

# Open MPI 5's launchers, where that is installed; tests/runtime has Debian's.
foreach(launcher mpirun prterun)
    if(EXISTS ${RMA_PEERS}/openmpi5/bin/${launcher})
        rma_add_job_test(bootstrap.${launcher}5 hosts 3 MPI ${RMA_PEERS}/openmpi5/bin/${launcher} LABELS mpi
                         ENVIRONMENT PRTE_ALLOW_RUN_AS_ROOT=1 PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1 COMMAND runtime_member)
    endif()
endforeach()
