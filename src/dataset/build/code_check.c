#include "dataset/build/code_check.h"

#include <inttypes.h>

#include "backend/steps.h"
#include "base/memory.h"
#include "base/tasks.h"
#include "binning/categories.h"
#include "input/match.h"
#include "steps/input.h"

enum { TASK_ROWS = 4096 };

typedef struct code_check {
    const qw_schema *schema;
    const qw_source *source;
    int64_t first_row;
    int32_t *columns; /* ascending */
    int32_t count;
    bool takes_any_whole;
} code_check;

static qw_status refuse(const code_check *job, int64_t row, int32_t column, qw_error *err) {
    if (job->takes_any_whole)
        qw_error_set(err, "Row %" PRId64 ": %s", job->first_row + row, QW_FRACTIONAL_CODE);
    else
        qw_error_set(err, "It is categorical, but the value of row %" PRId64 " %s",
                     job->first_row + row, QW_NO_CODE);
    qw_error_prefix(err, "Column %d (%.100s)", column, job->schema->names[column]);
    return QW_ERROR_ARGUMENT;
}

static qw_status check_frame_rows(void *context, int64_t task, int32_t thread, qw_error *err) {
    const code_check *job = context;
    const int64_t first = task * TASK_ROWS;
    const qw_row_block rows = {first, (int32_t)QW_MIN(job->source->n_rows - first, TASK_ROWS),
                               NULL};
    double values[TASK_ROWS];
    (void)thread;
    for (int32_t k = 0; k < job->count; k++) {
        qw_source_column(job->source, job->columns[k], rows, values, 1);
        for (int32_t i = 0; i < rows.count; i++)
            if (!qw_passes_as_code(values[i], job->takes_any_whole))
                return refuse(job, first + i, job->columns[k], err);
    }
    return QW_OK;
}

static qw_status check_matrix(const code_check *job, qw_backend *backend, qw_error *err) {
    const qw_source *source = job->source;
    qw_check_codes_args args = {source->matrix, source->csr,       NULL,
                                job->count,     source->is_sparse, job->takes_any_whole};
    uint64_t found = 0;
    QW_CHECK(QW_DEVICE_DUPLICATE(backend, &args.columns, job->columns, job->count, err));
    const qw_status status =
        qw_steps_max(backend, QW_STEP(qw_check_row_codes, &args, source->n_rows), &found, err);
    QW_DEVICE_FREE(backend, args.columns);
    if (status != QW_OK || !found) return status;
    const int64_t place = QW_NOWHERE - (int64_t)found;
    return refuse(job, place / job->count, job->columns[place % job->count], err);
}

static qw_status check_rows(code_check *job, qw_backends *backends, qw_error *err) {
    const qw_source *source = job->source;
    qw_backend *backend = NULL;
    QW_CHECK(qw_backends_get(backends, qw_source_device(source), &backend, err));
    if (!source->columns) return check_matrix(job, backend, err);
    const qw_tasks tasks = {qw_divide_up(source->n_rows, TASK_ROWS), check_frame_rows, job, NULL};
    return qw_tasks_run(backend->pool, tasks, err);
}

/* Whether the column's values are the caller's numbers, and not positions that matching found. */
static bool holds_given_numbers(const qw_source *source, int32_t column) {
    if (!source->columns) return true;
    const qw_reading reading = source->columns[column].reading;
    return reading == QW_READ_AS_IT_IS || reading == QW_READ_NUMBERS || reading == QW_READ_MATRIX;
}

/* Checks the columns that are held to the job's rule. */
static qw_status check_columns(code_check job, qw_builder *builder, qw_error *err) {
    qw_status status = QW_OK;
    const qw_schema *schema = job.schema;
    size_t capacity = 0;
    for (int32_t i = 0; i < schema->n_columns; i++) {
        const qw_input_bins *input = &builder->dataset->binning->inputs[i];
        const bool takes_any_whole = builder->has_reference || schema->levels[i];
        if (!input->is_categorical || takes_any_whole != job.takes_any_whole ||
            (takes_any_whole && input->n_bins == 0) || schema->traits[i] & QW_TRAIT_IGNORED ||
            !holds_given_numbers(job.source, i))
            continue;
        QW_TRY(QW_RESERVE(&job.columns, &capacity, job.count + 1, err));
        job.columns[job.count++] = i;
    }
    if (job.count) status = check_rows(&job, &builder->backends, err);
done:
    qw_free(job.columns);
    return status;
}

qw_status qw_check_codes(void *context, const qw_source *source, int64_t first_row, qw_error *err) {
    qw_builder *builder = context;
    code_check job = {.schema = builder->dataset->schema, .source = source, .first_row = first_row};
    if (source->n_rows == 0) return QW_OK;
    QW_CHECK(check_columns(job, builder, err));
    job.takes_any_whole = true;
    return check_columns(job, builder, err);
}
