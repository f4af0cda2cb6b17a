/* One call of a predictor: checks it, chooses a device, and passes the rows in batches. */
#include <inttypes.h>

#include "backend/choose.h"
#include "backend/gpu_input.h"
#include "backend/gpu_match.h"
#include "base/log.h"
#include "base/memory.h"
#include "predict/survival.h"

enum {
    STEPS_PER_THREAD = 400000, /* some 0.3 ms: less work does not repay starting a thread */
    SINK_VALUES = 4 << 20,     /* in a batch that is not written straight to the caller's array */
};

typedef struct progress {
    const qw_predictor *predictor;
    const qw_prediction *call;
    qw_plan *plan;
    qw_match_target target;
    qw_match match;
    qw_table opened; /* the caller's table, or its matched copy on a GPU */
    qw_source source;
    qw_predict_batch batch; /* the next rows */
    _Atomic(uint64_t) fraction;
    double *buffer; /* for a sink */

    /* For interventional values: the part of the background that the batch has. */
    qw_background_part part;
    qw_patterns patterns;
} progress;

static bool has_background(const progress *run) {
    return run->predictor->kind == QW_PREDICT_INTERVENTIONAL && !run->call->wants_keys;
}

/* ---- Checks --------------------------------------------------------------------------------- */

static qw_status check_offsets(const progress *run, qw_error *err) {
    const qw_array *offsets = run->call->offsets;
    const qw_table *table = run->call->table;
    const int32_t n_classes = run->plan->packed.forest.n_classes;
    QW_CHECK(qw_array_check(offsets, "init_score", err));
    if (run->plan->packed.kind == QW_PREDICT_LEAF)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "init_score cannot be added to leaf indices");
    if (offsets->length / n_classes != table->n_rows || offsets->length % n_classes != 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "init_score has %" PRId64 " values, but needs %d for each of %" PRId64
                       " rows",
                       offsets->length, n_classes, table->n_rows);
    if (offsets->place.on_gpu && (!table->place.on_gpu || table->place.gpu != offsets->place.gpu))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "init_score is on GPU %d, but the rows are not",
                       offsets->place.gpu);
    return QW_OK;
}

static qw_status check_call(const progress *run, qw_error *err) {
    const qw_prediction *call = run->call;
    const qw_table *table = call->table;
    const int64_t width = run->batch.width;
    if (call->offsets) QW_CHECK(check_offsets(run, err));
    if (has_background(run) && run->predictor->background.n_rows == 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Interventional SHAP values need a background of at least one row");
    if (call->sink) return QW_OK;
    int64_t length = 0;
    if (__builtin_mul_overflow(table->n_rows, width, &length) || length != call->length)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The output has room for %" PRId64 " values, but %" PRId64
                       " rows get %" PRId64 " each",
                       call->length, table->n_rows, width);
    if (length == 0) return QW_OK;
    const qw_array out = {call->out, QW_FLOAT64, length, table->place};
    return qw_array_check(&out, "The output", err);
}

/* ---- Matching ------------------------------------------------------------------------------- */

static qw_match_target target_of(const qw_predictor *predictor, const qw_plan *plan) {
    return (qw_match_target){.schema = qw_model_schema(plan->model),
                             .uses = plan->uses,
                             .is_lenient = predictor->params->predict_disable_shape_check};
}

static qw_status open_table(progress *run, qw_error *err) {
    const qw_table *table = run->call->table;
    const char **names = NULL;
    run->target = target_of(run->predictor, run->plan);
    run->match = (qw_match){&run->target, table, NULL};
    QW_CHECK(qw_table_names(table, &names, err));
    const qw_status status = qw_match_columns(&run->target, names, table->n_columns,
                                              (int32_t **)&run->match.places, err);
    qw_free((void *)names);
    QW_CHECK(status);
    if (!run->plan->has_levels && !run->match.places && !qw_table_is_frame(table)) {
        run->opened = *table; /* without a look at each feature, of which there may be millions */
        return qw_source_open(&run->source, table, NULL, err);
    }
    QW_CHECK(qw_model_place_levels(run->plan->model, &run->match,
                                   (qw_level_set ***)&run->target.levels, err));
    return qw_source_match_anywhere(&run->source, &run->match, NULL, &run->opened, err);
}

qw_status qw_predictor_find_columns(const qw_predictor *predictor, const char *const *names,
                                    int32_t count, int32_t *features, qw_error *err) {
    qw_plan *plan = NULL;
    QW_CHECK(qw_predictor_plan(predictor, &plan, err));
    const qw_match_target target = target_of(predictor, plan);
    const qw_status status = qw_match_features(&target, names, count, features, err);
    qw_plan_free(plan);
    return status;
}

/* ---- Batches -------------------------------------------------------------------------------- */

