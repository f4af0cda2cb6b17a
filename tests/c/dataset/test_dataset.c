/* Building Datasets in every way that the C API has, and in every place. */
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "check.h"
#include "dataset/file/format.h"
#include "datasets.h"
#include "emulated.h"
#include "math/random.h"

static const qw_dataset_options on_cpu = {.params = SET_PARAMS "device_type=cpu"};

static void check_and_free(qw_dataset *dataset) {
    CHECK_OK(set_compare(dataset, set_expected(), true, ERR));
    qw_dataset_free(dataset);
}

static qw_dataset *begin(const qw_dataset_options *options) {
    qw_dataset *dataset = NULL;
    CHECK_OK(qw_dataset_begin(SET_ROWS, SET_COLUMNS, options, &dataset, ERR));
    return dataset;
}

static qw_table batch_at(int64_t row, int64_t n_rows) {
    return row / n_rows % 2 ? set_sparse(row, n_rows) : set_dense(row, n_rows);
}

static qw_status push(qw_dataset *dataset, int64_t row, int64_t n_rows, qw_error *err) {
    const qw_table batch = batch_at(row, n_rows);
    return qw_dataset_push(dataset, &batch, row, err);
}

static qw_status sample(qw_dataset *dataset, int64_t row, int64_t n_rows) {
    const qw_table batch = batch_at(row, n_rows);
    return qw_dataset_sample(dataset, &batch, row, ERR);
}

TEST(rows_hold_the_bins_of_their_values) {
    const qw_binning *binning = set_expected()->binning;
    qw_store *store = NULL;
    CHECK_OK(qw_dataset_host_store(set_expected(), &store, ERR));
    int32_t storages = 0;
    for (int32_t i = 0; i < binning->n_features; i++) {
        const qw_feature *feature = &binning->features[i];
        storages |= 1 << feature->storage;
        for (int64_t row = 0; row < SET_ROWS; row++) {
            const double value = set_value(row, feature->input_column);
            CHECK_INT(qw_row_bin(&store->bins, feature, row),
                      qw_input_bin(&binning->inputs[feature->input_column], value));
            CHECK(store->raw_values[i * (int64_t)SET_ROWS + row] == (float)value || isnan(value));
        }
    }
    CHECK_INT(storages, 15);
    CHECK_INT(binning->n_features, SET_COLUMNS - 1);
    CHECK_OK(qw_store_verify(store, NULL, ERR));
    qw_store_release(store);
}

TEST(columns_go_by_falling_size) {
    static uint8_t rows[512][6];
    static const int32_t n_values[] = {3, 200, 12, 3, 210, 60};
    for (int32_t i = 0; i < 512 * 6; i++) rows[i / 6][i % 6] = (uint8_t)(i / 6 % n_values[i % 6]);
    const qw_table table = {
        QW_TABLE_DENSE,          512, 6, .values = rows, .dtype = QW_UINT8, .row_stride_bytes = 6,
        .column_stride_bytes = 1};
    qw_dataset *dataset = NULL;
    CHECK_OK(set_create(&table, 1, "device_type=cpu", &dataset, ERR));
    static const int32_t columns[] = {4, 0, 3, 5, 1, 2};
    for (int32_t i = 0; i < 6; i++) CHECK_INT(dataset->binning->features[i].column, columns[i]);
    qw_dataset_free(dataset);
}

TEST(tables_of_mixed_kinds) {
    const qw_table tables[] = {set_dense(0, 1), set_sparse(1, 999), set_dense(1000, 0),
                               set_dense(1000, SET_ROWS - 1000)};
    qw_dataset *dataset = NULL;
    CHECK_OK(set_create(tables, QW_COUNT_OF(tables), "device_type=cpu", &dataset, ERR));
    check_and_free(dataset);
}

/* ---- Batches -------------------------------------------------------------------------------- */

enum { N_PUSHERS = 4, BATCH_ROWS = 50 };

typedef struct pusher {
    qw_dataset *dataset;
    int64_t number;
    qw_status status;
} pusher;

static void *push_backwards(void *context) {
    pusher *self = context;
    for (int64_t batch = SET_ROWS / BATCH_ROWS - 1 - self->number; batch >= 0 && !self->status;
         batch -= N_PUSHERS)
        self->status = push(self->dataset, batch * BATCH_ROWS, BATCH_ROWS, NULL);
    return NULL;
}

