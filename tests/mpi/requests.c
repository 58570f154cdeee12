/* Requests of one-sided calls in every wait, test and status call, among the host's own. */
#include "check.h"

#include <stdio.h>

enum { RECEIVE, GET, NOTHING, FETCH, SEND, PUT, ADD, NOBODY, NOBODY_AGAIN, COUNT };
enum way {
    WAIT,
    TEST_EACH,
    GET_STATUS,
    WAITALL,
    TESTALL,
    WAITANY,
    TESTANY,
    WAITSOME,
    TESTSOME,
#if MPI_VERSION >= 5
    STATUS_ALL,
    STATUS_ANY,
    STATUS_SOME,
#endif
    WAYS
};

/* One step towards completing all; returns whether that is reached. */
static bool advance(enum way way, MPI_Request *requests)
{
    MPI_Status statuses[COUNT];
    int indices[COUNT];
    int first = 0;
    int flag = 0;
    int done = 0;
    while (first < COUNT && requests[first] == MPI_REQUEST_NULL) first++;
    if (first == COUNT) return true;
    switch (way) {
    case WAIT: MPI_Wait(&requests[first], first % 2 ? MPI_STATUS_IGNORE : statuses); break;
    case TEST_EACH: MPI_Test(&requests[first], &flag, statuses); break;
    case GET_STATUS:
        MPI_Request_get_status(requests[first], &flag, statuses);
        if (flag) MPI_Request_free(&requests[first]);
        break;
    case WAITALL: MPI_Waitall(COUNT, requests, statuses); break;
    case TESTALL: MPI_Testall(COUNT, requests, &flag, statuses); break;
    case WAITANY:
        MPI_Waitany(COUNT, requests, indices, statuses);
        CHECK(indices[0] >= first && indices[0] < COUNT && requests[indices[0]] == MPI_REQUEST_NULL);
        break;
    case TESTANY: MPI_Testany(COUNT, requests, indices, &flag, statuses); break;
    case WAITSOME:
        MPI_Waitsome(COUNT, requests, &done, indices, statuses);
        CHECK(done > 0);
        break;
    case TESTSOME: MPI_Testsome(COUNT, requests, &done, indices, statuses); break;
#if MPI_VERSION >= 5
    case STATUS_ALL:
        MPI_Request_get_status_all(COUNT, requests, &flag, statuses);
        if (flag) MPI_Waitall(COUNT, requests, statuses);
        break;
    case STATUS_ANY:
        MPI_Request_get_status_any(COUNT, requests, indices, &flag, statuses);
        if (flag) MPI_Request_free(&requests[indices[0]]);
        break;
    case STATUS_SOME:
        MPI_Request_get_status_some(COUNT, requests, &done, indices, statuses);
        for (int i = 0; i < done; i++) MPI_Request_free(&requests[indices[i]]);
        break;
#endif
    default: abort();
    }
    return false;
}

TEST(every_completion_call_takes_a_mix_of_requests)
{
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, 4 * sizeof(int));
        int *cells = w.base;
        MPI_Win_lock_all(0, w.win);
        for (enum way way = 0; way < WAYS; way++) {
            MPI_Request requests[COUNT];
            int got[COUNT] = {0};
            int step = 1 + (int)way;
            snprintf(circumstance, sizeof circumstance, "flavour %d, way %d", flavour, way);
            memcpy(cells, (int[]){10 * rank + step, 500, 0, 7}, 4 * sizeof(int));
            window_settle(&w);
            MPI_Irecv(&got[RECEIVE], 1, MPI_INT, previous, 1, MPI_COMM_WORLD, &requests[RECEIVE]);
            MPI_Rget(&got[GET], 1, MPI_INT, next, w.there, 1, MPI_INT, w.win, &requests[GET]);
            requests[NOTHING] = MPI_REQUEST_NULL;
            MPI_Rget_accumulate(&step, 1, MPI_INT, &got[FETCH], 1, MPI_INT, next, w.there + 4, 1, MPI_INT,
                                MPI_SUM, w.win, &requests[FETCH]);
            MPI_Isend(&step, 1, MPI_INT, next, 1, MPI_COMM_WORLD, &requests[SEND]);
            MPI_Rput(&step, 1, MPI_INT, next, w.there + 8, 1, MPI_INT, w.win, &requests[PUT]);
            MPI_Raccumulate(&step, 1, MPI_INT, next, w.there + 12, 1, MPI_INT, MPI_PROD, w.win,
                            &requests[ADD]);
            MPI_Rget(&got[NOBODY], 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, w.win, &requests[NOBODY]);
            MPI_Rput(&step, 0, MPI_INT, next, w.there, 0, MPI_INT, w.win, &requests[NOBODY_AGAIN]);
            for (int i = 0; i < COUNT; i++) CHECK((requests[i] == MPI_REQUEST_NULL) == (i == NOTHING));
            while (!advance(way, requests)) continue;
            CHECK(got[RECEIVE] == step && got[GET] == 10 * next + step && got[FETCH] == 500 &&
                  got[NOBODY] == 0);
            window_settle(&w);
            CHECK(cells[1] == 500 + step && cells[2] == step && cells[3] == 7 * step);
        }
        MPI_Win_unlock_all(w.win);
        window_close(&w);
    }
}

