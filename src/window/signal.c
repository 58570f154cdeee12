/* The receiving end of a notification. */
#include "protocol/target.h"

static bool holds(uint64_t word, rma_compare compare, uint64_t value)
{
    switch (compare) {
    case RMA_EQ: return word == value;
    case RMA_NE: return word != value;
    case RMA_LT: return word < value;
    case RMA_LE: return word <= value;
    case RMA_GT: return word > value;
    default: return word >= value;
    }
}

static rma_status check_signal(exposure *own, int64_t offset)
{
    operation what = {0};
    TRY(operation_place(&what, offset, 1, &layout_elements[RMA_UINT64], &what.bytes));
    if (!own->bytes) pthread_rwlock_rdlock(&own->regions_lock);
    rma_status status = exposure_check(own, &what, 0, what.bytes);
    if (!own->bytes) pthread_rwlock_unlock(&own->regions_lock);
    if (status == RMA_OK && (uintptr_t)address_at(own->base, offset) % sizeof(uint64_t))
        return FAIL(RMA_ERR_ARG, "the signal at offset %" PRId64 " is not aligned to 8 bytes", offset);
    return status;
}

rma_status rma_wait_signal(rma_win *win, int64_t offset, rma_compare compare, uint64_t value, uint64_t *seen)
{
    TRY(handle_check(win, 0));
    TRY(check_signal(&win->window->exposure, offset));
    if ((unsigned)compare > RMA_GE) return FAIL(RMA_ERR_ARG, "%d is no comparison", (int)compare);
    char *place = address_at(win->window->exposure.base, offset);
    memory_kind kind = memory_has_driver() ? memory_region_at(place).kind : MEMORY_HOST;
    waiter wait = handle_word_waiter(win, -1, "a signal from any rank");
    channels_push(win->context);
    uint64_t word;
    for (;;) {
        if (UNLIKELY(kind))
            TRY(staging_pack(&(side){.address = place}, kind, 0, &word, sizeof word));
        else /* pairs with the update, which is sequentially consistent */
            word = atomic_load_explicit((const _Atomic uint64_t *)place, memory_order_acquire);
        if (holds(word, compare, value)) break;
        TRY(wait_turn_unlocked(&wait));
    }
    if (seen) *seen = word;
    return RMA_OK;
}
