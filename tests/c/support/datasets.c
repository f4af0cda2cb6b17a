#include "datasets.h"

#include <pthread.h>
#include <stdio.h>

#include "check.h"
#include "math/random.h"

enum { FIRST_HOT = 4, N_HOT = 20, MAX_STORED = 24 * SET_ROWS };

static double dense[SET_ROWS][SET_COLUMNS];
static int32_t offsets[SET_ROWS + 1];
static int64_t indices[MAX_STORED];
static double values[MAX_STORED];

double set_value(int64_t row, int32_t column) {
    const uint64_t cell = (uint64_t)(row * SET_COLUMNS + column);
    const double uniform = qw_random_uniform(1, cell);
    if (column == 0) return uniform - 0.3;
    if (column == 1) return uniform < 0.1 ? NAN : floor(uniform * 600);
    if (column < FIRST_HOT) return floor(uniform * 9);
    if (column < FIRST_HOT + N_HOT) {
        const bool is_hot = qw_random_below(2, (uint64_t)row, N_HOT) == column - FIRST_HOT;
        return column == FIRST_HOT ? !is_hot : is_hot;
    }
    if (column == SET_COLUMNS - 1) return 0;
    return uniform < 0.025 ? uniform : (column == FIRST_HOT + N_HOT ? NAN : 0);
}

float set_label(int64_t row) {
    return (float)(set_value(row, 0) + set_value(row, 2));
}

static void fill(void) {
    int32_t at = 0;
    for (int32_t row = 0; row < SET_ROWS; offsets[++row] = at) {
        for (int32_t column = SET_COLUMNS - 1; column >= 0; column--) {
            dense[row][column] = set_value(row, column);
            for (int32_t half = 0; dense[row][column] != 0 && half < 2; half++) {
                indices[at] = column;
                values[at++] = dense[row][column] / 2;
            }
        }
    }
}

static pthread_once_t filled = PTHREAD_ONCE_INIT;

qw_table set_dense(int64_t first_row, int64_t n_rows) {
    pthread_once(&filled, fill);
    return (qw_table){.n_rows = n_rows,
                      .n_columns = SET_COLUMNS,
                      .values = dense + first_row,
                      .dtype = QW_FLOAT64,
                      .row_stride_bytes = sizeof dense[0],
                      .column_stride_bytes = sizeof dense[0][0]};
}

qw_table set_sparse(int64_t first_row, int64_t n_rows) {
    pthread_once(&filled, fill);
    return (qw_table){.kind = QW_TABLE_CSR,
                      .n_rows = n_rows,
                      .n_columns = SET_COLUMNS,
                      .values = values,
                      .dtype = QW_FLOAT64,
                      .offsets = offsets + first_row,
                      .indices = indices,
                      .offset_dtype = QW_INT32,
                      .index_dtype = QW_INT64,
                      .n_values = offsets[SET_ROWS]};
}

static void move(qw_backend *backend, const void **array, int64_t size_bytes) {
    CHECK_OK(qw_backend_duplicate(backend, array, *array, (size_t)size_bytes, 1, ERR));
}

qw_table set_on_gpu(qw_backend *backend, qw_table table) {
    if (table.kind == QW_TABLE_DENSE) {
        move(backend, &table.values, table.n_rows * table.row_stride_bytes);
    } else {
        move(backend, &table.values, table.n_values * 8);
        move(backend, &table.indices, table.n_values * 8);
        move(backend, &table.offsets, (table.n_rows + 1) * 4);
    }
    CHECK_OK(backend->memory->wait(backend, ERR));
    table.place = (qw_place){.on_gpu = true, .gpu = backend->gpu};
    return table;
}

void set_free_on_gpu(qw_backend *backend, qw_table table) {
    QW_DEVICE_FREE(backend, table.values);
    QW_DEVICE_FREE(backend, table.indices);
    QW_DEVICE_FREE(backend, table.offsets);
}

qw_status set_create(const qw_table *tables, int64_t n_tables, const char *params, qw_dataset **out,
                     qw_error *err) {
    char text[512];
    (void)snprintf(text, sizeof text, SET_PARAMS "%s", params);
    return qw_dataset_create(tables, n_tables, &(qw_dataset_options){.params = text}, out, err);
}

qw_status set_compare(const qw_dataset *a, const qw_dataset *b, bool with_rows, qw_error *err) {
    qw_status status = QW_OK;
    void *bytes[2] = {NULL, NULL};
    size_t sizes[2];
    QW_TRY(qw_dataset_to_bytes(a, with_rows, &bytes[0], &sizes[0], err));
    QW_TRY(qw_dataset_to_bytes(b, with_rows, &bytes[1], &sizes[1], err));
    if (sizes[0] != sizes[1] || memcmp(bytes[0], bytes[1], sizes[0]) != 0)
        status = QW_FAIL(err, QW_ERROR_FORMAT, "The Datasets differ");
done:
    qw_free(bytes[0]);
    qw_free(bytes[1]);
    return status;
}

const qw_dataset *set_expected(void) {
    static qw_dataset *expected;
    const qw_table table = set_dense(0, SET_ROWS);
    if (!expected) CHECK_OK(set_create(&table, 1, "device_type=cpu", &expected, ERR));
    return expected;
}
