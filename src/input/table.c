#include "input/table.h"

#include <inttypes.h>

#include "base/memory.h"
#include "input/arrow.h"
#include "input/match_values.h"
#include "input/sparse.h"

#define SAME_TYPE(name) ((int)QW_##name == (int)QW_TYPE_##name)
_Static_assert(SAME_TYPE(FLOAT32) && SAME_TYPE(FLOAT64) && SAME_TYPE(INT32) && SAME_TYPE(INT64) &&
                   SAME_TYPE(INT8) && SAME_TYPE(INT16) && SAME_TYPE(UINT8) && SAME_TYPE(UINT16) &&
                   SAME_TYPE(UINT32) && SAME_TYPE(UINT64) && SAME_TYPE(FLOAT16),
               "math/values.h repeats qw_dtype");

enum { TILE_ROWS = 256, PREFETCH_ROWS = 8 };

/* ---- Checking ------------------------------------------------------------------------------- */

static qw_status check_alignment(int64_t bits, qw_dtype dtype, const char *what, qw_error *err) {
    if (bits % qw_type_size((int32_t)dtype) == 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s: in GPU memory, elements must be aligned", what);
}

qw_status qw_array_check(const qw_array *array, const char *what, qw_error *err) {
    if (!array) return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s: the array is NULL", what);
    if ((unsigned)array->dtype >= QW_N_TYPES)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s: unknown element type %d", what,
                       (int)array->dtype);
    if (array->length < 0 || array->length > QW_MAX_ROWS)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s: the length cannot be %" PRId64, what,
                       array->length);
    if (array->length && !array->data)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s: the data is NULL", what);
    if (!array->place.on_gpu) return QW_OK;
    if (array->place.gpu < 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s: there is no GPU %d", what, array->place.gpu);
    return check_alignment((intptr_t)array->data, array->dtype, what, err);
}

static qw_status check_dense(const qw_table *table, qw_error *err) {
    const char *what = "The table";
    const qw_array values = {table->values, table->dtype, table->n_rows && table->n_columns,
                             table->place};
    QW_CHECK(qw_array_check(&values, what, err));
    if (!table->place.on_gpu) return QW_OK;
    return check_alignment(table->row_stride_bytes | table->column_stride_bytes, table->dtype, what,
                           err);
}

static qw_status check_sparse(const qw_table *table, qw_error *err) {
    if ((table->offset_dtype != QW_INT32 && table->offset_dtype != QW_INT64) ||
        (table->index_dtype != QW_INT32 && table->index_dtype != QW_INT64))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "A sparse matrix's offsets and indices must be int32 or int64");
    const qw_array values = {table->values, table->dtype, table->n_values, table->place};
    const qw_array indices = {table->indices, table->index_dtype, table->n_values, table->place};
    const qw_array offsets = {table->offsets, table->offset_dtype, 1, table->place};
    QW_CHECK(qw_array_check(&values, "The sparse matrix's values", err));
    QW_CHECK(qw_array_check(&indices, "The sparse matrix's indices", err));
    return qw_array_check(&offsets, "The sparse matrix's offsets", err);
}

qw_status qw_table_check(const qw_table *table, qw_error *err) {
    if (!table) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The table is NULL");
    if (table->n_rows < 0 || table->n_rows > QW_MAX_ROWS || table->n_columns < 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "A table cannot have %" PRId64 " rows and %d columns", table->n_rows,
                       table->n_columns);
    if (table->first_code != 0 && table->first_code != 1)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Codes start at 0 or 1, not %d", table->first_code);
    if (table->place.on_gpu && qw_table_is_frame(table))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Columns and Arrow batches must be in host memory");
    switch (table->kind) {
    case QW_TABLE_DENSE: return check_dense(table, err);
    case QW_TABLE_CSR:
    case QW_TABLE_CSC: return check_sparse(table, err);
    case QW_TABLE_ARROW: return qw_arrow_check(table, err);
    case QW_TABLE_COLUMNS:
        if (table->columns || !table->n_columns) return QW_OK;
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The table's columns are NULL");
    }
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "Unknown kind of table %d", (int)table->kind);
}

