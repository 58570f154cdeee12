/* The C API's symmetric heap, on a window of one rank. */
#include <rma/rma.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void a_heap_gives_all_its_room_and_refuses_bad_calls(void **state)
{
    (void)state;
    rma_team *world;
    rma_win *win, *empty;
    rma_heap *heap;
    char *base;
    int64_t first, second, bytes;
    assert_int_equal(rma_init(&world), RMA_OK);
    assert_int_equal(rma_win_allocate(world, 0, NULL, &base, &empty), RMA_OK);
    assert_int_equal(rma_heap_create(empty, &heap), RMA_ERR_COUNT);
    assert_int_equal(rma_win_allocate(world, 1030, NULL, &base, &win), RMA_OK);
    assert_int_equal(rma_heap_create(win, &heap), RMA_OK);

    assert_int_equal(rma_heap_alloc(heap, 0, 0, &first), RMA_ERR_COUNT);
    assert_int_equal(rma_heap_alloc(heap, 8, 24, &first), RMA_ERR_ARG);
    assert_int_equal(rma_heap_alloc(heap, INT64_MAX, 0, &first), RMA_ERR_NO_MEMORY);
    assert_int_equal(rma_heap_alloc(heap, 8, INT64_C(1) << 62, &first), RMA_OK);
    assert_int_equal(rma_heap_alloc(heap, 500, 512, &second), RMA_OK);
    assert_true(first == 0 && second == 512);
    assert_int_equal(rma_heap_resize(heap, first, 513), RMA_ERR_NO_MEMORY);
    assert_int_equal(rma_heap_resize(heap, first, 512), RMA_OK);
    assert_int_equal(rma_heap_alloc(heap, 1, 0, &bytes), RMA_ERR_NO_MEMORY);
    assert_non_null(strstr(rma_last_error(), "heap of 1024, of which 1024 are in use"));
    assert_int_equal(rma_heap_size(heap, second, &bytes), RMA_OK);
    assert_int_equal(bytes, 512);

    assert_int_equal(rma_heap_free(heap, second + 16), RMA_ERR_ARG);
    assert_int_equal(rma_heap_free(heap, second), RMA_OK);
    assert_int_equal(rma_heap_free(heap, second), RMA_ERR_ARG);
    assert_int_equal(rma_heap_free(heap, first), RMA_OK);
    assert_int_equal(rma_heap_alloc(heap, 1024, 1024, &first), RMA_OK);
    rma_heap_destroy(heap);
    assert_int_equal(rma_finalize(world), RMA_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_heap_gives_all_its_room_and_refuses_bad_calls)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
