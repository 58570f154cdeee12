# What a user of a release gets: the installation, the binary interface and the manual.
foreach(script abi install manual)
    add_cases(${script} install)
endforeach()
set_tests_properties(install.fetch_content_builds_it_from_git_with_clang PROPERTIES PROCESSORS 2 TIMEOUT 900)