TEST(a_request_may_be_freed_early_or_outlive_its_window)
{
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, sizeof(int));
        MPI_Request requests[2];
        int got[2] = {0};
        *(int *)w.base = 40 + rank;
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, next, 0, w.win);
        for (int i = 0; i < 2; i++)
            MPI_Rget(&got[i], 1, MPI_INT, next, w.there, 1, MPI_INT, w.win, &requests[i]);
        MPI_Request_free(&requests[0]);
        MPI_Win_unlock(next, w.win);
        CHECK(got[0] == 40 + next && got[1] == 40 + next);
        window_close(&w);
        CHECK_CLASS(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_SUCCESS);
    }
}

TEST(an_error_at_the_target_comes_back_with_the_request)
{
    struct window w = window_open(DYNAMIC, sizeof(int));
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int got[2] = {-1, -1};
    MPI_Win_lock_all(0, w.win);
    MPI_Rget(&got[1], 1, MPI_INT, next, w.there + 4, 1, MPI_INT, w.win, &requests[1]);
    CHECK_CLASS(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE);
    MPI_Rget(&got[0], 1, MPI_INT, next, w.there, 1, MPI_INT, w.win, &requests[0]);
    MPI_Rget(&got[1], 1, MPI_INT, next, w.there + 4, 1, MPI_INT, w.win, &requests[1]);
    CHECK_CLASS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_CLASS(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_CLASS(statuses[1].MPI_ERROR, MPI_ERR_RMA_RANGE);
    CHECK(got[0] == 0 && got[1] == -1);
    MPI_Win_unlock_all(w.win);
    window_close(&w);
}

/* The host's own requests must come to no harm from those that are complete at once. */
TEST(many_requests_are_each_reported_once_among_persistent_ones)
{
    enum { MANY = 300, INACTIVE = 0, PERSISTENT = MANY / 2 };
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, sizeof(int));
        MPI_Request requests[MANY];
        MPI_Status statuses[MANY];
        int indices[MANY];
        int got[MANY];
        *(int *)w.base = 70 + rank;
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Recv_init(&got[INACTIVE], 1, MPI_INT, next, 2, MPI_COMM_WORLD, &requests[INACTIVE]);
        MPI_Recv_init(&got[PERSISTENT], 1, MPI_INT, next, 3, MPI_COMM_WORLD, &requests[PERSISTENT]);
        MPI_Win_lock_all(0, w.win);
        for (enum way way = WAITANY; way <= TESTSOME; way++) {
            int reports[MANY] = {0};
            memset(got, 0, sizeof got);
            MPI_Start(&requests[PERSISTENT]);
            for (int i = 1; i < MANY; i++)
                if (i != PERSISTENT)
                    MPI_Rget(&got[i], 1, MPI_INT, next, w.there, 1, MPI_INT, w.win, &requests[i]);
            MPI_Send(w.base, 1, MPI_INT, previous, 3, MPI_COMM_WORLD);
            for (int done = 0; done != MPI_UNDEFINED;) {
                done = 1;
                if (way == WAITANY) MPI_Waitany(MANY, requests, indices, statuses);
                if (way == TESTANY) MPI_Testany(MANY, requests, indices, &done, statuses);
                if (way == WAITSOME) MPI_Waitsome(MANY, requests, &done, indices, statuses);
                if (way == TESTSOME) MPI_Testsome(MANY, requests, &done, indices, statuses);
                if (done == 1 && indices[0] == MPI_UNDEFINED) break;
                for (int i = 0; i < done; i++) {
                    reports[indices[i]]++;
                    CHECK_EQUAL(got[indices[i]], 70 + next);
                    if (indices[i] == PERSISTENT) CHECK_EQUAL(statuses[i].MPI_TAG, 3);
                }
            }
            for (int i = 0; i < MANY; i++) CHECK_EQUAL(reports[i], i != INACTIVE);
        }
        MPI_Win_unlock_all(w.win);
        MPI_Request_free(&requests[INACTIVE]);
        MPI_Request_free(&requests[PERSISTENT]);
        window_close(&w);
    }
}

TEST(an_error_is_reported_for_its_own_request_by_any_and_some)
{
    struct window w = window_open(DYNAMIC, sizeof(int));
    MPI_Win_lock_all(0, w.win);
    for (enum way way = WAITANY; way <= TESTSOME; way++) {
        MPI_Request requests[3];
        MPI_Status statuses[3];
        int indices[3];
        int got[3];
        for (int i = 0; i < 3; i++)
            MPI_Rget(&got[i], 1, MPI_INT, next, w.there + (i == 1 ? 4 : 0), 1, MPI_INT, w.win, &requests[i]);
        for (int left = 3, done = 1; left > 0; left -= done) {
            int code = way == WAITANY    ? MPI_Waitany(3, requests, indices, statuses)
                       : way == TESTANY  ? MPI_Testany(3, requests, indices, &done, statuses)
                       : way == WAITSOME ? MPI_Waitsome(3, requests, &done, indices, statuses)
                                         : MPI_Testsome(3, requests, &done, indices, statuses);
            for (int i = 0; i < done; i++)
                CHECK_CLASS(code == MPI_ERR_IN_STATUS ? statuses[i].MPI_ERROR : code,
                            indices[i] == 1 ? MPI_ERR_RMA_RANGE : MPI_SUCCESS);
        }
    }
    MPI_Win_unlock_all(w.win);
    window_close(&w);
}
