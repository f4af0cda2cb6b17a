/* Exchanges among processes, over our sockets and over a caller's collectives. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"
#include "check.h"
#include "cluster/cipher.h"
#include "cluster/cluster.h"
#include "cluster/hmac.h"
#include "cluster/roster.h"
#include "processes.h"

enum { LONG_COUNT = 1500001 }; /* more than the sockets' buffers hold */

static int64_t value_of(int32_t rank, size_t i) {
    return (int64_t)((i + 1) * 0x9E3779B97F4A7C15U * (uint64_t)(rank + 1));
}

static qw_status check_sum(process *self, int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++) values[i] = value_of(self->rank, i);
    QW_CHECK(qw_cluster_sum(self->cluster, values, count, &self->err));
    const int32_t total = self->size * (self->size + 1) / 2;
    for (size_t i = 0; i < count; i++) EXPECT(&self->err, values[i] == value_of(total - 1, i));
    return QW_OK;
}

static qw_status sum_of_length(process *self, size_t count) {
    int64_t *values = NULL;
    QW_CHECK(QW_MALLOC(&values, count, &self->err));
    const qw_status status = check_sum(self, values, count);
    qw_free(values);
    return status;
}

/* Parts of 0, 1, 4, 9 ... values. */
static qw_status check_scatter(process *self) {
    size_t starts[MAX_PROCESSES + 1] = {0};
    int64_t values[32];
    for (size_t rank = 0; rank < MAX_PROCESSES; rank++)
        starts[rank + 1] = starts[rank] + rank * rank;
    for (size_t i = 0; i < QW_COUNT_OF(values); i++) values[i] = value_of(self->rank, i);
    QW_CHECK(qw_cluster_sum_scatter(self->cluster, values, starts, &self->err));
    for (size_t i = starts[self->rank]; i < starts[self->rank + 1]; i++)
        EXPECT(&self->err, values[i] == value_of(self->size * (self->size + 1) / 2 - 1, i));
    return QW_OK;
}

static qw_status check_gathers(process *self) {
    int32_t ranks[MAX_PROCESSES];
    QW_CHECK(qw_cluster_gather(self->cluster, &self->rank, sizeof self->rank, ranks, &self->err));
    for (int32_t rank = 0; rank < self->size; rank++) {
        int32_t from = self->rank;
        QW_CHECK(qw_cluster_broadcast(self->cluster, rank, &from, sizeof from, &self->err));
        EXPECT(&self->err, ranks[rank] == rank && from == rank);
    }
    qw_parts parts;
    const char *letters = "abcdefghij";
    QW_CHECK(qw_cluster_gather_parts(self->cluster, letters + self->rank * (self->rank - 1) / 2,
                                     (size_t)self->rank, &parts, &self->err));
    const size_t size_bytes = (size_t)(self->size * (self->size - 1) / 2);
    const bool is_right =
        parts.starts[self->size] == size_bytes && memcmp(parts.bytes, letters, size_bytes) == 0;
    qw_parts_free(&parts);
    EXPECT(&self->err, is_right);
    return QW_OK;
}

static qw_status exchange_everything(process *self) {
    static const size_t counts[] = {0, 1, 2, 4097, 8193, 100003};
    EXPECT(&self->err, qw_cluster_rank(self->cluster) == self->rank);
    EXPECT(&self->err, qw_cluster_size(self->cluster) == self->size);
    for (size_t i = 0; i < QW_COUNT_OF(counts); i++) QW_CHECK(sum_of_length(self, counts[i]));
    QW_CHECK(check_scatter(self));
    QW_CHECK(check_gathers(self));
    QW_CHECK(qw_cluster_agree(self->cluster, "texts", "the same", &self->err));
    return qw_cluster_settle(self->cluster, QW_OK, &self->err);
}

/* Settles an operation that must have failed with `fragment` in its message. */
static qw_status expect_failure(process *self, qw_status status, const char *fragment) {
    status = qw_cluster_settle(self->cluster, status, &self->err);
    if (status != QW_OK && strstr(self->err.message, fragment)) return QW_OK;
    return QW_FAIL(&self->err, QW_ERROR_FORMAT, "wanted \"%s\", got status %d and \"%s\"", fragment,
                   status, self->err.message);
}

