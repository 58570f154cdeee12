/* Threads that update the same elements in different ways lose nothing. */
#include "atomics/common.h"

#include "base/remote_fence.h"

#include <pthread.h>
#include <unistd.h>

enum {
    STRIPE = 65536,
    COUNT = 8, /* elements, of which the middle one starts at the end of the first stripe or straddles it */
    MIDDLE = COUNT / 2,
    RACE_NS = 150000000,
    AMBUSH_NS = 200000,
    BATCH = 64,
    MOST_RACERS = 10,
};

typedef enum way { SINGLE, SWAP, ARRAY, UPPER_ARRAY, WALK, AMBUSH } way;

typedef struct racer {
    pthread_t thread;
    way how;
    int origin;
    int64_t added[COUNT];
    int64_t ambushes;
    bool failed;
} racer;

static _Alignas(CACHE_LINE) char memory[2 * STRIPE];
static acc_lock lock;
static struct {
    rma_type type;
    int64_t start, size;
    char ones[COUNT * MODEL_MAX_EXTENT];
    rma_layout *every_other;
    pthread_barrier_t ready;
} course;

static rma_status add_by_swap(const update_area *area, int64_t offset)
{
    char seen[MODEL_MAX_EXTENT] = {0};
    char old[MODEL_MAX_EXTENT];
    char sum[MODEL_MAX_EXTENT];
    do {
        memcpy(old, seen, sizeof old);
        memcpy(sum, seen, sizeof sum);
        op_combine(RMA_SUM, course.type, sum, course.ones, 1);
        if (!update_try_swap(area, offset, old, sum, seen, course.type))
            TRY(update_swap(area, offset, old, sum, seen, course.type));
    } while (memcmp(seen, old, sizeof old) != 0);
    return RMA_OK;
}

/* Ends the other threads' streaks, and waits a little for the stripe to become unfenced. */
static void lie_in_wait(racer *self)
{
    atomic_uint *state = &lock.stripes[1].state;
    for (int i = 0; i < THREAD_SLOTS; i++) lock.slots[i].streak = ACC_STREAK;
    for (int64_t end = clock_ns() + AMBUSH_NS; !(*state & STRIPE_UNFENCED) && clock_ns() < end;) continue;
    self->ambushes += (*state & STRIPE_UNFENCED) != 0;
}

static rma_status add_once(const update_area *area, racer *self)
{
    if (self->how == AMBUSH) lie_in_wait(self);
    int64_t size = course.size;
    int first = self->how == ARRAY || self->how == WALK ? 0 : self->how == UPPER_ARRAY ? MIDDLE + 1 : MIDDLE;
    int end = self->how == SINGLE || self->how == SWAP ? MIDDLE + 1 : COUNT;
    for (int i = first; i < end; i += self->how == WALK ? 2 : 1) self->added[i]++;
    int64_t offset = course.start + first * size;
    if (self->how == SWAP) return add_by_swap(area, offset);
    if (self->how != WALK)
        return update_array(area, offset, course.ones, NULL, (end - first) * size, course.type, RMA_SUM);
    walker target;
    walker operand;
    walk_start(&target, course.every_other, 1, memory + offset);
    walk_start_bytes(&operand, course.ones, MIDDLE * size);
    return update_walk(area, offset, offset + COUNT * size, &target, &operand, NULL, MIDDLE * size,
                       course.type, RMA_SUM);
}

static void *run(void *argument)
{
    racer *self = argument;
    update_area area;
    update_area_init(&area, memory, sizeof memory, &lock, self->origin, NULL, NULL);
    pthread_barrier_wait(&course.ready);
    for (int64_t end = clock_ns() + RACE_NS; clock_ns() < end;)
        for (int i = 0; i < BATCH; i++) self->failed |= add_once(&area, self) != RMA_OK;
    return NULL;
}