static void build_in_batches(const qw_dataset_options *options) {
    qw_dataset *dataset = begin(options);
    for (int64_t row = 0; !options->reference && row < SET_ROWS; row += 300)
        CHECK_OK(sample(dataset, row, 300));
    pusher pushers[N_PUSHERS];
    pthread_t threads[N_PUSHERS];
    for (int32_t i = 0; i < N_PUSHERS; i++) {
        pushers[i] = (pusher){dataset, i, QW_OK};
        CHECK(pthread_create(&threads[i], NULL, push_backwards, &pushers[i]) == 0);
    }
    for (int32_t i = 0; i < N_PUSHERS; i++) pthread_join(threads[i], NULL);
    for (int32_t i = 0; i < N_PUSHERS; i++) CHECK_INT(pushers[i].status, QW_OK);
    CHECK_OK(qw_dataset_finish(dataset, ERR));
    check_and_free(dataset);
}

TEST(batches_in_any_order_from_several_threads) {
    build_in_batches(&on_cpu);
}

TEST(batches_onto_several_gpus) {
    check_needs_gpu();
    build_in_batches(
        &(qw_dataset_options){.params = "device_type=cuda gpu_device_id_list=0,0,0,0,0,0,0",
                              .reference = set_expected()});
}

TEST(only_the_sampled_rows_are_needed) {
    int64_t *rows = NULL;
    int64_t count = 0;
    CHECK_OK(qw_dataset_sample_rows(SET_ROWS, SET_PARAMS, &rows, &count, ERR));
    CHECK_INT(count, 2200);
    static double chosen[2200][SET_COLUMNS];
    qw_dataset *by_rows = begin(&on_cpu);
    for (int64_t i = 0; i < count; i++) {
        CHECK_OK(sample(by_rows, rows[i], 1));
        memcpy(chosen[i], set_dense(rows[i], 1).values, sizeof chosen[i]);
    }
    qw_free(rows);
    qw_table table = set_dense(0, count);
    table.values = chosen;
    qw_dataset *by_table = begin(&on_cpu);
    CHECK_OK(qw_dataset_set_sample(by_table, &table, ERR));
    for (int32_t i = 0; i < 2; i++) {
        qw_dataset *dataset = i ? by_rows : by_table;
        CHECK_OK(push(dataset, 0, SET_ROWS, ERR));
        CHECK_OK(qw_dataset_finish(dataset, ERR));
        check_and_free(dataset);
    }
}

TEST(mistakes_with_batches_lose_nothing) {
    qw_dataset *dataset = begin(&on_cpu);
    qw_dataset *subset = NULL;
    qw_table narrow = set_dense(0, 5);
    narrow.n_columns = 3;
    CHECK_FAILS(qw_dataset_sample(dataset, &narrow, 0, ERR), QW_ERROR_ARGUMENT, "3 columns");
    CHECK_FAILS(sample(dataset, 1200, 1200), QW_ERROR_ARGUMENT, "was not sampled");
    CHECK_OK(sample(dataset, 0, 1200));
    CHECK_FAILS(sample(dataset, 600, 600), QW_ERROR_ARGUMENT, "in order");
    CHECK_FAILS(push(dataset, 0, 1200, ERR), QW_ERROR_ARGUMENT, "was not sampled");
    CHECK_OK(sample(dataset, 1200, 1200));
    CHECK_OK(push(dataset, 1200, 1200, ERR));
    CHECK_FAILS(sample(dataset, 0, 1200), QW_ERROR_ARGUMENT, "has its bins already");
    CHECK_FAILS(push(dataset, 1000, 500, ERR), QW_ERROR_ARGUMENT, "Row 1200 was pushed already");
    const qw_table last = set_dense(0, 2);
    CHECK_FAILS(qw_dataset_push(dataset, &last, SET_ROWS - 1, ERR), QW_ERROR_ARGUMENT,
                "does not fit");
    CHECK_OK(push(dataset, 0, 600, ERR));
    CHECK_FAILS(qw_dataset_finish(dataset, ERR), QW_ERROR_ARGUMENT,
                "Row 600 of 2400 was not pushed");
    CHECK_FAILS(qw_dataset_subset(dataset, &(qw_array){0}, &subset, ERR), QW_ERROR_ARGUMENT,
                "not finished");
    CHECK_OK(push(dataset, 600, 600, ERR));
    CHECK_OK(qw_dataset_finish(dataset, ERR));
    CHECK_FAILS(qw_dataset_finish(dataset, ERR), QW_ERROR_ARGUMENT, "finished already");
    check_and_free(dataset);
}

