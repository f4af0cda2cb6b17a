/* Predicting the rows of a text file batch by batch, and scoring those of a Dataset. */
#include <inttypes.h>

#include "base/memory.h"
#include "dataset/base_scores.h"
#include "dataset/fields.h"
#include "math/portable.h"
#include "model/match.h"
#include "model/model.h"
#include "predict/predictor.h"
#include "reader/result_table.h"

enum { VALUES_PER_TASK = 4096 };

typedef struct file_run {
    const qw_predictor *predictor;
    int64_t width;
    qw_params *params;
    qw_schema *placed; /* with the levels of a LightGBM model on their columns, or NULL */
    const char *const *given_names;
    qw_reader reader;
    qw_parsed batch;

    double *results; /* of one batch when they are written, otherwise of all rows */
    size_t result_capacity;
    int64_t first_row;

    qw_output *output;
    qw_text *parts; /* the text of each task's results */
    size_t n_parts;
    int64_t n_results;

    qw_result_table table;
    const qw_chunk *first_chunk; /* of the batch, each of whose chunks has a part */
} file_run;

static qw_status start(file_run *run, const char *path, const char *params, bool as_training,
                       qw_error *err) {
    if (!run->predictor || !path) {
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The predictor or the path is NULL");
    }
    const qw_model *model = qw_predictor_model(run->predictor);
    run->width = qw_predictor_width(run->predictor);
    QW_CHECK(qw_params_parse_quietly(params, &run->params, err));
    QW_CHECK(qw_model_schema_for(model, NULL, &run->placed, err));
    const qw_reader_options options = {
        .params = run->params,
        .known = run->placed ? run->placed : qw_model_schema(model),
        .given_names = run->given_names,
        .keeps_empty_rows = !as_training,
    };
    QW_CHECK(qw_reader_open(&run->reader, path, &options, err));
    QW_CHECK(qw_reader_map_model(&run->reader, model, false, err));
    return qw_reader_find_column_types(&run->reader, err);
}

static void finish(file_run *run) {
    for (size_t i = 0; i < run->n_parts; i++) qw_text_free(&run->parts[i]);
    qw_free(run->parts);
    qw_result_table_clear(&run->table);
    qw_output_close(run->output);
    qw_free(run->results);
    qw_parsed_free(&run->batch);
    qw_reader_close(&run->reader);
    qw_schema_free(run->placed);
    qw_params_free(run->params);
}

static qw_status predict_batch(const file_run *run, const qw_table *table, int64_t first,
                               double *results, qw_error *err) {
    qw_prediction call = {.table = table, .first_row = first, .length = table->n_rows * run->width};
    call.out = results;
    return qw_predict(run->predictor, &call, err);
}

/* ---- To a file ------------------------------------------------------------------------------ */

static void format_task(void *context, int64_t task, int32_t thread) {
    const file_run *run = context;
    qw_text text = run->parts[task];
    const int64_t last = QW_MIN((task + 1) * VALUES_PER_TASK, run->n_results);
    (void)thread;
    for (int64_t i = task * VALUES_PER_TASK; i < last; i++) {
        char number[QW_NUMBER_BYTES];
        const size_t length = qw_format_double(number, run->results[i], 17);
        number[length] = (i + 1) % run->width == 0 ? '\n' : '\t';
        qw_text_append(&text, number, length + 1);
    }
    run->parts[task] = text;
}

static qw_status begin_batch(file_run *run, const qw_table *table, int64_t first, size_t n_parts,
                             qw_error *err) {
    run->first_row = first;
    run->n_results = table->n_rows * run->width;
    QW_CHECK(QW_RESERVE(&run->results, &run->result_capacity, run->n_results + 1, err));
    if (n_parts > run->n_parts) QW_CHECK(QW_RESIZE(&run->parts, n_parts, err));
    while (run->n_parts < n_parts) run->parts[run->n_parts++] = (qw_text){0};
    for (size_t i = 0; i < n_parts; i++) run->parts[i].size_bytes = 0;
    return predict_batch(run, table, first, run->results, err);
}

static qw_status write_parts(const file_run *run, size_t n_parts, qw_error *err) {
    for (size_t i = 0; i < n_parts; i++) {
        QW_CHECK(qw_text_check(&run->parts[i], err));
        QW_CHECK(qw_output_write(run->output, run->parts[i].data, run->parts[i].size_bytes, err));
    }
    return QW_OK;
}

static qw_status write_batch(void *context, const qw_table *table, int64_t first, qw_error *err) {
    file_run *run = context;
    const size_t n_tasks = (size_t)qw_divide_up(table->n_rows * run->width, VALUES_PER_TASK);
    QW_CHECK(begin_batch(run, table, first, n_tasks, err));
    qw_pool_run(run->reader.pool, (int64_t)n_tasks, format_task, run);
    return write_parts(run, n_tasks, err);
}

