/* Launching kernels, and the dialect of device.cuh against plain loops. */
#include <stdlib.h>

#include "backend/cuda/backend.h"
#include "base/memory.h"
#include "check.h"
#include "emulated.h"
#include "emulator/kernels/probe.h"
#include "math/random.h"

enum { WARP = 32, DIALECT_THREADS = 128, N_DIALECT = 3 * DIALECT_THREADS };

typedef struct bench {
    qw_backend *backend;
    int32_t *in;  /* host */
    int64_t *out; /* host */
    size_t n_out;
    probe_args args;
} bench;

static bench set_up(int64_t count, int64_t n_out) {
    bench own = {.n_out = (size_t)n_out, .args.count = count};
    int32_t *in = NULL;
    check_needs_gpu();
    CHECK_OK(qw_cuda_backend_create(0, 2, 0, &own.backend, ERR));
    CHECK_OK(QW_MALLOC(&own.in, count, ERR));
    CHECK_OK(QW_MALLOC(&own.out, n_out, ERR));
    for (int64_t i = 0; i < count; i++) own.in[i] = qw_random_below(7, (uint64_t)i, 20001) - 10000;
    CHECK_OK(QW_DEVICE_DUPLICATE(own.backend, &in, own.in, count, ERR));
    CHECK_OK(QW_DEVICE_ALLOC(own.backend, &own.args.out, n_out, ERR));
    own.args.in = in;
    return own;
}

static qw_status run(bench *own, qw_kernel kernel, qw_grid grid) {
    QW_CHECK(QW_LAUNCH(own->backend, kernel, grid, &own->args, ERR));
    return QW_DOWNLOAD(own->backend, own->out, own->args.out, own->n_out, ERR);
}

static void tear_down(bench *own) {
    QW_DEVICE_FREE(own->backend, own->args.in);
    QW_DEVICE_FREE(own->backend, own->args.out);
    qw_backend_free(own->backend);
    qw_free(own->in);
    qw_free(own->out);
}

TEST(a_grid_covers_every_item) {
    for (int64_t count = 0; count < 400000; count = 7 * count + 1) {
        bench own = set_up(count, count);
        own.args.mode = 5;
        CHECK_OK(
            run(&own, QW_KERNEL_OF(probe, probe_widen), qw_cuda_grid(own.backend, count, 256)));
        for (int64_t i = 0; i < count; i++) CHECK_INT(own.out[i], own.in[i] + 5);
        tear_down(&own);
    }
}

static void expect_of_warp(const int32_t *warp, int32_t lane, int64_t *expected) {
    expected[PROBE_SHUFFLE] = warp[31 - lane] * ((int64_t)1 << 20);
    expected[PROBE_SHUFFLE_XOR] = warp[lane ^ 5];
    expected[PROBE_SHUFFLE_UP] = warp[lane >= 3 ? lane - 3 : lane];
    expected[PROBE_MIN] = expected[PROBE_MAX_DOUBLE] = warp[0];
    for (int32_t i = 0; i < WARP; i++) {
        expected[PROBE_BALLOT] |= (int64_t)(warp[i] & 1) << i;
        expected[PROBE_SUM] += warp[i];
        expected[PROBE_MIN] = QW_MIN(expected[PROBE_MIN], warp[i]);
        expected[PROBE_MAX_UNSIGNED] = QW_MAX(expected[PROBE_MAX_UNSIGNED], (uint32_t)warp[i]);
        expected[PROBE_MAX_DOUBLE] = QW_MAX(expected[PROBE_MAX_DOUBLE], warp[i]);
        expected[PROBE_SCAN] += i <= lane ? warp[i] : 0;
    }
    expected[PROBE_SUM_64] = expected[PROBE_SUM] * (1 << 20);
}

static void expect_of_block(const int32_t *block, int64_t *expected) {
    for (int32_t i = 0; i < DIALECT_THREADS; i++) {
        expected[PROBE_BLOCK_SUM] += block[i] * ((int64_t)1 << 20);
        expected[PROBE_BLOCK_MAX] = QW_MAX(expected[PROBE_BLOCK_MAX], block[i]);
    }
}