/* ---- Opening -------------------------------------------------------------------------------- */

qw_status qw_source_set_longest(qw_source *source, int64_t longest, qw_error *err) {
    if (longest > INT32_MAX / 2)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "A row of the sparse matrix stores %" PRId64 " values, which is too many",
                       longest);
    source->max_entries = (int32_t)longest;
    return QW_OK;
}

static qw_status open_sparse(qw_source *source, const qw_table *table, qw_pool *pool,
                             qw_error *err) {
    const qw_sparse matrix = qw_sparse_of_table(table);
    source->is_sparse = true;
    source->is_narrow =
        table->dtype == QW_FLOAT32; /* repeats add up to more than a small type holds */
    source->csr = matrix.csr;
    source->max_entries = 0;
    source->is_by_column = table->place.on_gpu && table->kind == QW_TABLE_CSC;
    if (table->place.on_gpu || !table->n_rows) return QW_OK;
    int64_t longest = 0;
    QW_CHECK(qw_sparse_check(&matrix, pool, &longest, err));
    if (table->kind == QW_TABLE_CSR) return qw_source_set_longest(source, longest, err);
    QW_CHECK(qw_sparse_transpose(&matrix, pool, &source->csr, &source->own_rows, err));
    const int64_t *offsets = source->csr.offsets;
    longest = 0;
    for (int64_t row = 0; row < table->n_rows; row++)
        longest = QW_MAX(longest, offsets[row + 1] - offsets[row]);
    return qw_source_set_longest(source, longest, err);
}

static qw_status open_frame(qw_source *source, const qw_table *table, qw_error *err) {
    QW_CHECK(QW_CALLOC(&source->columns, table->n_columns, err));
    source->is_narrow = true;
    for (int32_t i = 0; i < table->n_columns; i++) {
        qw_matched_column *column = &source->columns[i];
        QW_CHECK(qw_frame_describe(table, i, &column->given, err));
        if (column->given.has_codes || column->given.is_text)
            return QW_FAIL(err, QW_ERROR_ARGUMENT, "Column %d does not hold numbers", i);
        source->is_narrow &= qw_matched_is_narrow(column);
    }
    return QW_OK;
}

qw_status qw_source_open(qw_source *source, const qw_table *table, qw_pool *pool, qw_error *err) {
    *source = (qw_source){0};
    QW_CHECK(qw_table_check(table, err));
    source->n_rows = table->n_rows;
    source->n_columns = source->max_entries = table->n_columns;
    source->place = table->place;
    if (table->kind == QW_TABLE_DENSE) {
        source->is_narrow = qw_type_is_narrow((int32_t)table->dtype);
        source->matrix = (qw_matrix){table->values, table->row_stride_bytes,
                                     table->column_stride_bytes, (int32_t)table->dtype};
        return QW_OK;
    }
    const qw_status status = qw_table_is_frame(table) ? open_frame(source, table, err)
                                                      : open_sparse(source, table, pool, err);
    if (status != QW_OK) qw_source_close(source);
    return status;
}

void qw_source_close(qw_source *source) {
    for (int32_t i = 0; source->columns && i < source->n_columns; i++)
        qw_matched_close(&source->columns[i]);
    qw_free(source->columns);
    qw_free(source->own_rows);
    *source = (qw_source){0};
}

/* ---- Reading -------------------------------------------------------------------------------- */

static qw_column_items matrix_line(const qw_matrix *matrix, int64_t offset_bytes,
                                   int64_t stride_bytes) {
    return (qw_column_items){.dtype = matrix->dtype,
                             .stride_bytes = stride_bytes,
                             .data = matrix->values + offset_bytes};
}

bool qw_source_is_row_major(const qw_source *source) {
    const int64_t along = source->matrix.column_stride_bytes;
    const int64_t down = source->matrix.row_stride_bytes;
    return source->matrix.values && QW_MAX(along, -along) <= QW_MAX(down, -down);
}

