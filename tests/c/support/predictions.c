#include "predictions.h"

#include "base/memory.h"
#include "check.h"

/* Backwards, and with each value of the last column stored as two halves. */
static void make_sparse(sample *data) {
    int64_t *offsets = NULL;
    int32_t *indices = NULL;
    double *values = NULL;
    CHECK_OK(QW_CALLOC(&offsets, data->n_rows + 1, ERR));
    CHECK_OK(QW_MALLOC(&indices, data->n_rows * (data->n_columns + 1), ERR));
    CHECK_OK(QW_MALLOC(&values, data->n_rows * (data->n_columns + 1), ERR));
    int64_t count = 0;
    for (int64_t row = 0; row < data->n_rows; offsets[++row] = count) {
        for (int32_t i = data->n_columns; i >= 0; i--) {
            const int32_t column = QW_MIN(i, data->n_columns - 1);
            const double value = data->rows[row * data->n_columns + column];
            if (value == 0) continue;
            indices[count] = column;
            values[count++] = i >= data->n_columns - 1 ? value / 2 : value;
        }
    }
    data->table = (qw_table){QW_TABLE_CSR,
                             data->n_rows,
                             data->n_columns,
                             .values = values,
                             .dtype = QW_FLOAT64,
                             .offsets = offsets,
                             .indices = indices,
                             .offset_dtype = QW_INT64,
                             .index_dtype = QW_INT32,
                             .n_values = count};
}

sample draw_sample(int64_t n_rows, int32_t n_columns, layout form, qw_lcg *lcg) {
    sample data = {.n_rows = n_rows, .n_columns = n_columns};
    CHECK_OK(QW_MALLOC(&data.rows, n_rows * n_columns, ERR));
    for (int64_t i = 0; i < n_rows * n_columns; i++) {
        data.rows[i] = form == FLOAT32 ? (float)forest_value(lcg) : forest_value(lcg);
        if (forest_has_codes((int32_t)(i % n_columns))) data.rows[i] = trunc(data.rows[i]);
    }
    if (form == SPARSE) {
        make_sparse(&data);
        return data;
    }
    double *values = NULL;
    CHECK_OK(QW_MALLOC(&values, n_rows * n_columns, ERR));
    for (int64_t i = 0; i < n_rows * n_columns; i++) {
        if (form == FLOAT32)
            ((float *)values)[i] = (float)data.rows[i];
        else
            values[form == BY_COLUMN ? i % n_columns * n_rows + i / n_columns : i] = data.rows[i];
    }
    const int64_t size = form == FLOAT32 ? 4 : 8;
    data.table = (qw_table){QW_TABLE_DENSE,
                            n_rows,
                            n_columns,
                            .values = values,
                            .dtype = form == FLOAT32 ? QW_FLOAT32 : QW_FLOAT64,
                            .row_stride_bytes = form == BY_COLUMN ? size : size * n_columns,
                            .column_stride_bytes = form == BY_COLUMN ? size * n_rows : size};
    return data;
}

void free_sample(sample *data) {
    qw_free(data->rows);
    qw_free((void *)data->table.values);
    qw_free((void *)data->table.offsets);
    qw_free((void *)data->table.indices);
}

result predict(const qw_model *model, qw_predict_kind kind, const char *params,
               const qw_table *table, const qw_array *offsets) {
    qw_predictor *predictor = NULL;
    CHECK_OK(qw_predictor_create(model, kind, QW_ALL_ROUNDS, params, &predictor, ERR));
    result out = {NULL, qw_predictor_width(predictor)};
    const int64_t length = table->n_rows * out.width;
    CHECK_OK(QW_MALLOC(&out.values, length, ERR));
    memset(out.values, 0x55, (size_t)length * sizeof(double));
    CHECK_OK(qw_predictor_run(predictor, table, offsets, out.values, length, ERR));
    qw_predictor_free(predictor);
    return out;
}

void plain_row(const qw_model *model, qw_predict_kind kind, const double *row, double *out) {
    const int32_t n_columns = qw_model_schema(model)->n_columns;
    for (int32_t i = 0; i < model->n_trees; i++) {
        const int64_t k = i % model->n_classes;
        if (kind == QW_PREDICT_LEAF)
            out[i] = plain_leaf(model->trees[i], row);
        else if (kind == QW_PREDICT_CONTRIBUTION)
            plain_contributions(model->trees[i], row, n_columns, out + k * (n_columns + 1));
        else
            out[k] += plain_output(model->trees[i], row);
    }
    if (kind == QW_PREDICT_VALUE) qw_link_row(&model->settings->link, out, 1, out);
}

void check_kind(const qw_model *model, qw_predict_kind kind, const char *params,
                const sample *data) {
    const result out = predict(model, kind, params, &data->table, NULL);
    const double tolerance = kind == QW_PREDICT_CONTRIBUTION ? 1e-12 : 0;
    double *expected = NULL;
    CHECK_OK(QW_CALLOC(&expected, data->n_rows * out.width, ERR));
    for (int64_t row = 0; row < data->n_rows; row++)
        plain_row(model, kind, data->rows + row * data->n_columns, expected + row * out.width);
    for (int64_t i = 0; i < data->n_rows * out.width; i++) {
        const double got = out.values[i];
        CHECK_THAT(got == expected[i] || fabs(got - expected[i]) <= tolerance ||
                       (isnan(got) && isnan(expected[i])),
                   "kind %d, value %d: %.17g, not %.17g", kind, (int)i, got, expected[i]);
    }
    qw_free(expected);
    qw_free(out.values);
}
