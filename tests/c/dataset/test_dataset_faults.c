/* Each host allocation of a Dataset's life fails in turn. */
#include "check.h"
#include "dataset/share.h"
#include "faults.h"

enum { N_ROWS = 60, N_COLUMNS = 24 };

static qw_status build_in_batches(qw_dataset **out, qw_error *err) {
    const qw_levels levels = {(const char *[]){"b", "a"}, 2, QW_LEVEL_TEXT, false};
    const qw_column columns[] = {
        {.data = (int8_t[]){0, 1, 0}, .dtype = QW_INT8, .stride_bytes = 1, .levels = &levels},
        {.data = (double[]){1, 0.1, 3}, .dtype = QW_FLOAT64, .stride_bytes = 8}};
    const qw_table batch = {QW_TABLE_COLUMNS, 3, 2, .columns = columns};
    QW_CHECK(qw_dataset_begin(
        6, 2, &(qw_dataset_options){.params = "device_type=cpu min_data_in_leaf=1"}, out, err));
    for (int64_t row = 0; row < 6; row += 3) QW_CHECK(qw_dataset_sample(*out, &batch, row, err));
    for (int64_t row = 0; row < 6; row += 3) QW_CHECK(qw_dataset_push(*out, &batch, row, err));
    return qw_dataset_finish(*out, err);
}

static qw_status set_fields(qw_dataset *dataset, qw_error *err) {
    static const int32_t zeros[N_ROWS];
    for (qw_field field = 0; field <= QW_FIELD_POSITION; field++) {
        const qw_array per_row = {zeros, QW_INT32, .length = N_ROWS};
        qw_array sizes = {(int32_t[]){N_ROWS}, QW_INT32, .length = 1};
        QW_CHECK(
            qw_dataset_set_field(dataset, field, field == QW_FIELD_GROUP ? &sizes : &per_row, err));
        QW_CHECK(qw_dataset_field(dataset, field, &sizes, err));
    }
    return QW_OK;
}

/* A column of numbers and a one-hot group, which is bundled; the last rows clash in it. */
static qw_table hot_rows(void) {
    static float rows[N_ROWS][N_COLUMNS];
    for (int32_t row = 0; row < N_ROWS; row++) {
        rows[row][0] = (float)row;
        rows[row][1 + row % (N_COLUMNS - 1)] = 1;
        rows[row][2] += (float)(row >= N_ROWS - 5);
    }
    return (qw_table){QW_TABLE_DENSE,
                      N_ROWS,
                      N_COLUMNS,
                      .values = rows,
                      .row_stride_bytes = sizeof rows[0],
                      .column_stride_bytes = sizeof(float)};
}

static qw_status live(qw_error *err) {
    qw_status status = QW_OK;
    enum { FIRST, WHOLE, SPARSE, PIECED, SUBSET, LOADED, N_SETS };
    qw_dataset *sets[N_SETS] = {0};
    qw_backend *backend = NULL;
    qw_share *share = NULL;
    void *bytes = NULL;
    size_t size_bytes = 0;
    qw_table table = hot_rows();
    const qw_table transposed = {QW_TABLE_CSC,
                                 3,
                                 1,
                                 .values = (float[]){1, 2},
                                 .offsets = (int32_t[]){0, 2},
                                 .indices = (int32_t[]){2, 0},
                                 .offset_dtype = QW_INT32,
                                 .index_dtype = QW_INT32,
                                 .n_values = 2};
    qw_dataset_options options = {
        .params = "device_type=cpu num_threads=1 min_data_in_leaf=1 linear_tree=true"};
    QW_TRY(qw_dataset_create(&transposed, 1, &options, &sets[SPARSE], err));
    table.n_rows = N_ROWS - 5;
    QW_TRY(qw_dataset_create(&table, 1, &options, &sets[FIRST], err));
    table.n_rows = N_ROWS;
    options.reference = sets[FIRST];
    QW_TRY(qw_dataset_create(&table, 1, &options, &sets[WHOLE], err));
    QW_TRY(build_in_batches(&sets[PIECED], err));
    QW_TRY(set_fields(sets[WHOLE], err));
    QW_TRY(qw_dataset_subset(sets[WHOLE],
                             &(qw_array){(int32_t[]){3, 58, 59}, QW_INT32, .length = 3},
                             &sets[SUBSET], err));
    QW_TRY(qw_dataset_add_features(sets[SUBSET], sets[SPARSE], err));
    QW_TRY(qw_dataset_to_bytes(sets[SUBSET], true, &bytes, &size_bytes, err));
    QW_TRY(qw_dataset_from_bytes(bytes, size_bytes, &sets[LOADED], err));
    QW_TRY(qw_backend_create(QW_CPU, 1, 0, &backend, err));
    QW_TRY(qw_share_create(sets[LOADED], 0, 1, backend, NULL, &share, err));
    if (!share->bins.sparse_offsets) status = QW_FAIL(err, QW_ERROR_FORMAT, "No value clashed");
done:
    qw_share_free(share);
    qw_backend_free(backend);
    qw_free(bytes);
    for (int32_t i = 0; i < N_SETS; i++) qw_dataset_free(sets[i]);
    return status;
}

TEST(every_allocation_may_fail) {
    CHECK_OK(live(ERR));
    const int64_t n_live = faults_live_blocks();
    int64_t nth = 0;
    for (bool has_failed = true; has_failed;) {
        faults_arm(++nth);
        const qw_status status = live(ERR);
        has_failed = faults_arm(0) == 0;
        CHECK_THAT(status == (has_failed ? QW_ERROR_MEMORY : QW_OK), "allocation %d: %s", (int)nth,
                   check_error.message);
        CHECK_THAT(faults_live_blocks() == n_live, "allocation %d leaks", (int)nth);
    }
    CHECK(nth > 500);
}
