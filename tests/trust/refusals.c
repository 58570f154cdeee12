/* What a context does with each kind of message that no honest peer sends. */
#include "mirror.h"

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define WORDS(...) (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__})
#define READ(id, bytes) ((int64_t)(bytes) << 32 | (id)) /* a wire_reply_tag */

enum { PUT = WIRE_OPERATION + ACCESS_PUT, GET = WIRE_OPERATION + ACCESS_GET };

static batch_header header; /* of the next batch */
static channel *from_peer;

static int set_up(void **state)
{
    (void)state;
    mirror_open((1U << MIRROR_WINDOWS) - 1);
    mirror.reflecting = false;
    from_peer = channel_find(mirror.worker, mirror.team->group.members[MIRROR_PEER]);
    header = (batch_header){MIRROR_KEY, (uint32_t)channel_acknowledged(from_peer), PROTOCOL_VERSION, 0, 0};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    mirror_close();
    return 0;
}

/* A batch of one record. */
static void arrive(record head, const void *body, size_t bytes)
{
    char batch[TRANSPORT_MESSAGE_MIN];
    if (!head.bytes) head.bytes = (uint32_t)bytes;
    memcpy(batch, &header, sizeof header);
    memcpy(batch + sizeof header, &head, sizeof head);
    memcpy(batch + sizeof header + sizeof head, body, bytes);
    worker_lock(mirror.worker);
    mirror_deliver(batch, sizeof header + sizeof head + bytes);
    worker_unlock(mirror.worker);
}

static int64_t id_of(int kind)
{
    return (int64_t)mirror.windows[kind]->window->exposure.id;
}

static void put_seven(int kind)
{
    arrive((record){.kind = PUT}, WORDS(id_of(kind), 0, 7));
}

static void assert_alive(void)
{
    assert_int_equal(group_status(&mirror.team->group), RMA_OK);
}

static void assert_failed(const char *reason)
{
    assert_int_equal(group_status(&mirror.team->group), RMA_ERR_PEER);
    if (!strstr(rma_last_error(), "rank 1") || !strstr(rma_last_error(), reason))
        fail_msg("%s", rma_last_error());
}

/* That the context has sent this error back, and goes on. */
static void assert_refused(rma_status status)
{
    record head;
    wire_error report;
    memset(mirror.latest, 0, sizeof mirror.latest);
    while (rma_progress(mirror.context)) {
    }
    memcpy(&head, mirror.latest + sizeof header, sizeof head);
    memcpy(&report, mirror.latest + sizeof header + sizeof head + sizeof(wire_reply_tag), sizeof report);
    assert_int_equal(head.kind, WIRE_ERROR);
    assert_int_equal(report.status, status);
    assert_alive();
}

#define TEST(name) static void name(__attribute__((unused)) void **state)

TEST(a_batch_with_a_wrong_key_is_dropped_without_an_answer)
{
    int sent = mirror.sent;
    header.ack_requested = 1;
    for (int bit = 0; bit < 64; bit++) {
        header.source = MIRROR_KEY ^ (uint64_t)1 << bit;
        put_seven(FLAVOUR_CREATED);
    }
    assert_false(rma_progress(mirror.context));
    assert_int_equal(mirror.parts[FLAVOUR_CREATED][0], 0);
    assert_int_equal(mirror.sent, sent);
    header.source = MIRROR_KEY;
    put_seven(FLAVOUR_CREATED);
    assert_int_equal(mirror.parts[FLAVOUR_CREATED][0], 7);
    assert_alive();
}

TEST(a_batch_of_another_version_fails_its_sender)
{
    header.version++;
    put_seven(FLAVOUR_CREATED);
    assert_failed("another release");
    header.version--;
    put_seven(FLAVOUR_CREATED);
    assert_int_equal(mirror.parts[FLAVOUR_CREATED][0], 0);
}

/* The version ends the first block that members exchange. */
static int gather_with_next_version(const void *mine, void *all, size_t bytes, void *argument)
{
    (void)argument;
    memcpy(all, mine, bytes);
    memcpy((char *)all + bytes, mine, bytes);
    memcpy((char *)all + 2 * bytes - sizeof(int32_t), &(int32_t){PROTOCOL_VERSION + 1}, sizeof(int32_t));
    return 0;
}

TEST(no_team_is_made_with_another_version)
{
    rma_team *team;
    assert_int_equal(rma_team_create(mirror.context, 0, 2, gather_with_next_version, NULL, &team),
                     RMA_ERR_BOOTSTRAP);
    assert_non_null(strstr(rma_last_error(), "ranks 0 and 1 run different releases"));
}

TEST(the_windows_of_other_teams_are_out_of_reach)
{
    put_seven(FLAVOUR_CREATED);
    put_seven(MIRROR_FOREIGN);
    assert_refused(RMA_ERR_ARG);
    arrive((record){.kind = WIRE_LOCK, .op = LOCK_EXCLUSIVE}, WORDS(id_of(MIRROR_FOREIGN), 0, READ(1, 0)));
    assert_int_equal(mirror.windows[MIRROR_FOREIGN]->window->exposure.control->lock.holders, 0);
}

