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

include(CheckTypeSize)
check_type_size("long double" RMA_SIZEOF_LONG_DOUBLE)
set(RMA_HAVE_FLOAT80 0)
if(RMA_LONG_DOUBLE_HAS_64 AND RMA_SIZEOF_LONG_DOUBLE EQUAL 16)
    set(RMA_HAVE_FLOAT80 1)
endif()

# A name proves nothing: the type must round at 113 bits, and its arithmetic must link.
set(RMA_HAVE_FLOAT128 0)
set(RMA_SIZEOF_FLOAT128 0)
set(RMA_FLOAT128_NAME "")
foreach(name _Float128 __float128 _Quad "long double")
    string(MAKE_C_IDENTIFIER "RMA_BINARY128_IS_${name}" found)
    check_c_source_compiles("
        typedef ${name} quad;
        _Static_assert(sizeof(quad) == 16, \"\");
        int constant_only_at_113_bits = 1 / ((quad)1 + (quad)0x1p-112 != 1 && (quad)1 + (quad)0x1p-113 == 1);
        int main(void) { volatile quad x = 3; return x * x + x < x; }" ${found})
    if(${found})
        set(RMA_HAVE_FLOAT128 1)
        set(RMA_SIZEOF_FLOAT128 16)
        set(RMA_FLOAT128_NAME ${name})
        break()
    endif()
endforeach()
