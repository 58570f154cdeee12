add_subdirectory(ucx)
add_subdirectory(verbs)