TEST(an_access_past_either_end_is_refused)
{
    static const int64_t sizes[] = {[FLAVOUR_ALLOCATED] = MIRROR_PART,
                                    [FLAVOUR_SHARED] = MIRROR_PART,
                                    [FLAVOUR_CREATED] = MIRROR_LARGE,
                                    [FLAVOUR_DYNAMIC] = 2 * (int64_t)MIRROR_PART};
    for (int kind = 0; kind < MIRROR_FOREIGN; kind++) {
        int64_t start = kind == FLAVOUR_DYNAMIC ? (intptr_t)mirror.parts[kind] : 0;
        arrive((record){.kind = PUT}, WORDS(id_of(kind), start - 1, -1));
        assert_refused(RMA_ERR_RANGE);
        arrive((record){.kind = GET}, WORDS(id_of(kind), start + sizes[kind] - 7, READ(1, 8)));
        assert_refused(RMA_ERR_RANGE);
        assert_int_equal(mirror.parts[kind][0], 0);
    }
    assert_alive();
}

TEST(a_layout_that_overlaps_itself_without_end_is_checked_in_bounded_time)
{
    int64_t apart = mirror.regions[2] - mirror.regions[0], many = (int64_t)1 << 60;
    arrive((record){.kind = WIRE_LAYOUT},
           WORDS(12 * 8, 0, RMA_BYTE + 65536, 0, 0, SHAPE_RAGGED + 2 * 256, 0, 1, apart, 1, 0, many, 0, -1));
    arrive((record){.kind = PUT, .form = FORM_LAYOUT},
           WORDS(id_of(FLAVOUR_DYNAMIC), (intptr_t)mirror.regions[0], 1, 0, -1));
    assert_alive();
    assert_int_equal(mirror.regions[0][0], (char)-1);
}

TEST(a_record_has_a_known_kind)
{
    arrive((record){.kind = RECORD_REPLY - 1}, WORDS(0));
    assert_failed("malformed record");
}

TEST(a_record_may_not_outrun_its_batch)
{
    arrive((record){.kind = PUT, .bytes = 25}, WORDS(id_of(FLAVOUR_CREATED), 0, 7));
    assert_failed("malformed message");
}

TEST(an_op_must_be_defined_for_its_type)
{
    arrive((record){WIRE_OPERATION + ACCESS_UPDATE, RMA_BXOR, RMA_FLOAT64, FORM_WHOLE, 0},
           WORDS(id_of(FLAVOUR_CREATED), 0, 7));
    assert_failed("malformed request");
}

TEST(a_layout_has_a_largest_size)
{
    arrive((record){.kind = WIRE_LAYOUT}, WORDS(LAYOUT_WIRE_MAX + 8, 0));
    assert_failed("malformed request");
}

TEST(the_pieces_of_a_layout_come_in_order)
{
    arrive((record){.kind = WIRE_LAYOUT}, WORDS(80, 0, 0));
    arrive((record){.kind = WIRE_LAYOUT}, WORDS(80, 16, 0));
    assert_failed("malformed request");
}

TEST(a_lock_has_a_known_mode)
{
    arrive((record){.kind = WIRE_LOCK, .op = LOCK_WRITER + 1}, WORDS(id_of(FLAVOUR_CREATED), 0, READ(1, 0)));
    assert_failed("malformed request");
}

TEST(only_a_lock_that_is_held_is_released)
{
    assert_int_equal(rma_lock(mirror.windows[FLAVOUR_CREATED], 0, RMA_LOCK_EXCLUSIVE), RMA_OK);
    arrive((record){.kind = WIRE_UNLOCK, .op = LOCK_SHARED}, WORDS(id_of(FLAVOUR_CREATED), 0));
    assert_failed("a lock that is not held");
}

TEST(only_a_writer_ceases_to_be_one)
{
    arrive((record){.kind = WIRE_LOCK, .op = LOCK_ALL}, WORDS(id_of(FLAVOUR_CREATED), 0, READ(1, 0)));
    assert_alive();
    arrive((record){.kind = WIRE_UNLOCK, .op = LOCK_WRITER}, WORDS(id_of(FLAVOUR_CREATED), 0));
    assert_failed("a lock that is not held");
}

static void queue_for_lock(void)
{
    arrive((record){.kind = WIRE_LOCK, .op = LOCK_EXCLUSIVE}, WORDS(id_of(FLAVOUR_CREATED), 0, READ(1, 0)));
}

TEST(a_peer_waits_once_for_a_lock)
{
    assert_int_equal(rma_lock(mirror.windows[FLAVOUR_CREATED], 0, RMA_LOCK_SHARED), RMA_OK);
    queue_for_lock();
    assert_alive();
    queue_for_lock();
    assert_failed("waits for already");
}

