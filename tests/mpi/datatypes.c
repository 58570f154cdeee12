/* Datatypes mean to the shim what they mean to the host, whose MPI_Pack and MPI_Unpack are the model. */
#include "check.h"
#include "support/random.h"

#include <complex.h>
#include <stddef.h>
#include <stdio.h>

enum { SPACE = 1 << 15, MIDDLE = SPACE / 2, ROUNDS = 150 };
static uint64_t seed = 4; /* the same on every rank, so all draw the same types */

static int draw(int least, int most)
{
    return least + (int)draw_below(&seed, most - least + 1);
}

static MPI_Datatype draw_array(MPI_Datatype inner, bool distributed)
{
    MPI_Datatype type;
    int sizes[2];
    int parts[2];
    int starts[2];
    int ways[2];
    int blocks[2];
    int grid[2];
    int order = draw(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    for (int d = 0; d < 2; d++) {
        sizes[d] = draw(4, 7);
        parts[d] = draw(1, sizes[d]);
        starts[d] = draw(0, sizes[d] - parts[d]);
        ways[d] = (int[]){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}[draw(0, 2)];
        grid[d] = ways[d] == MPI_DISTRIBUTE_NONE ? 1 : draw(1, 2);
        blocks[d] = ways[d] == MPI_DISTRIBUTE_CYCLIC && draw(0, 1) ? draw(2, 3) : MPI_DISTRIBUTE_DFLT_DARG;
    }
    int members = grid[0] * grid[1];
    if (distributed)
        MPI_Type_create_darray(members, draw(0, members - 1), 2, sizes, ways, blocks, grid, order, inner,
                               &type);
    else
        MPI_Type_create_subarray(2, sizes, parts, starts, order, inner, &type);
    return type;
}

/* A type of ints whose blocks do not overlap, though they may run backwards. */
static MPI_Datatype draw_type(int depth)
{
    MPI_Datatype type;
    MPI_Datatype inner = depth ? draw_type(depth - 1) : MPI_INT;
    MPI_Aint lb = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(inner, &lb, &extent);
    int lengths[] = {draw(1, 2), draw(0, 2), draw(1, 2)};
    int places[] = {draw(3, 4), draw(-3, -2), draw(0, 1)};
    MPI_Aint bytes[] = {places[0] * extent, places[1] * extent, places[2] * extent};
    switch (draw(0, 11)) {
    case 0: MPI_Type_dup(inner, &type); break;
    case 1: MPI_Type_contiguous(draw(1, 3), inner, &type); break;
    case 2: MPI_Type_vector(3, lengths[0], draw(0, 1) ? 3 : -2, inner, &type); break;
    case 3: MPI_Type_create_hvector(2, lengths[0], 2 * extent + 4, inner, &type); break;
    case 4: MPI_Type_indexed(3, lengths, places, inner, &type); break;
    case 5: MPI_Type_create_hindexed(3, lengths, bytes, inner, &type); break;
    case 6: MPI_Type_create_indexed_block(3, lengths[0], places, inner, &type); break;
    case 7: MPI_Type_create_hindexed_block(3, lengths[0], bytes, inner, &type); break;
    case 8: MPI_Type_create_struct(3, lengths, bytes, (MPI_Datatype[]){inner, inner, inner}, &type); break;
    case 9: MPI_Type_create_resized(inner, lb - 4, extent + 12, &type); break;
    case 10: type = draw_array(inner, false); break;
    default: type = draw_array(inner, true); break;
    }
    if (depth) MPI_Type_free(&inner);
    return type;
}

/* Two repetitions of it fit on either side of MIDDLE, and do not overlap. */
static MPI_Datatype draw_fitting_type(void)
{
    for (;;) {
        MPI_Aint lb = 0;
        MPI_Aint extent = 0;
        MPI_Aint true_lb = 0;
        MPI_Aint true_extent = 0;
        MPI_Datatype type = draw_type(draw(0, 2));
        MPI_Type_get_extent(type, &lb, &extent);
        MPI_Type_get_true_extent(type, &true_lb, &true_extent);
        if (true_extent <= extent && labs(true_lb) + 2 * extent < MIDDLE) {
            MPI_Type_commit(&type);
            return type;
        }
        MPI_Type_free(&type);
    }
}

/* Each type is freed while its operations are in flight, and the next is likely to get its handle. */
TEST(random_nested_types_move_what_the_host_would_pack)
{
    static int packed[SPACE / sizeof(int)];
    static char model[SPACE];
    static char got[SPACE];
    for (int i = 0; i < LENGTH(packed); i++) packed[i] = i + 1;
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, SPACE);
        MPI_Win_lock_all(0, w.win);
        for (int round = 0; round < ROUNDS / FLAVOURS; round++) {
            MPI_Datatype type = draw_fitting_type();
            int size = 0;
            MPI_Type_size(type, &size);
            snprintf(circumstance, sizeof circumstance, "flavour %d, round %d", flavour, round);
            memset(model, 0, SPACE);
            memset(got, 0, SPACE);
            MPI_Unpack(packed, 2 * size, &(int){0}, model + MIDDLE, 2, type, MPI_COMM_SELF);

            int ints = 2 * size / (int)sizeof(int);
            MPI_Aint at = w.there + MIDDLE;
            int code = round % 2 ? MPI_Put(packed, ints, MPI_INT, next, at, 2, type, w.win)
                                 : MPI_Accumulate(packed, ints, MPI_INT, next, at, 2, type, MPI_SUM, w.win);
            CHECK_CLASS(code, MPI_SUCCESS);
            MPI_Win_flush(next, w.win);
            CHECK_CLASS(MPI_Get(got + MIDDLE, 2, type, next, at, 2, type, w.win), MPI_SUCCESS);
            MPI_Type_free(&type);
            window_settle(&w);
            CHECK(memcmp(w.base, model, SPACE) == 0);
            CHECK(memcmp(got, model, SPACE) == 0);
            memset(w.base, 0, SPACE);
            window_settle(&w);
        }
        MPI_Win_unlock_all(w.win);
        window_close(&w);
    }
}