static qw_status write_rows(file_run *run, const qw_taker *taker, const char *path, qw_error *err) {
    qw_reader *reader = &run->reader;
    QW_CHECK(qw_output_open(path, &run->output, err));
    QW_CHECK(qw_reader_stream(reader, qw_all_rows(reader), &run->batch, taker, err));
    qw_reader_report(reader, false);
    return qw_output_commit(run->output, err);
}

qw_status qw_predictor_run_file(const qw_predictor *predictor, const char *data_path,
                                const char *params, const char *result_path, qw_error *err) {
    if (!result_path) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The path of the result is NULL");
    qw_status status = QW_OK;
    file_run run = {.predictor = predictor};
    QW_TRY(start(&run, data_path, params, false, err));
    status = write_rows(&run, &(qw_taker){write_batch, &run, run.width}, result_path, err);
done:
    finish(&run);
    return status;
}

/* ---- To a table ----------------------------------------------------------------------------- */

static qw_status format_chunk(void *context, qw_reader_thread *worker, qw_chunk_rows *cursor) {
    const file_run *run = context;
    qw_text *part = &run->parts[cursor->chunk - run->first_chunk];
    qw_text lines = *part;
    for (qw_file_record record; qw_chunk_next(cursor, &record);) {
        const double *results =
            run->results + (cursor->left.first - 1 - run->first_row) * run->width;
        qw_result_table_row(&run->table, record.text, results, &worker->scratch, &lines);
    }
    *part = lines;
    return QW_OK;
}

/* The header waits for the first batch, so that a file which cannot be read gives no output. */
static qw_status write_table_batch(void *context, const qw_table *table, int64_t first,
                                   qw_error *err) {
    file_run *run = context;
    qw_reader *reader = &run->reader;
    const qw_selection rows = {first, first + table->n_rows, NULL};
    run->first_chunk = qw_reader_chunk_of(reader, rows, rows.first);
    const size_t n_chunks =
        (size_t)(qw_reader_chunk_of(reader, rows, rows.last - 1) - run->first_chunk + 1);
    QW_CHECK(begin_batch(run, table, first, n_chunks, err));
    if (first == 0) QW_CHECK(qw_result_table_header(&run->table, run->parts, err));
    QW_CHECK(qw_reader_visit(reader, rows, format_chunk, run, err));
    return write_parts(run, n_chunks, err);
}

qw_status qw_predictor_write_table(const qw_predictor *predictor, const char *data_path,
                                   const char *params, const qw_table_output *output,
                                   qw_error *err) {
    if (!output || !output->path || (output->n_kept > 0 && !output->kept))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The output, its path or its kept columns are NULL");
    qw_status status = QW_OK;
    file_run run = {.predictor = predictor};
    run.table = (qw_result_table){.predictor = predictor, .reader = &run.reader};
    QW_TRY(start(&run, data_path, params, false, err));
    QW_TRY(qw_result_table_open(&run.table, output->kept, output->n_kept, err));
    status = write_rows(&run, &(qw_taker){write_table_batch, &run, run.width}, output->path, err);
done:
    finish(&run);
    return status;
}

/* ---- To memory ------------------------------------------------------------------------------ */

static qw_status keep_batch(void *context, const qw_table *table, int64_t first, qw_error *err) {
    const file_run *run = context;
    double *results = run->results + (first - run->first_row) * run->width;
    return predict_batch(run, table, first, results, err);
}

/* Opens the file as the Dataset read it, and selects the rows that it took. */
static qw_status start_source(file_run *run, const qw_dataset *dataset, const char *path,
                              const char *params, qw_selection *out, qw_error *err) {
    const qw_reader *reader = &run->reader;
    if (dataset->file_names) run->given_names = (const char *const *)dataset->file_names->names;
    QW_CHECK(start(run, path, params, true, err));
    *out = qw_all_rows(reader);
    if (reader->n_rows == dataset->n_rows) return QW_OK;
    if (reader->n_rows != dataset->n_global_rows || dataset->n_runs > 1) {
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "%s has %" PRId64 " rows, but the Dataset has %" PRId64, reader->path,
                       reader->n_rows, dataset->n_rows);
    }
    out->first = dataset->n_runs > 0 ? dataset->runs[0].first_row : 0;
    out->last = out->first + dataset->n_rows;
    return QW_OK;
}

qw_status qw_predictor_run_source(const qw_predictor *predictor, const qw_dataset *dataset,
                                  const char *data_path, const char *params, double **out,
                                  qw_error *err) {
    if (!dataset || !out)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The Dataset or the result is NULL");
    qw_status status = QW_OK;
    file_run run = {.predictor = predictor};
    qw_selection rows;
    size_t n_results;
    *out = NULL;
    QW_TRY(start_source(&run, dataset, data_path, params, &rows, err));
    QW_TRY(qw_size_mul((size_t)dataset->n_rows, (size_t)run.width, &n_results, err));
    QW_TRY(QW_MALLOC(&run.results, n_results, err));
    run.first_row = rows.first;
    QW_TRY(qw_reader_stream(&run.reader, rows, &run.batch, &(qw_taker){keep_batch, &run, 0}, err));
    *out = run.results;
    run.results = NULL;
done:
    finish(&run);
    return status;
}