static void expect_of_value(int32_t value, int64_t *expected) {
    const uint32_t word = (uint32_t)value;
    int64_t n_set = 0;
    int64_t lowest = -1;
    for (int32_t bit = 0; bit < 32; bit++) {
        if (!(word >> bit & 1)) continue;
        if (n_set++ == 0) lowest = bit;
    }
    expected[PROBE_BITS] = n_set + 10000 * lowest;
    expected[PROBE_BYTE_PERM] =
        word << 24 | (word >> 8 & 0xFF) << 16 | 0xAA00 | (word >> 16 & 0xFF);
    expected[PROBE_ROUND] = (int64_t)rint(value * 0.5);
}

TEST(the_dialect_agrees_with_plain_loops) {
    bench own = set_up(N_DIALECT, (int64_t)N_DIALECT * PROBE_N_RESULTS);
    const qw_grid grid = {.n_blocks = N_DIALECT / DIALECT_THREADS, .n_threads = DIALECT_THREADS};
    CHECK_OK(run(&own, QW_KERNEL_OF(probe, probe_dialect), grid));
    for (int32_t thread = 0; thread < N_DIALECT; thread++) {
        int64_t expected[PROBE_N_RESULTS] = {0};
        expect_of_warp(own.in + (thread - thread % WARP), thread % WARP, expected);
        expect_of_block(own.in + (thread - thread % DIALECT_THREADS), expected);
        expect_of_value(own.in[thread], expected);
        for (int32_t i = 0; i < PROBE_N_RESULTS; i++)
            CHECK_THAT(own.out[thread * PROBE_N_RESULTS + i] == expected[i],
                       "result %d of thread %d differs", i, thread);
    }
    tear_down(&own);
}

static void reverse_in_all_shared_memory(int32_t expected_bytes) {
    bench own = set_up(64 << 10, 64 << 10);
    const qw_cuda_limits *limits = qw_cuda_limits_of(own.backend);
    const qw_kernel kernel = QW_KERNEL_OF(probe, probe_reverse);
    qw_grid grid = {1, 0, 1024, (size_t)limits->shared_bytes_per_block, false, false};
    int64_t n_resident = 0;
    CHECK(!expected_bytes || limits->shared_bytes_per_block == expected_bytes);
    own.args.count = limits->shared_bytes_per_block / 4;
    own.n_out = (size_t)own.args.count;
    CHECK_OK(run(&own, kernel, grid));
    for (size_t i = 0; i < own.n_out; i++) CHECK_INT(own.out[i], own.in[own.n_out - 1 - i]);
    CHECK_OK(qw_cuda_resident_blocks(own.backend, kernel, grid, &n_resident, ERR));
    CHECK(n_resident == limits->n_sms || n_resident == 2 * (int64_t)limits->n_sms);
    grid.shared_bytes++;
    CHECK_FAILS(run(&own, kernel, grid), QW_ERROR_DEVICE, "Kernel probe_reverse: ");
    tear_down(&own);
}

TEST(shared_memory_can_be_used_to_its_limit_and_no_further) {
    reverse_in_all_shared_memory(0);
    CHECK(setenv("QUICKWOOD_SHARED_KB", "48", 1) == 0);
    reverse_in_all_shared_memory(48 << 10);
    CHECK(unsetenv("QUICKWOOD_SHARED_KB") == 0);
}

TEST(kernels_write_pinned_memory) {
    bench own = set_up(1000, 0);
    probe_args args = own.args;
    bool is_idle = false;
    CHECK_OK(QW_PINNED_ALLOC(own.backend, &args.out, 1000, ERR));
    CHECK_OK(QW_LAUNCH(own.backend, QW_KERNEL_OF(probe, probe_widen),
                       qw_cuda_grid(own.backend, 1000, 64), &args, ERR));
    while (!is_idle) CHECK_OK(qw_cuda_poll(own.backend, &is_idle, ERR));
    for (int64_t i = 0; i < 1000; i++) CHECK_INT(args.out[i], own.in[i]);
    qw_cuda_pinned_free(own.backend, args.out);
    tear_down(&own);
}

TEST(a_missing_kernel_is_named) {
    bench own = set_up(1, 1);
    const qw_grid grid = {.n_blocks = 1, .n_threads = WARP};
    CHECK_FAILS(run(&own, QW_KERNEL_OF(probe, absent), grid), QW_ERROR_DEVICE, "Kernel absent");
    CHECK_FAILS(run(&own, QW_KERNEL_OF(absent, probe_widen), grid), QW_ERROR_DEVICE, "\"absent\"");
    CHECK_OK(run(&own, QW_KERNEL_OF(probe, probe_widen), grid));
    tear_down(&own);
}