TEST(batches_give_the_weights_and_queries_that_parameters_name) {
    const int64_t wide = (int64_t)1 << 60;
    const int64_t rows[][3] = {{0, 1, wide}, {1, 2, wide + 1}, {0, 3, wide + 1}, {1, 4, wide + 1}};
    qw_table half = {QW_TABLE_DENSE,
                     2,
                     3,
                     .dtype = QW_INT64,
                     .row_stride_bytes = sizeof *rows,
                     .column_stride_bytes = sizeof **rows};
    const qw_dataset_options options = {
        .params = "weight_column=1 group_column=2 device_type=cpu verbosity=-1"};
    qw_dataset *dataset = NULL;
    CHECK_OK(qw_dataset_begin(4, 3, &options, &dataset, ERR));
    half.values = rows;
    CHECK_OK(qw_dataset_set_sample(dataset, &half, ERR));
    for (int64_t row = 2; row >= 0; row -= 2) {
        half.values = rows + row;
        CHECK_OK(qw_dataset_push(dataset, &half, row, ERR));
    }
    CHECK_OK(qw_dataset_finish(dataset, ERR));
    qw_array field;
    CHECK_OK(qw_dataset_field(dataset, QW_FIELD_WEIGHT, &field, ERR));
    CHECK_INT(field.length, 4);
    for (int64_t row = 0; row < 4; row++)
        CHECK_INT((int64_t)qw_load_item(field.data, (int32_t)field.dtype, row), row + 1);
    CHECK_OK(qw_dataset_field(dataset, QW_FIELD_GROUP, &field, ERR));
    CHECK_INT(field.length, 3);
    CHECK_INT((int64_t)qw_load_item(field.data, (int32_t)field.dtype, 1), 1);
    qw_dataset_free(dataset);
}

/* Batches list their levels in orders of their own, and the sample is taken before all are known.
 */
TEST(levels_of_batches_are_those_of_the_whole) {
    static const char *const words[] = {"pear", "apple", "fig", "apple", "kiwi"};
    static const int8_t codes[] = {0, 1, 1, -1, 0, 1, 2, 2};
    const qw_levels levels[] = {{words, 2, QW_LEVEL_TEXT, false},
                                {words + 2, 3, QW_LEVEL_TEXT, false}};
    const qw_column columns[] = {
        {.data = codes, .dtype = QW_INT8, .stride_bytes = 1, .levels = &levels[0]},
        {.data = codes + 4, .dtype = QW_INT8, .stride_bytes = 1, .levels = &levels[1]}};
    const qw_table tables[] = {{QW_TABLE_COLUMNS, 4, 1, .columns = &columns[0]},
                               {QW_TABLE_COLUMNS, 4, 1, .columns = &columns[1]}};
    const qw_dataset_options options = {.params =
                                            "min_data_in_bin=1 min_data_in_leaf=1 device_type=cpu"};
    qw_dataset *whole = NULL;
    qw_dataset *pieced = NULL;
    CHECK_OK(qw_dataset_create(tables, 2, &options, &whole, ERR));
    CHECK_OK(qw_dataset_begin(8, 1, &options, &pieced, ERR));
    for (int64_t i = 0; i < 2; i++) CHECK_OK(qw_dataset_sample(pieced, &tables[i], 4 * i, ERR));
    for (int64_t i = 0; i < 2; i++) CHECK_OK(qw_dataset_push(pieced, &tables[i], 4 * i, ERR));
    CHECK_OK(qw_dataset_finish(pieced, ERR));
    CHECK_OK(set_compare(whole, pieced, true, ERR));
    qw_feature_info info;
    CHECK_OK(qw_dataset_feature(pieced, 0, &info, ERR));
    CHECK(info.is_categorical);
    CHECK_INT(info.levels->count, 4);
    CHECK_TEXT(info.levels->values[(int)info.bounds[1]], "apple");
    CHECK_TEXT(info.levels->values[3], "kiwi");
    qw_dataset_free(whole);
    qw_dataset_free(pieced);
}

