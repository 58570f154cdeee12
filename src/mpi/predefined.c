/* Maps predefined datatypes to the engine's elements by format and size.
 *
 * The name gives the format, and the host the size. That serves the types of any release of the host,
 * whichever header the shim was built with. */
#include "predefined.h"

#include <fnmatch.h>
#include <limits.h>
#include <wchar.h>

enum format { OPAQUE, SIGNED, UNSIGNED, BOOLEAN, IEEE, EXTENDED, IEEE_COMPLEX, EXTENDED_COMPLEX, FORMATS };

#if RMA_LONG_DOUBLE_DIGITS == 64
#define LONG_DOUBLE EXTENDED
#define LONG_DOUBLE_COMPLEX EXTENDED_COMPLEX
#elif defined(RMA_LONG_DOUBLE)
#define LONG_DOUBLE IEEE
#define LONG_DOUBLE_COMPLEX IEEE_COMPLEX
#else
#define LONG_DOUBLE OPAQUE
#define LONG_DOUBLE_COMPLEX OPAQUE
#endif

/* By format, for 1, 2, 4, 8, 16 and 32 bytes. */
enum { SIZES = 6 };
static const rma_type ELEMENTS[FORMATS][SIZES] = {
    [OPAQUE] = {RMA_BYTE},
    [SIGNED] = {RMA_INT8, RMA_INT16, RMA_INT32, RMA_INT64, RMA_INT128},
    [UNSIGNED] = {RMA_UINT8, RMA_UINT16, RMA_UINT32, RMA_UINT64, RMA_UINT128},
    [BOOLEAN] = {RMA_BOOL, RMA_INT16, RMA_INT32, RMA_INT64, RMA_INT128},
    [IEEE] = {[1] = RMA_FLOAT16, RMA_FLOAT32, RMA_FLOAT64, RMA_FLOAT128},
    [EXTENDED] = {[4] = RMA_FLOAT80},
    [IEEE_COMPLEX] = {[2] = RMA_COMPLEX_FLOAT16,
                      RMA_COMPLEX_FLOAT32,
                      RMA_COMPLEX_FLOAT64,
                      RMA_COMPLEX_FLOAT128},
    [EXTENDED_COMPLEX] = {[5] = RMA_COMPLEX_FLOAT80},
};

static const struct {
    rma_type value, index, pair;
} PAIRS[] = {
    {RMA_INT16, RMA_INT32, RMA_PAIR_INT16_INT32},
    {RMA_INT32, RMA_INT32, RMA_PAIR_INT32_INT32},
    {RMA_INT64, RMA_INT32, RMA_PAIR_INT64_INT32},
    {RMA_INT64, RMA_INT64, RMA_PAIR_INT64_INT64},
    {RMA_FLOAT32, RMA_INT32, RMA_PAIR_FLOAT32_INT32},
    {RMA_FLOAT64, RMA_INT32, RMA_PAIR_FLOAT64_INT32},
    {RMA_FLOAT80, RMA_INT32, RMA_PAIR_FLOAT80_INT32},
    {RMA_FLOAT128, RMA_INT32, RMA_PAIR_FLOAT128_INT32},
    {RMA_FLOAT32, RMA_FLOAT32, RMA_PAIR_FLOAT32_FLOAT32},
    {RMA_FLOAT64, RMA_FLOAT64, RMA_PAIR_FLOAT64_FLOAT64},
};

enum shape { SCALAR, WITH_INT, TWICE };

