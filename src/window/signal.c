/* The receiving end of a notification. */
#include "window/signal.h"

#include "channel/poll.h"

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

rma_status signal_check_word(exposure *own, int64_t offset, int64_t bytes)
{
    if (UNLIKELY(offset < 0 || offset > own->bytes - bytes)) {
        operation what = {0};
        TRY(operation_place(&what, offset, bytes, &layout_elements[RMA_BYTE], &what.bytes));
        pthread_rwlock_rdlock(&own->regions_lock);
        rma_status status = exposure_check(own, &what, 0, what.bytes);
        pthread_rwlock_unlock(&own->regions_lock);
        TRY(status);
    }
    if ((uintptr_t)address_at(own->base, offset) & (uintptr_t)(bytes - 1))
        return FAIL(RMA_ERR_ARG, "the word at offset %" PRId64 " is not aligned to %" PRId64 " bytes", offset,
                    bytes);
    return RMA_OK;
}

static ALWAYS_INLINE rma_status read_word(const rma_signal *signal, uint64_t *word)
{
    const exposure *own = &signal->win->window->exposure;
    char *place = address_at(own->base, signal->offset);
    memory_kind kind = UNLIKELY(own->kind) ? memory_region_at(place).kind : MEMORY_HOST;
    if (UNLIKELY(kind)) return staging_pack(&(side){.address = place}, kind, 0, word, sizeof *word);
    /* Pairs with the update, which is sequentially consistent. */
    *word = atomic_load_explicit((const _Atomic uint64_t *)(void *)place, memory_order_acquire);
    return RMA_OK;
}

static rma_status check_signals(const rma_signal *signals, int count)
{
    for (const rma_signal *each = signals; each < signals + count; each++) {
        TRY(handle_check(each->win, 0));
        TRY(signal_check_word(&each->win->window->exposure, each->offset, sizeof(uint64_t)));
        if ((unsigned)each->compare > RMA_GE)
            return FAIL(RMA_ERR_ARG, "%d is no comparison", (int)each->compare);
        if (each->win->context != signals->win->context)
            return FAIL(RMA_ERR_ARG, "the signals' windows are of several contexts");
    }
    return RMA_OK;
}

NOINLINE void rma_wait_describe(const rma_signal *signal, uint64_t word)
{
    static const char *const signs[] = {"==", "!=", "<", "<=", ">", ">="};
    if (!signal || !signal->win || !signal->win->context->settings.stall ||
        (unsigned)signal->compare > RMA_GE)
        return;
    memcpy(thread_caller.window, signal->win->window->name, WINDOW_NAME);
    snprintf(thread_caller.awaited, sizeof thread_caller.awaited,
             ": the word at offset %" PRId64 " is %" PRIu64 ", and must be %s %" PRIu64, signal->offset, word,
             signs[signal->compare], signal->value);
}

rma_status rma_wait_signals(const rma_signal *signals, int count, int64_t nanoseconds, int *index,
                            uint64_t *seen)
{
    if (!signals || !index) return FAIL(RMA_ERR_ARG, "rma_wait_signals: a NULL argument");
    if (count < 1) return FAIL(RMA_ERR_COUNT, "rma_wait_signals: there are %d signals", count);
    TRY(check_signals(signals, count));
    waiter wait = handle_word_waiter(signals->win, -1, "a signal from any rank");
    for (int i = 1; i < count; i++) wait.stores_only &= signals[i].win->window->all_mapped;
    int64_t deadline = nanoseconds > 0 ? clock_ns() + min64(nanoseconds, INT64_MAX / 2) : 0;
    channels_push(signals->win->context);
    for (bool last = false;;) {
        for (int i = 0; i < count; i++) {
            uint64_t word;
            TRY(read_word(&signals[i], &word));
            if (i) TRY(group_status(signals[i].win->group));
            if (UNLIKELY(wait.report_at) && wait.pace.spun && !i) rma_wait_describe(signals, word);
            if (!holds(word, signals[i].compare, signals[i].value)) continue;
            if (seen) *seen = word;
            *index = i;
            return RMA_OK;
        }
        if (last) break;
        if ((last = nanoseconds == 0 || (nanoseconds > 0 && clock_ns() >= deadline)))
            worker_try_poll(wait.worker);
        else
            TRY(wait_turn_unlocked(&wait));
    }
    *index = -1;
    return RMA_OK;
}

rma_status rma_wait_signal(rma_win *win, int64_t offset, rma_compare compare, uint64_t value, uint64_t *seen)
{
    return rma_wait_signals(&(rma_signal){win, offset, compare, value}, 1, RMA_FOREVER, &(int){0}, seen);
}