void qw_source_column(const qw_source *source, int32_t column, qw_row_block rows, double *out,
                      int64_t stride) {
    if (source->columns) {
        qw_matched_read(&source->columns[column], rows, out, stride);
    } else if (rows.count) {
        const qw_matrix *matrix = &source->matrix;
        const qw_column_items items =
            matrix_line(matrix, column * matrix->column_stride_bytes, matrix->row_stride_bytes);
        qw_items_read(&items, rows, out, stride);
    }
}

int32_t qw_source_entries(const qw_source *source, int64_t row, qw_entry *out) {
    if (source->is_sparse) return qw_csr_row(&source->csr, row, out);
    int32_t count = 0;
    for (int32_t column = 0; column < source->n_columns; column++) {
        double value = 0;
        qw_source_column(source, column, (qw_row_block){row, 1, NULL}, &value, 1);
        out[count] = (qw_entry){column, count, value};
        count += value != 0;
    }
    return count;
}

/* ---- Packing -------------------------------------------------------------------------------- */

int32_t qw_source_packed_type(const qw_source *source) {
    const qw_matrix *matrix = &source->matrix;
    if (matrix->values && (!qw_source_is_row_major(source) ||
                           matrix->column_stride_bytes == qw_type_size(matrix->dtype)))
        return matrix->dtype;
    return source->is_narrow ? QW_TYPE_FLOAT32 : QW_TYPE_FLOAT64;
}

QW_SPECIALISED void copy_rows(int64_t row_bytes, const uint8_t *from, int64_t step,
                              qw_row_block rows, uint8_t *to) {
    for (int64_t i = 0; i < rows.count; i++) {
        if (i + PREFETCH_ROWS < rows.count)
            __builtin_prefetch(from + qw_block_row(rows, i + PREFETCH_ROWS) * step);
        memcpy(to + i * row_bytes, from + qw_block_row(rows, i) * step, (size_t)row_bytes);
    }
}

static void pack_bytes(const qw_matrix *matrix, qw_row_block rows, qw_packing packing,
                       uint8_t *to) {
    const int64_t row_bytes = (int64_t)packing.n_columns * qw_type_size(packing.dtype);
    const int64_t step = matrix->row_stride_bytes;
    const uint8_t *from = matrix->values + packing.first_column * matrix->column_stride_bytes;
    if (!rows.list && step == row_bytes) {
        memcpy(to, from + rows.first * step, (size_t)(rows.count * row_bytes));
        return;
    }
    switch (row_bytes) {
    case 1: copy_rows(1, from, step, rows, to); break;
    case 4: copy_rows(4, from, step, rows, to); break;
    case 8: copy_rows(8, from, step, rows, to); break;
    default: copy_rows(row_bytes, from, step, rows, to);
    }
}

void qw_source_pack(const qw_source *source, qw_row_block rows, qw_packing packing, void *to) {
    const qw_matrix *matrix = &source->matrix;
    if (matrix->values && matrix->dtype == packing.dtype &&
        (packing.n_columns == 1 || matrix->column_stride_bytes == qw_type_size(packing.dtype))) {
        pack_bytes(matrix, rows, packing, to);
        return;
    }
    const int64_t width = packing.n_columns;
    for (int64_t start = 0; start < rows.count; start += TILE_ROWS) {
        const qw_row_block tile = qw_block_part(rows, start, TILE_ROWS);
        for (int32_t i = 0; i < width; i++) {
            const int32_t column = packing.first_column + i;
            if (packing.dtype == QW_TYPE_FLOAT64) {
                qw_source_column(source, column, tile, (double *)to + start * width + i, width);
                continue;
            }
            double values[TILE_ROWS];
            float *out = (float *)to + start * width + i;
            qw_source_column(source, column, tile, values, 1);
            for (int64_t row = 0; row < tile.count; row++) out[row * width] = (float)values[row];
        }
    }
}