static qw_status fail_in_turn(process *self) {
    for (int32_t culprit = 0; culprit < self->size; culprit++) {
        char fragment[64] = "out of cheese";
        qw_status status = sum_of_length(self, 3);
        if (self->rank == culprit) {
            status = QW_FAIL(&self->err, QW_ERROR_MEMORY, "out of cheese");
        } else {
            QW_CHECK(status); /* the culprit took part in that one */
            status = sum_of_length(self, culprit == 0 ? LONG_COUNT : 5);
            EXPECT(&self->err, status == QW_ERROR_CLUSTER);
            (void)snprintf(fragment, sizeof fragment, "Rank %d failed: out of cheese", culprit);
        }
        QW_CHECK(expect_failure(self, status, fragment));
        EXPECT(&self->err, qw_cluster_n_failures(self->cluster) == culprit + 1);
    }
    return exchange_everything(self);
}

static qw_status disagree(process *self) {
    const char *text = self->rank == 2 ? "a=1\nmax_bin=63\nz=1" : "a=1\nmax_bin=255\nz=1";
    QW_CHECK(expect_failure(self, qw_cluster_agree(self->cluster, "parameters", text, &self->err),
                            "The ranks have different parameters: rank 0 has \"max_bin=255\" and "
                            "rank 2 has \"max_bin=63\""));
    QW_CHECK(expect_failure(self, sum_of_length(self, self->rank == 1 ? 7 : 8), "out of step"));
    return exchange_everything(self);
}

/* ---- Sockets -------------------------------------------------------------------------------- */

TEST(a_process_alone_needs_no_cluster) {
    process self = {.size = 1};
    CHECK_THAT(exchange_everything(&self) == QW_OK, "%s", self.err.message);
}

TEST(sockets_carry_every_exchange) {
    for (int32_t size = 1; size <= MAX_PROCESSES; size++)
        processes_succeed(size, exchange_everything, NULL);
}

TEST(a_failure_reaches_all_and_the_next_operation_works) {
    processes_succeed(3, fail_in_turn, NULL);
}

TEST(ranks_that_differ_are_named) {
    processes_succeed(3, disagree, NULL);
}

static qw_status fail_together(process *self) {
    for (int round = 0; round < 20; round++) {
        QW_CHECK(sum_of_length(self, 10));
        const qw_status own = QW_FAIL(&self->err, QW_ERROR_ARGUMENT, "bad label");
        EXPECT(&self->err, qw_cluster_settle(self->cluster, own, &self->err) == own);
        qw_cluster_abort(self->cluster, "the same again, from the client");
    }
    return exchange_everything(self);
}

TEST(a_failure_common_to_all_stays_their_own) {
    processes_succeed(4, fail_together, NULL);
}

static bool refuse(void *context, const char *stage, int64_t done, int64_t total) {
    (void)context, (void)stage, (void)done, (void)total;
    return false;
}

static qw_status cancel_midway(process *self) {
    for (int32_t culprit = 0; culprit < self->size; culprit++) {
        qw_set_progress_callback(self->rank == culprit ? refuse : NULL, NULL);
        const qw_status status = sum_of_length(self, (size_t)2 * LONG_COUNT);
        qw_set_progress_callback(NULL, NULL);
        QW_CHECK(expect_failure(self, status, "Cancelled"));
    }
    return exchange_everything(self);
}

TEST(half_sent_messages_are_skipped_after_a_cancellation) {
    processes_succeed(3, cancel_midway, NULL);
}

static qw_status fail_outside(process *self) {
    if (self->rank == 1)
        qw_cluster_abort(self->cluster, "ZeroDivisionError");
    else
        QW_CHECK(expect_failure(self, sum_of_length(self, 1), "Rank 1 failed: ZeroDivisionError"));
    return exchange_everything(self);
}

TEST(a_client_can_report_its_own_failure) {
    processes_succeed(3, fail_outside, NULL);
}

static qw_status leave_early(process *self) {
    if (self->rank == 1) return QW_OK;
    QW_CHECK(expect_failure(self, sum_of_length(self, LONG_COUNT), "Rank 1 (127.0.0.1:"));
    EXPECT(&self->err, strstr(self->err.message, "is gone"));
    return expect_failure(self, sum_of_length(self, 1), "is gone");
}

TEST(a_rank_that_is_gone_is_named) {
    processes_succeed(3, leave_early, NULL);
}