/* Patterns for what follows "MPI_" or "MPIX_". The first match counts. */
static const struct {
    const char *pattern;
    enum format format;
    enum shape shape;
} NAMES[] = {
    {"LONG_LONG?(_INT)", SIGNED, SCALAR},
    {"@(SHORT|LONG)_INT", SIGNED, WITH_INT},
    {"@(FLOAT|DOUBLE)_INT", IEEE, WITH_INT},
    {"LONG_DOUBLE_INT", LONG_DOUBLE, WITH_INT},
    {"2INT?(EGER)", SIGNED, TWICE},
    {"2@(REAL|DOUBLE_PRECISION|DBLPREC)", IEEE, TWICE},
    {"@(SIGNED_CHAR|CHARACTER|SHORT|INT|LONG|AINT|OFFSET|COUNT|INT+([0-9])_T|INTEGER*([0-9]))", SIGNED,
     SCALAR},
    {"@(UNSIGNED*|UINT+([0-9])_T)", UNSIGNED, SCALAR},
    {"CHAR", CHAR_MIN < 0 ? SIGNED : UNSIGNED, SCALAR},
    {"WCHAR", WCHAR_MIN < 0 ? SIGNED : UNSIGNED, SCALAR},
    {"@(C_BOOL|CXX_BOOL|LOGICAL*([0-9]))", BOOLEAN, SCALAR},
    {"@(FLOAT|DOUBLE|DOUBLE_PRECISION|DBLPREC|REAL*([0-9])|C_FLOAT16|SHORT_FLOAT)", IEEE, SCALAR},
    {"LONG_DOUBLE", LONG_DOUBLE, SCALAR},
    {"*LONG_DOUBLE_COMPLEX", LONG_DOUBLE_COMPLEX, SCALAR},
    {"?(C_|CXX_)?(SHORT_FLOAT_|FLOAT_|DOUBLE_)COMPLEX*([0-9])", IEEE_COMPLEX, SCALAR},
};

static rma_type element_of(enum format format, int bytes)
{
    for (int i = 0; i < SIZES; i++)
        if (bytes == 1 << i) return ELEMENTS[format][i];
    return RMA_TYPE_MIXED;
}

rma_type predefined_pair(rma_type value, rma_type index)
{
    for (size_t i = 0; i < LENGTH(PAIRS); i++)
        if (PAIRS[i].value == value && PAIRS[i].index == index) return PAIRS[i].pair;
    return RMA_TYPE_MIXED;
}

static int size_of(MPI_Datatype type)
{
    int bytes = 0;
    host.Type_size(type, &bytes);
    return bytes;
}

/* A type that is none of the engine's elements, such as bfloat16, still moves as bytes. */
int predefined_describe(MPI_Datatype type, rma_type element, struct description *description)
{
    int bytes = size_of(type);
    MPI_Aint lb = 0;
    MPI_Aint extent = 0;
    host.Type_get_extent(type, &lb, &extent);
    const rma_layout *layout = rma_layout_of(element);
    if (!layout || rma_layout_bounds(layout).size != bytes || rma_layout_bounds(layout).extent != extent) {
        if (extent != bytes) return FAIL(MPI_ERR_TYPE, "a predefined type has padding in an unknown place");
        rma_layout *opaque = NULL;
        TRY(error_from_engine(rma_layout_contiguous(bytes, rma_layout_of(RMA_BYTE), &opaque)));
        layout = opaque;
        element = RMA_TYPE_MIXED;
    }
    *description =
        (struct description){layout, element, (int16_t)(extent == bytes ? bytes : 0), true, bytes == 0};
    return MPI_SUCCESS;
}

rma_type predefined_named(MPI_Datatype type)
{
    char name[MPI_MAX_OBJECT_NAME] = "";
    host.Type_get_name(type, name, &(int){0});
    const char *stem = strchr(name, '_');
    int bytes = size_of(type);
    for (size_t i = 0; stem && i < LENGTH(NAMES); i++) {
        if (fnmatch(NAMES[i].pattern, stem + 1, FNM_EXTMATCH) != 0) continue;
        enum format format = NAMES[i].format;
        switch (NAMES[i].shape) {
        case SCALAR: return element_of(format, bytes);
        case TWICE: return predefined_pair(element_of(format, bytes / 2), element_of(format, bytes / 2));
        case WITH_INT: return predefined_pair(element_of(format, bytes - (int)sizeof(int)), RMA_INT);
        }
    }
    return element_of(OPAQUE, bytes);
}

/* Two formats take 16 bytes; selected_real_kind() picks x87's where it has it and it suffices. */
rma_type predefined_f90(MPI_Datatype type, int combiner, const int64_t *arguments)
{
    enum { X87_PRECISION = 18, X87_RANGE = 4931 };
    int bytes = size_of(type);
    if (combiner == MPI_COMBINER_F90_INTEGER) return element_of(SIGNED, bytes);
    bool complex = combiner == MPI_COMBINER_F90_COMPLEX;
    bool extended =
        bytes == (complex ? 32 : 16) && arguments[0] <= X87_PRECISION && arguments[1] <= X87_RANGE;
    if (complex) return element_of(extended ? LONG_DOUBLE_COMPLEX : IEEE_COMPLEX, bytes);
    return element_of(extended ? LONG_DOUBLE : IEEE, bytes);
}