static bool refuse(void *context, const char *stage, int64_t done, int64_t total) {
    (void)context, (void)stage, (void)done, (void)total;
    return false;
}

TEST(building_can_be_cancelled) {
    const qw_table table = set_dense(0, SET_ROWS);
    qw_dataset *dataset = NULL;
    qw_status status = QW_OK;
    qw_set_progress_callback(refuse, NULL);
    /* The callback is reached only now and then. */
    for (int32_t i = 0; i < 1000 && status == QW_OK; i++) {
        qw_dataset_free(dataset);
        status = set_create(&table, 1, "device_type=cpu", &dataset, ERR);
    }
    qw_set_progress_callback(NULL, NULL);
    CHECK_INT(status, QW_ERROR_CANCELLED);
    CHECK(dataset == NULL);
}

/* ---- Rows on a GPU -------------------------------------------------------------------------- */

static void build_from_gpu(const qw_table *given, int32_t count, const char *params) {
    check_needs_gpu();
    qw_backend *backend = NULL;
    qw_dataset *dataset = NULL;
    qw_table tables[2];
    CHECK_OK(qw_backend_create(0, 1, 0, &backend, ERR));
    for (int32_t i = 0; i < count; i++) tables[i] = set_on_gpu(backend, given[i]);
    setenv("QUICKWOOD_CHUNK_KB", "200", 1);
    const qw_status status = set_create(tables, count, params, &dataset, ERR);
    unsetenv("QUICKWOOD_CHUNK_KB");
    CHECK_OK(status);
    for (int32_t i = 0; i < count; i++) set_free_on_gpu(backend, tables[i]);
    qw_backend_free(backend);
    CHECK(qw_dataset_place(dataset).on_gpu);
    check_and_free(dataset);
}

TEST(dense_rows_on_a_gpu) {
    build_from_gpu((qw_table[]){set_dense(0, SET_ROWS)}, 1, "");
}

TEST(sparse_rows_on_a_gpu) {
    build_from_gpu((qw_table[]){set_sparse(0, SET_ROWS)}, 1, "");
}

TEST(rows_on_one_gpu_for_others) {
    check_needs_emulator();
    if (emulated_get("gpus", -1) < 3) check_skip("needs EMULATED_GPUS=3");
    build_from_gpu((qw_table[]){set_sparse(0, 900), set_dense(900, SET_ROWS - 900)}, 2,
                   "num_gpu=3");
    CHECK(emulated_get("peer_bytes", 2) > 0);
}

TEST(bad_sparse_rows_on_a_gpu_are_named) {
    check_needs_gpu();
    qw_backend *backend = NULL;
    qw_dataset *dataset = NULL;
    CHECK_OK(qw_backend_create(0, 1, 0, &backend, ERR));
    const qw_table good = set_on_gpu(backend, set_sparse(0, 100));
    qw_table bad = good;
    bad.n_columns = 3;
    CHECK_FAILS(set_create(&bad, 1, "", &dataset, ERR), QW_ERROR_ARGUMENT, "value 0 of");
    bad = good;
    bad.n_values = 1;
    CHECK_FAILS(set_create(&bad, 1, "", &dataset, ERR), QW_ERROR_ARGUMENT, "offsets 0 and 1");
    set_free_on_gpu(backend, good);
    qw_backend_free(backend);
}

/* The first half is on the card by the time that most of these allocations fail. */
TEST(the_cpu_takes_over_when_any_allocation_fails) {
    check_needs_emulator();
    const qw_dataset_options options = {.params = "device_type=auto", .reference = set_expected()};
    const qw_table tables[] = {set_dense(0, 100), set_sparse(100, 100), set_dense(200, 100)};
    qw_dataset *expected = NULL;
    CHECK_OK(qw_dataset_create(tables, 3, &(qw_dataset_options){.reference = set_expected()},
                               &expected, ERR));
    setenv("QUICKWOOD_AUTO_GPU", "1", 1);
    int32_t n_fallen = 0;
    for (int64_t nth = 1, left = 0; left == 0; nth++) {
        qw_dataset *dataset = NULL;
        emulated_set("fail_alloc", nth);
        const qw_status status = qw_dataset_create(tables, 3, &options, &dataset, ERR);
        left = emulated_get("fail_alloc", -1);
        emulated_set("fail_alloc", 0);
        CHECK_OK(status);
        n_fallen += !qw_dataset_place(dataset).on_gpu;
        CHECK_OK(set_compare(dataset, expected, true, ERR));
        qw_dataset_free(dataset);
    }
    unsetenv("QUICKWOOD_AUTO_GPU");
    CHECK(n_fallen >= 10);
    qw_dataset_free(expected);
}