/* The linker's --wrap gives each thread a clock of its own. A hurried one gains a second whenever
 * it is read, so one wait can time out soon while all others have their whole minute. */
static _Thread_local bool is_hurried;

double real_seconds(void) __asm__("__real_qw_seconds");
double own_seconds(void) __asm__("__wrap_qw_seconds");

double own_seconds(void) {
    static _Thread_local double gained_s;
    if (is_hurried) gained_s++;
    return real_seconds() + gained_s;
}

static atomic_int n_timed_out;

/* Rank 1 comes only when rank 0 has given up on it, and rank 2 has heard so. */
static qw_status stall(process *self) {
    for (int i = 0; self->rank == 1 && n_timed_out < 2 && i < 6000; i++)
        (void)nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    is_hurried = self->rank == 0;
    qw_status status = sum_of_length(self, LONG_COUNT);
    is_hurried = false;
    status =
        expect_failure(self, status, "has stalled: it did not answer within the time-out of 60");
    n_timed_out++;
    QW_CHECK(status);
    EXPECT(&self->err, strstr(self->err.message, "Rank 1 ("));
    return exchange_everything(self);
}

TEST(a_stalled_rank_is_named_at_the_time_out) {
    processes_succeed(3, stall, NULL);
}

/* ---- A caller's collectives ----------------------------------------------------------------- */

static struct {
    pthread_barrier_t barrier;
    const void *posted[MAX_PROCESSES];
    atomic_int n_released;
} table;

static bool gather_at_table(void *context, const void *own, size_t size_bytes, void *all) {
    const process *self = context;
    table.posted[self->rank] = own;
    pthread_barrier_wait(&table.barrier);
    for (int32_t rank = 0; rank < self->size; rank++)
        memcpy((char *)all + (size_t)rank * size_bytes, table.posted[rank], size_bytes);
    pthread_barrier_wait(&table.barrier);
    return true;
}

static bool sum_at_table(void *context, int64_t *values, size_t count, int64_t *own) {
    const process *self = context;
    table.posted[self->rank] = values;
    pthread_barrier_wait(&table.barrier);
    for (size_t i = 0; i < count; i++) {
        uint64_t sum = 0;
        for (int32_t rank = 0; rank < self->size; rank++)
            sum += ((const uint64_t *)table.posted[rank])[(size_t)self->rank * count + i];
        own[i] = (int64_t)sum;
    }
    pthread_barrier_wait(&table.barrier);
    return true;
}

static void leave_table(void *context) {
    (void)context;
    table.n_released++;
}

static qw_status use_collectives(process *self) {
    const bool *can_sum = self->context;
    const qw_collectives calls = {
        self->rank, self->size, self, gather_at_table, *can_sum ? sum_at_table : NULL, leave_table};
    QW_CHECK(qw_cluster_adopt(&calls, &self->cluster, &self->err));
    QW_CHECK(fail_in_turn(self));
    QW_CHECK(disagree(self));
    QW_CHECK(fail_together(self));
    return *can_sum ? sum_of_length(self, 8500000) : QW_OK; /* in several slices */
}

TEST(a_callers_collectives_carry_exchanges_and_failures) {
    CHECK(pthread_barrier_init(&table.barrier, NULL, 3) == 0);
    table.n_released = 0;
    for (int i = 0; i < 2; i++) {
        const bool can_sum = i == 0;
        process all[3];
        for (int32_t rank = 0; rank < 3; rank++)
            all[rank] = (process){rank, 3, .context = &can_sum, .body = use_collectives};
        processes_start_and_wait(3, all);
        for (int rank = 0; rank < 3; rank++)
            CHECK_THAT(all[rank].status == QW_OK, "%s", all[rank].err.message);
    }
    CHECK_INT(table.n_released, 6);
    pthread_barrier_destroy(&table.barrier);
}

static bool break_down(void *context, const void *own, size_t size_bytes, void *all) {
    (void)context, (void)own, (void)size_bytes, (void)all;
    return false;
}