/* ---- To a Dataset --------------------------------------------------------------------------- */

typedef struct scoring {
    qw_dataset *dataset;
    qw_base_scores base;
} scoring;

static qw_status score_batch(void *context, const qw_table *table, int64_t first, qw_error *err) {
    scoring *job = context;
    (void)first;
    return qw_base_scores_add(&job->base, job->dataset, table, err);
}

static qw_status score_file(scoring *job, const qw_raw_rows *raw, qw_error *err) {
    qw_status status = QW_OK;
    file_run run = {.predictor = job->base.predictor};
    qw_selection rows;
    QW_TRY(start_source(&run, job->dataset, raw->path, raw->params, &rows, err));
    status = qw_reader_stream(&run.reader, rows, &run.batch, &(qw_taker){score_batch, job, 0}, err);
done:
    finish(&run);
    return status;
}

/* Initial scores of another length are left for the trainer to refuse. */
static qw_status score_anew(scoring *job, const qw_model *model, const qw_raw_rows *raw,
                            qw_error *err) {
    qw_base_scores *base = &job->base;
    bool is_saved = false;
    if (!raw->table) QW_CHECK(qw_dataset_is_saved(raw->path, &is_saved, err));
    if (is_saved) return QW_OK;
    QW_CHECK(qw_model_copy(model, QW_ALL_ROUNDS, &base->model, err));
    QW_CHECK(qw_predictor_create(base->model, QW_PREDICT_RAW, QW_ALL_ROUNDS, raw->params,
                                 &base->predictor, err));
    base->predictor->params->pred_early_stop = false; /* training needs all the trees */
    base->predictor->keeps_sums = true;
    qw_field_values *init = qw_dataset_values(job->dataset, QW_FIELD_INIT_SCORE);
    if (init && init->length == job->dataset->n_rows * qw_predictor_width(base->predictor))
        base->init_scores = qw_field_values_retain(init);
    qw_field_values_free(init);
    return raw->table ? score_batch(job, raw->table, 0, err) : score_file(job, raw, err);
}

static qw_status score_next(scoring *job, const qw_raw_rows *raw, qw_error *err) {
    qw_dataset_swap_base_scores(job->dataset, &job->base);
    const int64_t next = job->base.n_scored;
    if (raw->first_row != next)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Batches are scored in order: row %" PRId64 " is next, not %" PRId64, next,
                       raw->first_row);
    return score_batch(job, raw->table, next, err);
}

static bool have_same_trees(const qw_model *a, const qw_model *b) {
    bool are_same = qw_model_n_trees(a) == qw_model_n_trees(b);
    for (int32_t i = 0; are_same && i < qw_model_n_trees(a); i++) {
        const qw_tree *ours = qw_model_tree(a, i);
        const qw_tree *theirs = qw_model_tree(b, i);
        are_same = ours == theirs;
        qw_tree_free(ours);
        qw_tree_free(theirs);
    }
    return are_same;
}

static qw_status score_from_parent(qw_dataset *subset, const qw_model *model,
                                   const qw_raw_rows *raw, qw_error *err) {
    QW_CHECK(qw_dataset_check_ready(raw->parent, err));
    qw_base_scores kept = qw_dataset_base_scores(raw->parent);
    const bool is_scored = kept.model && have_same_trees(kept.model, model);
    qw_base_scores_free(&kept);
    if (!is_scored) return QW_OK;
    return qw_dataset_inherit_base_scores(subset, raw->parent, &raw->parent_rows, err);
}

qw_status qw_dataset_score(qw_dataset *dataset, const qw_model *base, const qw_raw_rows *rows,
                           qw_error *err) {
    QW_CHECK(qw_dataset_check_ready(dataset, err));
    if (base && !rows) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The rows to score are NULL");
    if (base && rows->parent) return score_from_parent(dataset, base, rows, err);
    qw_status status = QW_OK;
    scoring job = {.dataset = dataset};
    const bool continues = base && rows->table && rows->first_row != 0;
    if (base) status = continues ? score_next(&job, rows, err) : score_anew(&job, base, rows, err);
    if (job.base.n_scored == dataset->n_rows) {
        qw_predictor_free(job.base.predictor);
        job.base.predictor = NULL;
    }
    if (status == QW_OK || continues) qw_dataset_swap_base_scores(dataset, &job.base);
    qw_base_scores_free(&job.base);
    return status;
}