static void keep_kernel_line(void *context, qw_log_level level, const char *message) {
    (void)level;
    if (strstr(message, "probe_widen")) qw_error_set(context, "%s", message);
}

TEST(the_profile_counts_every_launch) {
    qw_error line = {""};
    CHECK(setenv("QUICKWOOD_PROFILE", "1", 1) == 0);
    bench own = set_up(0, 0);
    CHECK(unsetenv("QUICKWOOD_PROFILE") == 0);
    for (int32_t i = 0; i < 1500; i++)
        CHECK_OK(QW_LAUNCH(own.backend, QW_KERNEL_OF(probe, probe_widen),
                           qw_cuda_grid(own.backend, 1, WARP), &own.args, ERR));
    qw_set_log_callback(keep_kernel_line, &line);
    tear_down(&own);
    qw_set_log_callback(NULL, NULL);
    CHECK_THAT(strstr(line.message, " 1500 calls"), "%s", line.message);
}

/* ---- The emulator's strictness -------------------------------------------------------------- */

static bool faults(bench *own, int32_t mode) {
    own->args.mode = mode;
    const qw_status status =
        run(own, QW_KERNEL_OF(probe, probe_misbehave), (qw_grid){1, 0, 64, 256, false, false});
    CHECK(status == QW_OK || strstr(check_error.message, "until the process is restarted"));
    emulated_set("faults", 0);
    return status != QW_OK;
}

static qw_status relay(bench *own, qw_grid grid, int32_t n_turns) {
    own->args.mode = n_turns;
    QW_CHECK(QW_DEVICE_ZERO(own->backend, own->args.out, own->n_out, ERR));
    return run(own, QW_KERNEL_OF(probe, probe_relay), grid);
}

TEST(the_blocks_of_a_cooperative_grid_wait_for_one_another) {
    enum { N_TURNS = 7, MOST_BLOCKS = 1024 };
    bench own = set_up(MOST_BLOCKS, 2 * MOST_BLOCKS + 1);
    const int32_t n_blocks = qw_cuda_limits_of(own.backend)->n_sms;
    CHECK_OK(relay(&own, (qw_grid){n_blocks, 1, 64, 8, .is_cooperative = true}, N_TURNS));
    for (int32_t i = 0; i < n_blocks; i++) CHECK_INT(own.out[(i + N_TURNS) % n_blocks], own.in[i]);
    tear_down(&own);
}

TEST(the_emulator_catches_waits_for_blocks_that_need_not_be_resident) {
    check_needs_emulator();
    bench own = set_up(4, 9);
    CHECK(relay(&own, (qw_grid){4, 1, 64, 8, .is_cooperative = true}, 1) != QW_OK);
    CHECK(relay(&own, (qw_grid){2, 1, 64, 8, .is_cooperative = false}, 1) != QW_OK);
    emulated_set("faults", 0);
    tear_down(&own);
}

TEST(the_emulator_catches_divergence) {
    check_needs_emulator();
    bench own = set_up(64, 64);
    CHECK(faults(&own, PROBE_SPLITS_BARRIER));
    CHECK(faults(&own, PROBE_SPLITS_WARP));
    CHECK(!faults(&own, PROBE_FORGETS_BARRIER));
    int32_t n_wrong = 0;
    for (int32_t i = 0; i < 64; i++) n_wrong += own.out[i] != 63 - i;
    CHECK_INT(n_wrong, 32);
    tear_down(&own);
}

TEST(the_emulator_catches_stray_accesses) {
    if (!emulated_get("checks_accesses", -1)) check_skip("left to the sanitizers in this build");
    bench own = set_up(64, 64);
    const int32_t *in = own.args.in;
    CHECK(!faults(&own, PROBE_READS_IN));
    CHECK(faults(&own, PROBE_MISALIGNS));
    CHECK(faults(&own, PROBE_OVERRUNS_DYNAMIC_SHARED));
    CHECK(faults(&own, PROBE_OVERRUNS_STATIC_SHARED));
    const int32_t *strays[] = {in + 1, in - 1, own.in, NULL};
    for (size_t i = 0; i < QW_COUNT_OF(strays); i++) {
        own.args.in = strays[i];
        CHECK_THAT(faults(&own, PROBE_READS_IN), "stray pointer %zu was let through", i);
    }
    own.args.in = in;
    tear_down(&own);
}
