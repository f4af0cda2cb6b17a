/* A model's metrics on a text file. The rows are predicted batch by batch and never binned. */
#include <stdio.h>

#include "base/memory.h"
#include "dataset/build/role_columns.h"
#include "math/objectives.h"
#include "metric/metric.h"
#include "model/model.h"
#include "predict/predictor.h"
#include "reader/loader.h"
#include "train/base_objective.h"

typedef struct evaluation {
    const qw_model *model;
    qw_params *params;
    qw_predictor *predictor;
    qw_loader loader;
    int64_t width;
    double *scores;  /* raw, class after class */
    double *results; /* of one batch */
    size_t capacity;
} evaluation;

/* ---- Parameters ----------------------------------------------------------------------------- */

static qw_status choose_params(evaluation *job, const char *params, qw_error *err) {
    qw_status status = QW_OK;
    qw_params *given = NULL;
    qw_params *whole = NULL;
    qw_text text = {0};
    QW_TRY(qw_params_parse(params, &given, err));
    QW_TRY(qw_add_model_roles(job->model, given, true, &text, err));
    QW_TRY(qw_add_model_metrics(job->model, given, &text, err));
    if (qw_model_link(job->model).objective == QW_OBJECTIVE_CUSTOM && !QW_GIVEN(given, objective))
        qw_text_add(&text, " objective=custom");
    QW_TRY(qw_text_check(&text, err));
    QW_TRY(qw_params_update_quietly(given, text.data, &whole, err));
    QW_TRY(qw_objective_inherit(job->model, whole, &job->params, err));
    QW_TRY(qw_objective_check_link(job->model, job->params, err));
    if (qw_metrics_count(job->params) == 0)
        status = QW_FAIL(err, QW_ERROR_ARGUMENT,
                         "There is no metric to evaluate the model by: say which, with metric");
done:
    qw_params_free(given);
    qw_params_free(whole);
    qw_text_free(&text);
    return status;
}

/* ---- Scores --------------------------------------------------------------------------------- */

static qw_status score_batch(void *context, const qw_table *table, int64_t first, qw_error *err) {
    evaluation *job = context;
    const int64_t n_rows = job->loader.reader.n_rows;
    const double *starts = job->loader.sides[QW_FIELD_INIT_SCORE].values;
    qw_prediction call = {.table = table, .first_row = first, .length = table->n_rows * job->width};
    QW_CHECK(QW_RESERVE(&job->results, &job->capacity, call.length + 1, err));
    const qw_array offsets = {
        starts ? starts + first * job->width : NULL, QW_FLOAT64, call.length, {0}};
    call.offsets = starts ? &offsets : NULL;
    call.out = job->results;
    QW_CHECK(qw_predict(job->predictor, &call, err));
    for (int64_t row = 0; row < table->n_rows; row++)
        for (int64_t k = 0; k < job->width; k++)
            job->scores[k * n_rows + first + row] = job->results[row * job->width + k];
    return QW_OK;
}

static qw_status score_rows(evaluation *job, qw_error *err) {
    const qw_side_file *starts = &job->loader.sides[QW_FIELD_INIT_SCORE];
    size_t n_scores = 0;
    job->width = qw_predictor_width(job->predictor);
    if (starts->values && starts->n_columns != job->width)
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "%s.init has %d scores for each row, but the model gives %d",
                       job->loader.reader.path, starts->n_columns, (int)job->width);
    QW_CHECK(qw_size_mul((size_t)job->loader.reader.n_rows, (size_t)job->width, &n_scores, err));
    QW_CHECK(QW_MALLOC(&job->scores, n_scores, err));
    return qw_loader_read(&job->loader, &(qw_taker){score_batch, job, job->width}, err);
}

/* ---- Metrics -------------------------------------------------------------------------------- */

/* Metrics take their labels from a Dataset, which here has one constant column. */
static qw_status hold_labels(qw_loader *loader, qw_error *err) {
    static const float zero = 0;
    const qw_table rows = {
        .n_rows = loader->reader.n_rows, .n_columns = 1, .values = &zero, .dtype = QW_FLOAT32};
    const qw_dataset_options options = {.params = "device_type=cpu verbosity=-1"};
    QW_CHECK(qw_dataset_create(&rows, 1, &options, &loader->dataset, err));
    return qw_loader_set_fields(loader, err);
}

static qw_status measure(evaluation *job, double *values, qw_error *err) {
    qw_status status = QW_OK;
    const qw_params *params = job->params;
    qw_backend *backend = NULL;
    qw_share *share = NULL;
    qw_metrics *metrics = NULL;
    QW_TRY(qw_params_fit_labels(job->params, qw_dataset_n_label_columns(job->loader.dataset), err));
    if (params->num_class != job->width)
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The model has %d outputs, but these labels and this objective ask for %d",
                       (int)job->width, params->num_class));
    QW_TRY(qw_params_check_training(params, qw_model_describe(job->model).n_features, err));
    QW_TRY(qw_backend_create(QW_CPU, params->num_threads, params->verbosity, &backend, err));
    QW_TRY(qw_share_create(job->loader.dataset, 0, 1, backend, NULL, &share, err));
    QW_TRY(qw_metrics_create(share, params, &metrics, err));
    status = qw_metrics_evaluate(metrics, job->scores, values, err);
done:
    qw_metrics_free(metrics);
    qw_share_free(share);
    qw_backend_free(backend);
    return status;
}

static qw_status report(evaluation *job, qw_measurement **out, int32_t *count, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_metrics = qw_metrics_count(job->params);
    double *values = NULL;
    QW_TRY(QW_MALLOC(&values, n_metrics, err));
    QW_TRY(measure(job, values, err));
    QW_TRY(QW_CALLOC(out, n_metrics, err));
    for (int32_t i = 0; i < n_metrics; i++) {
        const qw_metric_label label = qw_metrics_label(job->params, i);
        (*out)[i] =
            (qw_measurement){.value = values[i], .higher_is_better = label.higher_is_better};
        (void)snprintf((*out)[i].name, sizeof(*out)[i].name, "%s", label.name);
    }
    *count = n_metrics;
done:
    qw_free(values);
    return status;
}

qw_status qw_model_evaluate_file(const qw_model *model, qw_rounds rounds, const char *path,
                                 const char *params, qw_measurement **out, int32_t *count,
                                 qw_error *err) {
    if (!model || !path || !out || !count)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The model, the path or the result is NULL");
    qw_status status = QW_OK;
    qw_error own_error;
    evaluation job = {.model = model, .loader = {.options.base = model, .only_predicts = true}};
    *out = NULL;
    *count = 0;
    if (!err) err = &own_error;
    QW_TRY(choose_params(&job, params, err));
    QW_TRY(qw_predictor_create(model, QW_PREDICT_RAW, rounds, params, &job.predictor, err));
    QW_TRY(qw_loader_open(&job.loader, path, job.params, err));
    QW_TRY(score_rows(&job, err));
    QW_TRY(hold_labels(&job.loader, err));
    status = report(&job, out, count, err);
done:
    qw_loader_close(&job.loader);
    qw_free(job.scores);
    qw_free(job.results);
    qw_predictor_free(job.predictor);
    qw_params_free(job.params);
    return status;
}