static qw_status check_categories(const progress *run, qw_error *err) {
    if (!run->fraction) return QW_OK;
    qw_error_set(err, "Row %" PRId64 ": %s",
                 run->call->first_row + run->batch.first_row + qw_marked_row(run->fraction),
                 QW_FRACTIONAL_CODE);
    qw_match_blame(&run->match, qw_marked_column(run->fraction), err);
    return QW_ERROR_ARGUMENT;
}

/* Gives the batch the first part of the background or the next one, if there is one. */
static qw_status take_part(progress *run, qw_backend *backend, bool is_first, bool *is_found,
                           qw_error *err) {
    const qw_background *background = &run->predictor->background;
    qw_background_part part = is_first ? (qw_background_part){0} : run->part;
    *is_found = has_background(run) && qw_background_next_part(background, run->plan, &part);
    if (!*is_found) return QW_OK;
    run->batch.adds = !is_first;
    if (run->batch.patterns && part.first_row == run->part.first_row &&
        part.first_tree == run->part.first_tree)
        return QW_OK;
    run->batch.patterns = NULL;
    run->part = part;
    qw_patterns_free(&run->patterns);
    QW_CHECK(qw_patterns_find(background, run->plan, part, backend->pool, &run->patterns, err));
    run->batch.patterns = &run->patterns;
    return QW_OK;
}

/* A sink takes finished rows, so its batch goes through all the parts of a background. */
static qw_status run_batch(progress *run, qw_backend *backend, const qw_loaded_model *loaded,
                           qw_error *err) {
    bool has_more = false;
    if (run->call->sink) QW_CHECK(take_part(run, backend, true, &has_more, err));
    do {
        QW_CHECK(backend->predict->run(backend, loaded, &run->batch, err));
        if (has_more) QW_CHECK(take_part(run, backend, false, &has_more, err));
    } while (has_more);
    return QW_OK;
}

static qw_status run_batches(progress *run, qw_backend *backend, const qw_loaded_model *loaded,
                             qw_error *err) {
    const qw_prediction *call = run->call;
    qw_predict_batch *batch = &run->batch;
    const int64_t n_rows = run->source.n_rows;
    const int64_t end = batch->source->n_rows;
    int64_t most_rows = backend->predict->batch_rows(backend, &run->plan->packed, batch);
    if (call->sink) {
        most_rows = QW_MIN(QW_MIN(most_rows, n_rows), SINK_VALUES / batch->width + 1);
        QW_CHECK(QW_RESIZE(&run->buffer, most_rows * batch->width, err));
    }
    for (; batch->first_row < end; batch->first_row += batch->n_rows) {
        if (QW_MIN(most_rows, end - batch->source->first_row) < n_rows)
            QW_CHECK(qw_progress("predicting", batch->first_row, n_rows, err));
        batch->n_rows = QW_MIN(most_rows, end - batch->first_row);
        batch->out = call->sink ? run->buffer : call->out + batch->first_row * batch->width;
        QW_CHECK(run->predictor->params->survival_times.count
                     ? qw_survival_run(run->predictor, run->plan, backend, loaded, batch, err)
                     : run_batch(run, backend, loaded, err));
        QW_CHECK(qw_source_verdict(&run->source, &run->match, err));
        QW_CHECK(check_categories(run, err));
        if (call->sink) QW_CHECK(call->sink(call->context, run->plan, batch, err));
    }
    return QW_OK;
}

static qw_status run_windows(progress *run, qw_backend *backend, const qw_loaded_model *loaded,
                             qw_error *err) {
    qw_status status = QW_OK;
    qw_source window;
    run->batch.source = &window;
    while (status == QW_OK && run->batch.first_row < run->source.n_rows) {
        status = qw_window_open(&window, &run->source, run->batch.first_row, backend, err);
        if (status == QW_OK) status = run_batches(run, backend, loaded, err);
        qw_source_free_window(&window);
    }
    run->batch.source = &run->source;
    return status;
}

/* An array of results takes all the rows for one part of a background after another. What has been
 * added to it cannot be taken up again, so after a failure another device starts afresh. */
static qw_status run_rows(progress *run, qw_backend *backend, const qw_loaded_model *loaded,
                          qw_error *err) {
    bool has_more = false;
    QW_CHECK(take_part(run, backend, true, &has_more, err));
    has_more &= !run->call->sink;
    do {
        if (has_more) run->batch.first_row = 0;
        QW_CHECK((run->source.is_by_column ? run_windows : run_batches)(run, backend, loaded, err));
        if (has_more) QW_CHECK(take_part(run, backend, false, &has_more, err));
    } while (has_more);
    return QW_OK;
}