TEST(piggybacked_requests_are_kept_up_to_a_mebibyte)
{
    int64_t body[511] = {id_of(FLAVOUR_CREATED)}; /* 4 KiB with its head */
    assert_int_equal(rma_lock(mirror.windows[FLAVOUR_CREATED], 0, RMA_LOCK_SHARED), RMA_OK);
    queue_for_lock();
    for (int i = 0; i <= 256; i++) {
        assert_alive();
        arrive((record){.kind = PUT, .form = FORM_PIGGYBACKED}, body, sizeof body);
    }
    assert_failed("too much ahead of a lock");
}

TEST(a_peer_posts_only_for_itself)
{
    arrive((record){.kind = WIRE_SIGNAL, .op = SIGNAL_POST}, WORDS(id_of(FLAVOUR_CREATED), MIRROR_PEER));
    assert_alive();
    arrive((record){.kind = WIRE_SIGNAL, .op = SIGNAL_POST}, WORDS(id_of(FLAVOUR_CREATED), 0));
    assert_failed("malformed request");
}

TEST(requests_wait_only_as_far_as_flow_control_allows)
{
    mirror.stalled = true;
    arrive((record){.kind = GET}, WORDS(id_of(FLAVOUR_CREATED), 0, READ(1, 8)));
    assert_non_null(from_peer->backlog);
    from_peer->backlogged += CHANNEL_BACKLOG_MAX - 64; /* a gibibyte is too much to send */
    put_seven(FLAVOUR_CREATED);
    assert_alive();
    put_seven(FLAVOUR_CREATED);
    assert_failed("flow control");
}

TEST(only_what_was_sent_is_acknowledged)
{
    header.served = (uint32_t)channel_written(from_peer) + 1;
    put_seven(FLAVOUR_CREATED);
    assert_failed("more than it was sent");
}

TEST(unread_letters_have_a_limit)
{
    for (int64_t step = 0; step <= MAIL_UNREAD_MAX; step++) {
        assert_alive();
        arrive((record){.kind = RECORD_MAIL}, WORDS(99, step, 0, 0, 0));
    }
    assert_failed("too many");
}

/* Returns the id that its answer must carry. */
static int64_t start_get(void)
{
    memset(mirror.result, 0, 16);
    assert_int_equal(rma_get(mirror.windows[FLAVOUR_CREATED], MIRROR_PEER, 0, mirror.result, 8), RMA_OK);
    return per_peer_of(from_peer)->latest_id;
}

TEST(an_answer_is_no_longer_than_was_asked)
{
    arrive((record){.kind = WIRE_REPLY}, WORDS(start_get(), 7));
    assert_int_equal(mirror.result[0], 7);
    arrive((record){.kind = WIRE_REPLY}, WORDS(start_get(), 7, 7));
    assert_failed("malformed reply");
    assert_int_equal(mirror.result[8], 0);
}

TEST(no_answer_is_stored_after_the_flush)
{
    int64_t id = start_get();
    header.served = (uint32_t)channel_written(from_peer);
    put_seven(FLAVOUR_CREATED);
    assert_int_equal(rma_flush(mirror.windows[FLAVOUR_CREATED], MIRROR_PEER), RMA_OK);
    arrive((record){.kind = WIRE_REPLY}, WORDS(id, 7));
    assert_int_equal(mirror.result[0], 0);
    assert_failed("malformed reply");
}

TEST(an_error_cannot_pass_for_success)
{
    arrive((record){.kind = WIRE_ERROR}, WORDS(start_get(), id_of(FLAVOUR_CREATED), (int64_t)1 << 32));
    assert_failed("malformed reply");
}

TEST(errors_that_nobody_waits_for_are_not_kept)
{
    arrive((record){.kind = WIRE_ERROR}, WORDS(0, 12345, RMA_ERR_RANGE));
    assert_null(per_peer_of(from_peer)->errors);
    assert_alive();
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(a_batch_with_a_wrong_key_is_dropped_without_an_answer),
        CASE(a_batch_of_another_version_fails_its_sender),
        CASE(no_team_is_made_with_another_version),
        CASE(the_windows_of_other_teams_are_out_of_reach),
        CASE(an_access_past_either_end_is_refused),
        CASE(a_layout_that_overlaps_itself_without_end_is_checked_in_bounded_time),
        CASE(a_record_has_a_known_kind),
        CASE(a_record_may_not_outrun_its_batch),
        CASE(an_op_must_be_defined_for_its_type),
        CASE(a_layout_has_a_largest_size),
        CASE(the_pieces_of_a_layout_come_in_order),
        CASE(a_lock_has_a_known_mode),
        CASE(only_a_lock_that_is_held_is_released),
        CASE(only_a_writer_ceases_to_be_one),
        CASE(a_peer_waits_once_for_a_lock),
        CASE(piggybacked_requests_are_kept_up_to_a_mebibyte),
        CASE(a_peer_posts_only_for_itself),
        CASE(requests_wait_only_as_far_as_flow_control_allows),
        CASE(only_what_was_sent_is_acknowledged),
        CASE(unread_letters_have_a_limit),
        CASE(an_answer_is_no_longer_than_was_asked),
        CASE(no_answer_is_stored_after_the_flush),
        CASE(an_error_cannot_pass_for_success),
        CASE(errors_that_nobody_waits_for_are_not_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