TEST(a_padded_struct_of_addresses_moves_from_the_bottom)
{
    struct record {
        double weight;
        char tag;
    } records[2] = {{1.5, 'a'}, {2.5, 'b'}};
    MPI_Aint addresses[2];
    MPI_Datatype members[] = {MPI_DOUBLE, MPI_CHAR};
    MPI_Datatype absolute;
    MPI_Datatype relative;
    MPI_Get_address(&records[0].weight, &addresses[0]);
    MPI_Get_address(&records[0].tag, &addresses[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, addresses, members, &absolute);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, sizeof(double)}, members, &relative);
    MPI_Type_commit(&absolute);
    MPI_Type_commit(&relative);
    struct window w = window_open(CREATE, sizeof records);
    const struct record *got = w.base;
    MPI_Win_fence(0, w.win);
    CHECK_CLASS(MPI_Put(MPI_BOTTOM, 2, absolute, next, 0, 2, relative, w.win), MPI_SUCCESS);
    MPI_Win_fence(0, w.win);
    CHECK(got[0].weight == 1.5 && got[0].tag == 'a' && got[1].weight == 2.5 && got[1].tag == 'b');
    window_close(&w);
    MPI_Type_free(&absolute);
    MPI_Type_free(&relative);
}

/* Applies `op` to `value` and `operand` in the next rank's memory, and leaves the outcome in `value`. */
static void combine(const struct window *w, MPI_Datatype type, const char *name, MPI_Op op, void *value,
                    const void *operand)
{
    snprintf(circumstance, sizeof circumstance, "%s", name);
    CHECK_CLASS(MPI_Accumulate(value, 1, type, next, 0, 1, type, MPI_REPLACE, w->win), MPI_SUCCESS);
    CHECK_CLASS(MPI_Accumulate(operand, 1, type, next, 0, 1, type, op, w->win), MPI_SUCCESS);
    MPI_Win_flush_local(next, w->win);
    CHECK_CLASS(MPI_Fetch_and_op(NULL, value, type, next, 0, MPI_NO_OP, w->win), MPI_SUCCESS);
    MPI_Win_flush(next, w->win);
}