TEST(a_driver_call_that_fails_leaks_nothing) {
    check_needs_emulator();
    qw_table table = set_dense(0, 40);
    table.n_columns = 3;
    qw_dataset *expected = NULL;
    CHECK_OK(set_create(&table, 1, "device_type=cpu", &expected, ERR));
    const int64_t used_bytes = emulated_get("used_bytes", -1);
    int32_t n_failed = 0;
    for (int64_t nth = 1, left = 0; left == 0; nth += 3) {
        qw_dataset *dataset = NULL;
        emulated_set("fail_call", nth);
        const qw_status status = set_create(&table, 1, "device_type=cuda", &dataset, ERR);
        left = emulated_get("fail_call", -1);
        emulated_set("fail_call", 0);
        n_failed += status != QW_OK;
        if (status == QW_OK) CHECK_OK(set_compare(dataset, expected, true, ERR));
        qw_dataset_free(dataset);
        CHECK_THAT(emulated_get("used_bytes", -1) == used_bytes, "after call %d", (int)nth);
    }
    CHECK(n_failed >= 10);
    qw_dataset_free(expected);
}

/* ---- The saved form ------------------------------------------------------------------------- */

TEST(bins_without_rows_serve_only_as_a_reference) {
    void *bytes = NULL;
    size_t size_bytes = 0;
    qw_dataset *reference = NULL;
    CHECK_OK(qw_dataset_to_bytes(set_expected(), false, &bytes, &size_bytes, ERR));
    CHECK_OK(qw_dataset_from_bytes(bytes, size_bytes, &reference, ERR));
    qw_free(bytes);
    CHECK_FAILS(qw_dataset_check_ready(reference, ERR), QW_ERROR_ARGUMENT, "without its rows");
    build_in_batches(&(qw_dataset_options){.params = "device_type=cpu", .reference = reference});
    qw_dataset_free(reference);
}

static void read_every_bin(const qw_dataset *dataset) {
    const qw_store *store = dataset->stores;
    for (int32_t i = 0; store && i < store->bins.n_features; i++)
        for (int64_t row = 0; row < dataset->n_rows; row++)
            CHECK((uint32_t)qw_row_bin(&store->bins, &store->bins.features[i], row) <
                  (uint32_t)store->bins.features[i].n_bins);
}

/* With the checksum put right, only the checks of the content stand in the way. */
TEST(changed_bytes_are_refused_or_harmless) {
    const qw_table table = set_dense(0, 40);
    qw_dataset *dataset = NULL;
    uint8_t *bytes = NULL;
    size_t size_bytes = 0;
    CHECK_OK(qw_dataset_create(&table, 1, &(qw_dataset_options){.reference = set_expected()},
                               &dataset, ERR));
    CHECK_OK(qw_dataset_set_field(dataset, QW_FIELD_GROUP,
                                  &(qw_array){(int32_t[]){15, 25}, QW_INT32, .length = 2}, ERR));
    CHECK_OK(qw_dataset_to_bytes(dataset, true, (void **)&bytes, &size_bytes, ERR));
    qw_dataset_free(dataset);
    int32_t n_refused = 0;
    for (uint64_t trial = 0; trial < 3000; trial++) {
        uint8_t *byte = bytes + qw_random_below(3, trial, (int32_t)size_bytes - 8);
        const uint8_t before = *byte;
        *byte = (uint8_t)(trial % 2 ? before + 1U : qw_random_bits(4, trial));
        const int64_t crc = qw_crc32(0, bytes, size_bytes - 8);
        memcpy(bytes + size_bytes - 8, &crc, 8);
        const qw_status status = qw_dataset_from_bytes(bytes, size_bytes, &dataset, ERR);
        CHECK_THAT(status == QW_OK || status == QW_ERROR_FORMAT, "%s", check_error.message);
        if (status == QW_OK) read_every_bin(dataset);
        n_refused += status != QW_OK;
        qw_dataset_free(dataset);
        *byte = before;
    }
    CHECK(n_refused > 500 && n_refused < 2900);
    qw_free(bytes);
}
