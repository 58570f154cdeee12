# They do not depend on the build, so one preset is enough.
if(RMA_SANITIZE)
    return()
endif()
foreach(model acc_lock unfenced lock lock_order lock_all wake)
    add_test(NAME model.${model} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml)
    set_tests_properties(model.${model} PROPERTIES LABELS models SKIP_RETURN_CODE 77)
endforeach()
