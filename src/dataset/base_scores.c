#include "dataset/base_scores.h"

#include <inttypes.h>

#include "model/model.h"

void qw_base_scores_free(qw_base_scores *base) {
    qw_predictor_free(base->predictor);
    qw_model_free(base->model);
    qw_field_values_free(base->scores);
    qw_field_values_free(base->init_scores);
}

qw_base_scores qw_dataset_base_scores(const qw_dataset *dataset) {
    qw_dataset *locked = qw_dataset_lock(dataset);
    qw_base_scores base = locked->base;
    base.predictor = NULL;
    if (base.model) qw_model_retain(base.model);
    qw_field_values_retain(base.scores);
    qw_field_values_retain(base.init_scores);
    qw_dataset_unlock(locked);
    return base;
}

void qw_dataset_swap_base_scores(qw_dataset *dataset, qw_base_scores *base) {
    qw_dataset_lock(dataset);
    const qw_base_scores old = dataset->base;
    dataset->base = *base;
    qw_dataset_unlock(dataset);
    *base = old;
}

/* Makes `table` a table of the values from item `first` on: on `gpu` if they lie there, and
 * otherwise on the host. */
static qw_status view(const qw_dataset *dataset, qw_field_values *values, int64_t first,
                      int32_t gpu, qw_table *table, qw_error *err) {
    const bool on_gpu = gpu != QW_CPU && gpu == qw_field_values_gpu(values);
    if (!on_gpu) QW_CHECK(qw_field_values_to_host(dataset, values, err));
    table->place = (qw_place){on_gpu, on_gpu ? gpu : 0, NULL};
    table->values = (const double *)(on_gpu ? values->device : values->host) + first;
    table->dtype = QW_FLOAT64;
    return QW_OK;
}

/* Predicts row after row, starting from the rows' initial scores. */
static qw_status predict(const qw_base_scores *base, const qw_dataset *dataset,
                         const qw_table *rows, qw_field_values *out, qw_error *err) {
    double *results = qw_field_values_data(out);
    if (!base->init_scores)
        return qw_predictor_run(base->predictor, rows, NULL, results, out->length, err);
    qw_status status = QW_OK;
    qw_field_values *packed = NULL;
    qw_table init = {.n_rows = rows->n_rows,
                     .n_columns = (int32_t)(out->length / rows->n_rows),
                     .row_stride_bytes = sizeof(double),
                     .column_stride_bytes = dataset->n_rows * (int64_t)sizeof(double)};
    QW_CHECK(
        view(dataset, base->init_scores, base->n_scored, qw_field_values_gpu(out), &init, err));
    QW_CHECK(qw_field_values_create(QW_FLOAT64, out->length,
                                    init.place.on_gpu ? init.place.gpu : QW_CPU, &packed, err));
    QW_TRY(qw_table_pack(&init, false, QW_FLOAT64, qw_field_values_data(packed), err));
    const qw_array offsets = {qw_field_values_data(packed), QW_FLOAT64, out->length, init.place};
    status = qw_predictor_run(base->predictor, rows, &offsets, results, out->length, err);
done:
    qw_field_values_free(packed);
    return status;
}

qw_status qw_base_scores_add(qw_base_scores *base, const qw_dataset *dataset, const qw_table *table,
                             qw_error *err) {
    if (table->n_rows < 0 || table->n_rows > dataset->n_rows - base->n_scored)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "There are %" PRId64 " rows to score from row %" PRId64
                       ", but the Dataset has %" PRId64,
                       table->n_rows, base->n_scored, dataset->n_rows);
    if (table->n_rows == 0) return QW_OK;
    qw_status status = QW_OK;
    const int32_t gpu = table->place.on_gpu ? table->place.gpu : QW_CPU;
    const int64_t width = qw_predictor_width(base->predictor);
    qw_field_values *results = NULL;
    if (!base->scores)
        QW_CHECK(qw_field_values_create(QW_FLOAT64, dataset->n_rows * width,
                                        table->n_rows == dataset->n_rows ? gpu : QW_CPU,
                                        &base->scores, err));
    QW_CHECK(qw_field_values_create(QW_FLOAT64, table->n_rows * width, gpu, &results, err));
    QW_TRY(predict(base, dataset, table, results, err));
    for (int64_t k = 0; k < width; k++) {
        double *to = (double *)qw_field_values_data(base->scores) + k * dataset->n_rows;
        qw_table column = {.n_rows = table->n_rows,
                           .n_columns = 1,
                           .row_stride_bytes = width * (int64_t)sizeof(double)};
        QW_TRY(view(dataset, results, k, qw_field_values_gpu(base->scores), &column, err));
        QW_TRY(qw_table_pack(&column, true, QW_FLOAT64, to + base->n_scored, err));
    }
    base->n_scored += table->n_rows;
done:
    qw_field_values_free(results);
    return status;
}