static qw_status await_inputs(progress *run, qw_backend *backend, qw_error *err) {
    const qw_table *table = &run->opened;
    const qw_array *offsets = run->call->offsets;
    if (!table->place.on_gpu) return QW_OK;
    QW_CHECK(backend->memory->follow(backend, table->place.stream, err));
    if (offsets && offsets->place.on_gpu)
        QW_CHECK(backend->memory->follow(backend, offsets->place.stream, err));
    if (!run->source.is_sparse) return QW_OK;
    return qw_source_check_on_gpu(&run->source, table, backend, err);
}

static qw_status run_on(progress *run, int32_t gpu, double n_useful_threads, qw_error *err) {
    qw_status status = QW_OK;
    qw_session *session = NULL;
    int32_t n_threads = qw_thread_count(run->predictor->params->num_threads);
    if (gpu == QW_CPU && n_threads > n_useful_threads) n_threads = (int32_t)n_useful_threads;
    QW_TRY(qw_session_open(run->predictor, run->plan, gpu, n_threads, &session, err));
    QW_TRY(await_inputs(run, session->backend, err));
    QW_TRY(run_rows(run, session->backend, &session->loaded, err));
done:
    qw_session_close(run->predictor, session, status != QW_OK);
    return status;
}

static qw_job describe_job(const progress *run) {
    const qw_table *table = run->call->table;
    const qw_model *model = run->plan->model;
    int64_t n_leaves = 0;
    for (int32_t i = 0; i < model->n_trees; i++) n_leaves += model->trees[i]->n_leaves;
    /* A GPU spells out the zeros of sparse rows, which the CPU need not. */
    return (qw_job){
        .kind = qw_kind_explains(run->plan->packed.kind) && !run->call->wants_keys ? QW_JOB_EXPLAIN
                                                                                   : QW_JOB_PREDICT,
        .n_rows = table->n_rows,
        .n_values = table->n_rows * run->plan->packed.n_inputs,
        .n_trees = model->n_trees,
        .n_leaves = (int32_t)(n_leaves / QW_MAX(model->n_trees, 1)),
        .place = table->place,
    };
}

static qw_status run_anywhere(progress *run, qw_error *err) {
    const qw_params *params = run->predictor->params;
    const double n_rows = (double)run->source.n_rows +
                          (has_background(run) ? (double)run->predictor->background.n_rows : 0);
    const double n_steps =
        n_rows * (double)qw_predict_batch_row_steps(&run->plan->packed, &run->batch);
    const double n_useful_threads = QW_MAX(QW_MIN(n_steps / STEPS_PER_THREAD, n_rows), 1);
    if (n_useful_threads < 2 && !run->source.place.on_gpu && params->device_type != QW_DEVICE_GPU)
        return run_rows(run, run->predictor->inline_cpu,
                        &(qw_loaded_model){&run->plan->packed, NULL}, err);

    const qw_job job = describe_job(run);
    qw_devices devices;
    QW_CHECK(qw_devices_choose(params, &job, &devices, err));
    const qw_status status = run_on(run, devices.gpus[0], n_useful_threads, err);
    if (status == QW_OK || run->source.place.on_gpu || !qw_devices_fall_back(&devices, status, err))
        return status;
    return run_on(run, QW_CPU, n_useful_threads, err);
}

qw_status qw_predict(const qw_predictor *predictor, const qw_prediction *call, qw_error *err) {
    qw_status status = QW_OK;
    progress run = {.predictor = predictor, .call = call};
    QW_TRY(qw_table_check(call->table, err));
    QW_TRY(qw_predictor_plan(predictor, &run.plan, err));
    const qw_plan *plan = run.plan;
    run.batch = (qw_predict_batch){
        .source = &run.source,
        .offsets = call->offsets,
        .width = call->sink ? ((int64_t)plan->packed.n_inputs + 1) * plan->packed.forest.n_classes
                            : qw_predictor_width_of(predictor, plan->packed.forest.n_rounds),
        .out_on_gpu = call->table->place.on_gpu && !call->sink,
        .is_compact = call->sink != NULL,
        .fraction = &run.fraction,
        .wants_keys = call->wants_keys,
    };
    if (call->wants_keys) run.batch.width = plan->packed.forest.n_slots;
    QW_TRY(check_call(&run, err));
    QW_TRY(open_table(&run, err));
    if (run.source.n_rows > 0 && run.batch.width > 0) QW_TRY(run_anywhere(&run, err));
done:
    qw_source_free_window(&run.source);
    qw_patterns_free(&run.patterns);
    qw_free(run.buffer);
    qw_free((void *)run.match.places);
    qw_free((void *)run.target.levels);
    qw_plan_free(run.plan);
    return status;
}

qw_status qw_predictor_run(const qw_predictor *predictor, const qw_table *table,
                           const qw_array *offsets, double *out, int64_t length, qw_error *err) {
    qw_prediction call = {.table = table, .offsets = offsets, .length = length};
    call.out = out;
    return qw_predict(predictor, &call, err);
}