#define EXPECT(C, type, op, a, b, outcome)                  \
    if ((type) != MPI_DATATYPE_NULL) {                      \
        C value = (C)(a);                                   \
        combine(&w, type, #type, op, &value, &(C){(C)(b)}); \
        CHECK(value == (C)(outcome));                       \
    }
/* Each tells its format from the others of its size. */
#define WHOLE(C, type) EXPECT(C, type, MPI_MAX, -1, 1, (C)-1 > 0 ? -1 : 1) EXPECT(C, type, MPI_SUM, -1, 3, 2)
#define REAL(C, type) EXPECT(C, type, MPI_SUM, 1.5, 0.25, 1.75)
#define COMPLEX(C, type) EXPECT(C, type, MPI_PROD, 1 + 2 * I, 3 + 4 * I, -5 + 10 * I)
#define LOGICAL(C, type) EXPECT(C, type, MPI_LXOR, 0, 1, 1) EXPECT(C, type, MPI_LAND, 1, 0, 0)
#define PAIR(Value, Index, type)                             \
    if ((type) != MPI_DATATYPE_NULL) {                       \
        struct {                                             \
            Value value;                                     \
            Index index;                                     \
        } pair = {-1, 1}, other = {-2, 70000};               \
        combine(&w, type, #type, MPI_MINLOC, &pair, &other); \
        CHECK(pair.value == -2 && pair.index == 70000);      \
    }

TEST(predefined_types_have_their_format)
{
    struct window w = window_open(ALLOCATE, 64);
    MPI_Datatype single;
    MPI_Datatype precise;
    MPI_Datatype wide;
    MPI_Type_create_f90_real(6, MPI_UNDEFINED, &single);
    MPI_Type_create_f90_complex(15, MPI_UNDEFINED, &precise);
    MPI_Type_create_f90_integer(15, &wide);
    MPI_Type_set_name(MPI_UNSIGNED_SHORT, "MPI_FLOAT");
    MPI_Win_lock_all(0, w.win);
    // clang-format off
    WHOLE(char, MPI_CHAR) WHOLE(signed char, MPI_SIGNED_CHAR) WHOLE(unsigned char, MPI_UNSIGNED_CHAR)
    WHOLE(short, MPI_SHORT) WHOLE(unsigned short, MPI_UNSIGNED_SHORT) WHOLE(int, MPI_INT)
    WHOLE(unsigned, MPI_UNSIGNED) WHOLE(long, MPI_LONG) WHOLE(unsigned long, MPI_UNSIGNED_LONG)
    WHOLE(long long, MPI_LONG_LONG) WHOLE(unsigned long long, MPI_UNSIGNED_LONG_LONG)
    WHOLE(int8_t, MPI_INT8_T) WHOLE(int16_t, MPI_INT16_T) WHOLE(int32_t, MPI_INT32_T)
    WHOLE(int64_t, MPI_INT64_T) WHOLE(uint8_t, MPI_UINT8_T) WHOLE(uint16_t, MPI_UINT16_T)
    WHOLE(uint32_t, MPI_UINT32_T) WHOLE(uint64_t, MPI_UINT64_T) WHOLE(MPI_Aint, MPI_AINT)
    WHOLE(MPI_Offset, MPI_OFFSET) WHOLE(MPI_Count, MPI_COUNT) WHOLE(int64_t, wide)
    REAL(float, MPI_FLOAT) REAL(double, MPI_DOUBLE) REAL(long double, MPI_LONG_DOUBLE) REAL(float, single)
    COMPLEX(float complex, MPI_C_FLOAT_COMPLEX) COMPLEX(double complex, MPI_C_DOUBLE_COMPLEX)
    COMPLEX(long double complex, MPI_C_LONG_DOUBLE_COMPLEX) COMPLEX(float complex, MPI_CXX_FLOAT_COMPLEX)
    COMPLEX(double complex, MPI_CXX_DOUBLE_COMPLEX) COMPLEX(long double complex, MPI_CXX_LONG_DOUBLE_COMPLEX)
    COMPLEX(double complex, precise) LOGICAL(bool, MPI_C_BOOL) LOGICAL(bool, MPI_CXX_BOOL)
    EXPECT(uint8_t, MPI_BYTE, MPI_BXOR, 0x0f, 0xff, 0xf0)
    PAIR(short, int, MPI_SHORT_INT) PAIR(int, int, MPI_2INT) PAIR(long, int, MPI_LONG_INT)
    PAIR(float, int, MPI_FLOAT_INT) PAIR(double, int, MPI_DOUBLE_INT) PAIR(long double, int, MPI_LONG_DOUBLE_INT)

    WHOLE(int, MPI_INTEGER) WHOLE(int8_t, MPI_INTEGER1) WHOLE(int16_t, MPI_INTEGER2) WHOLE(int32_t, MPI_INTEGER4)
    WHOLE(int64_t, MPI_INTEGER8) REAL(float, MPI_REAL) REAL(double, MPI_DOUBLE_PRECISION) REAL(float, MPI_REAL4)
    REAL(double, MPI_REAL8) COMPLEX(float complex, MPI_COMPLEX) COMPLEX(double complex, MPI_DOUBLE_COMPLEX)
    COMPLEX(float complex, MPI_COMPLEX8) COMPLEX(double complex, MPI_COMPLEX16) LOGICAL(int, MPI_LOGICAL)
    PAIR(int, int, MPI_2INTEGER) PAIR(float, float, MPI_2REAL) PAIR(double, double, MPI_2DOUBLE_PRECISION)
        // clang-format on
        MPI_Win_unlock_all(w.win);
    window_close(&w);
}

TEST(a_fetch_gives_the_whole_target_though_the_origin_is_shorter)
{
    enum { COUNT = 4 };
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, COUNT * sizeof(int));
        const int ones[COUNT] = {1, 1, 1, 1};
        int model[COUNT] = {0};
        MPI_Win_lock_all(0, w.win);
        for (int given = COUNT; given >= 0; given--) {
            int got[COUNT] = {-1, -1, -1, -1};
            CHECK_CLASS(MPI_Get_accumulate(ones, given, MPI_INT, got, COUNT, MPI_INT, next, w.there, COUNT,
                                           MPI_INT, MPI_SUM, w.win),
                        MPI_SUCCESS);
            MPI_Win_flush(next, w.win);
            for (int i = 0; i < COUNT; i++) {
                CHECK_EQUAL(got[i], model[i]);
                model[i] += i < given;
            }
        }
        MPI_Win_unlock_all(w.win);
        window_close(&w);
    }
}

