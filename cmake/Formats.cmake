# Finds the compiler's floating-point formats, for rma/config.h.
include(CheckCSourceCompiles)
foreach(digits 53 64 106 113)
    check_c_source_compiles("
        #include <float.h>
        _Static_assert(LDBL_MANT_DIG == ${digits}, \"\");
        int main(void) { return 0; }" RMA_LONG_DOUBLE_HAS_${digits})
    if(RMA_LONG_DOUBLE_HAS_${digits})
        set(RMA_LONG_DOUBLE_DIGITS ${digits})
    endif()
endforeach()