TEST(bad_collectives_are_refused_and_released) {
    qw_cluster *cluster = NULL;
    table.n_released = 0;
    qw_collectives calls = {.rank = 2, .size = 2, .gather = break_down, .release = leave_table};
    CHECK_FAILS(qw_cluster_adopt(&calls, &cluster, ERR), QW_ERROR_ARGUMENT, "rank 2 of 2");
    calls.rank = 1;
    CHECK_FAILS(qw_cluster_adopt(&calls, &cluster, ERR), QW_ERROR_CLUSTER, "function failed");
    CHECK(cluster == NULL);
    CHECK_INT(table.n_released, 2);
}

/* ---- Joining -------------------------------------------------------------------------------- */

TEST(bad_lists_of_machines_are_explained) {
    static const char *const cases[][2] = {
        {"machines=127.0.0.1", "address:port"},
        {"machines=127.0.0.1:70000,127.0.0.1:1", "port up to 65535"},
        {"machines=:5", "address:port"},
        {"machines=,", "empty"},
        {"machines=127.0.0.1:5,127.0.0.1:5", "listed twice"},
        {"machines=127.0.0.1:0,127.0.0.1:5", "first machine"},
        {"machines=127.0.0.1:5,127.0.0.1:6 num_machines=3", "only 2 are listed"},
        {"machines=127.0.0.1:5,127.0.0.1:6,127.0.0.1:7 num_machines=2", "but 3 are listed"},
        {"machines=127.0.0.1:5,127.0.0.1:6 local_listen_port=7", "local machine"},
        {"machines=127.0.0.1:5,127.0.0.2:5 local_listen_port=5", "could be this process"},
        {"machines=rank=2,127.0.0.1:5,127.0.0.1:6", "not one of the 2"},
        {"machines=rank=x,127.0.0.1:5", "does not name a rank"},
        {"num_machines=2", "torchrun"},
    };
    CHECK(unsetenv("MASTER_ADDR") == 0);
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        qw_cluster *cluster = NULL;
        CHECK_FAILS(qw_cluster_join(cases[i][0], "t", &cluster, ERR), QW_ERROR_ARGUMENT,
                    cases[i][1]);
    }
}

static void check_hmac(const char *key, const char *message, const char *expected) {
    const qw_digest digest = qw_hmac(key, message, strlen(message));
    char hex[2 * sizeof digest + 1];
    for (size_t i = 0; i < sizeof digest; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", digest.bytes[i]);
    CHECK_TEXT(hex, expected);
}

/* The expected values are those of Python's hmac module. */
TEST(proofs_are_hmac_sha_256) {
    check_hmac("", "", "b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad");
    check_hmac("key", "a message of fifty-six bytes, so padding needs two block",
               "ad0e87c2ba1872ae8d0cf8f7a6c54087ec7c9d004efe13d83e2a9caa1bfe69f5");
    check_hmac("kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkeeeeeeeeeeeeeeeeeeeeyyyyyyyyyyyyyyy",
               "after a key longer than a block",
               "5d247685b024e6504ac166553d987701fe7d270426e92921273bbfadb5c3a4c8");
}

/* The first two blocks for a key of zeros, from RFC 8439's appendix. */
TEST(the_cipher_is_chacha20) {
    const qw_digest key = {{0}};
    uint8_t whole[1500] = {0};
    uint8_t pieces[1500] = {0};
    qw_cipher_apply(&key, 0, whole, sizeof whole);
    CHECK_BYTES(whole, "\x76\xb8\xe0\xad\xa0\xf1\x3d\x90", 8);
    CHECK_BYTES(whole + 64, "\x9f\x07\xe7\xbe\x55\x51\x38\x7a", 8);
    CHECK(memcmp(whole, whole + 512, 8) != 0);
    for (size_t at = 0; at < sizeof pieces; at += 75) qw_cipher_apply(&key, at, pieces + at, 75);
    CHECK_BYTES(pieces, whole, sizeof whole);
}

TEST(one_machine_too_many_is_refused) {
    qw_text text = {0};
    qw_params *params = NULL;
    qw_roster roster = {0};
    qw_text_add(&text, "machines=rank=0");
    for (int i = 0; i <= QW_MAX_PROCESSES; i++) qw_text_add(&text, ",127.0.0.1:0");
    CHECK_OK(qw_params_parse(text.data, &params, ERR));
    CHECK_FAILS(qw_roster_read(params, &roster, ERR), QW_ERROR_ARGUMENT, "at most 4096 machines");
    qw_free(roster.addresses);
    qw_params_free(params);
    qw_text_free(&text);
}