/* The middle element starts `back` bytes before the second stripe. Returns the ambushes. */
static int64_t race(rma_type type, int64_t back, int racers, const way *ways)
{
    racer field[MOST_RACERS] = {0};
    memset(memory, 0, sizeof memory);
    memset(&lock, 0, sizeof lock);
    course.type = type;
    course.size = (int64_t)model_extent(type);
    course.start = STRIPE - back - MIDDLE * course.size;
    for (int i = 0; i < COUNT; i++) model_set(type, course.ones + i * course.size, 1);
    assert_int_equal(rma_layout_vector(MIDDLE, 1, 2 * course.size, rma_layout_of(type), &course.every_other),
                     RMA_OK);
    assert_int_equal(pthread_barrier_init(&course.ready, NULL, (unsigned)racers), 0);

    for (int i = 0; i < racers; i++) {
        field[i] = (racer){.how = ways[i], .origin = i};
        assert_int_equal(pthread_create(&field[i].thread, NULL, run, &field[i]), 0);
    }
    for (int i = 0; i < racers; i++) assert_int_equal(pthread_join(field[i].thread, NULL), 0);
    pthread_barrier_destroy(&course.ready);
    rma_layout_free(course.every_other);

    for (int element = 0; element < COUNT; element++) {
        int64_t added = 0;
        for (int i = 0; i < racers; i++) added += field[i].added[element];
        char total[MODEL_MAX_EXTENT];
        model_set(type, total, added);
        if (!model_equal(type, memory + course.start + element * course.size, total))
            fail_msg("element %d of %s lost some of its %ld updates", element, rma_type_name(type),
                     (long)added);
    }
    int64_t ambushes = 0;
    for (int i = 0; i < racers; i++) {
        assert_false(field[i].failed);
        ambushes += field[i].ambushes;
    }
    return ambushes;
}

#define RACE(type, back, ...) \
    race(type, back, (int)(sizeof((way[]){__VA_ARGS__}) / sizeof(way)), (way[]){__VA_ARGS__})

static void atomic_instructions_and_kernels_exclude_each_other(void **state)
{
    (void)state;
    RACE(RMA_INT64, 0, SINGLE, ARRAY);
    RACE(RMA_INT64, 8, SINGLE, WALK);
    RACE(RMA_FLOAT64, 0, SINGLE, ARRAY);
    RACE(RMA_INT32, 0, SWAP, ARRAY);
    RACE(RMA_UINT16, 0, SINGLE, SWAP, ARRAY);
    RACE(RMA_FLOAT64, 0, SINGLE, SINGLE, SWAP);
}

static void misaligned_and_wide_elements_are_atomic(void **state)
{
    (void)state;
    RACE(RMA_INT64, 9, SINGLE, ARRAY);
    RACE(RMA_INT128, 0, SINGLE, SWAP, WALK);
    RACE(RMA_COMPLEX_FLOAT64, 16, SINGLE, SINGLE, ARRAY);
}

static void an_element_across_two_stripes_is_atomic(void **state)
{
    (void)state;
    RACE(RMA_INT64, 3, SINGLE, SWAP);
    RACE(RMA_INT64, 3, ARRAY, UPPER_ARRAY);
    RACE(RMA_FLOAT64, 5, SINGLE, ARRAY, UPPER_ARRAY, WALK);
}

static void more_origins_than_slots_lose_nothing(void **state)
{
    (void)state;
    RACE(RMA_UINT64, 0, SINGLE, SINGLE, ARRAY, SINGLE, SWAP, SINGLE, WALK, SINGLE, SINGLE, SINGLE);
}

/* Here all the elements lie in one block, so an array takes its slot and not the stripe. */
static void short_arrays_exclude_every_other_update(void **state)
{
    (void)state;
    RACE(RMA_INT64, 256, ARRAY, UPPER_ARRAY);
    RACE(RMA_INT64, 256, SINGLE, ARRAY);
    RACE(RMA_FLOAT64, 256, WALK, ARRAY);
    RACE(RMA_UINT64, 256, SINGLE, SINGLE, ARRAY, SINGLE, SWAP, SINGLE, WALK, SINGLE, SINGLE, SINGLE);
}

static void a_kernel_excludes_readers_that_ran_no_fence(void **state)
{
    (void)state;
    for (int i = 0; i < 20000 && !remote_fence_reaches_here(); i++) usleep(1000);
    if (!remote_fence_reaches_here()) {
        print_message("skipped: the kernel refuses membarrier, so every reader runs its fence\n");
        skip();
    }
    int64_t ambushes = 0;
    for (int round = 0; round < 2 || (ambushes < 10 && round < 100); round++)
        ambushes += RACE(RMA_INT64, 0, SINGLE, AMBUSH) + RACE(RMA_FLOAT64, 0, SINGLE, SWAP, AMBUSH);
    assert_true(ambushes >= 10);
    RACE(RMA_UINT64, 0, SINGLE, SINGLE, AMBUSH, SINGLE, SWAP, SINGLE, WALK, SINGLE, SINGLE, SINGLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(atomic_instructions_and_kernels_exclude_each_other),
        cmocka_unit_test(misaligned_and_wide_elements_are_atomic),
        cmocka_unit_test(an_element_across_two_stripes_is_atomic),
        cmocka_unit_test(more_origins_than_slots_lose_nothing),
        cmocka_unit_test(short_arrays_exclude_every_other_update),
        cmocka_unit_test(a_kernel_excludes_readers_that_ran_no_fence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