TEST(a_struct_of_several_types_can_be_replaced_and_read)
{
    enum { MOST = 20000 };
    static struct link {
        int rank, gap;
        MPI_Aint place;
    } sent[MOST], got[MOST];
    MPI_Datatype link;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct link, place)},
                           (MPI_Datatype[]){MPI_INT, MPI_AINT}, &link);
    MPI_Type_commit(&link);
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, sizeof sent);
        MPI_Win_lock_all(0, w.win);
        for (int count = 2; count <= MOST; count *= 100) {
            for (int i = 0; i < count; i++)
                sent[i] = (struct link){count + i, 7, -i}, got[i] = (struct link){0, 8, 0};
            CHECK_CLASS(MPI_Accumulate(sent, count, link, next, w.there, count, link, MPI_REPLACE, w.win),
                        MPI_SUCCESS);
            CHECK_CLASS(MPI_Get_accumulate(NULL, 0, link, got, count, link, next, w.there, count, link,
                                           MPI_NO_OP, w.win),
                        MPI_SUCCESS);
            window_settle(&w);
            for (int i = 0; i < count; i++) {
                CHECK(got[i].rank == count + i && got[i].gap == 8 && got[i].place == -i);
                CHECK_EQUAL(((struct link *)w.base)[i].gap, 0);
            }
            window_settle(&w);
        }
        MPI_Win_unlock_all(w.win);
        window_close(&w);
    }
    MPI_Type_free(&link);
}
