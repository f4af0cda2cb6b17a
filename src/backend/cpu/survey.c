/* Finding bins on the CPU. A task takes a few columns through the sample, and sorts each. */
#include <stdatomic.h>

#include "backend/cpu/bin.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/tasks.h"
#include "input/sparse.h"

/* Columns that are read together share the cache lines of a row. */
enum { DENSE_GROUP = 8, SPARSE_GROUP = 64, TILE_ROWS = 256 };

typedef struct scratch {
    uint64_t *keys; /* a spare array, then one for each column of a group */
    double *bounds;
} scratch;

typedef struct surveying {
    const qw_survey *survey;
    qw_csr by_column; /* of a sparse sample */
    int32_t group;
    /* One block, shared out among the threads that get work. What a thread allocates for itself
     * stays in its own heap when freed, where training cannot use it. */
    uint64_t *keys;
    int64_t keys_per_thread;
    atomic_int n_shares_taken;
    int64_t max_bounds;
    scratch *scratch; /* for each thread */
} surveying;

typedef struct column_keys {
    uint64_t *items;
    int32_t count;
    int32_t n_nans;
} column_keys;

/* Zeros and NaNs need no sorting, and there may be many. */
static void add_keys(const double *values, int64_t n_values, column_keys *keys) {
    column_keys own = *keys;
    for (int64_t i = 0; i < n_values; i++) {
        const double value = values[i];
        own.items[own.count] = qw_number_key(value);
        own.count += fabs(value) > QW_ZERO;
        own.n_nans += value != value;
    }
    *keys = own;
}

static qw_status finish_column(const qw_survey *survey, int32_t column, const scratch *own,
                               column_keys keys, qw_error *err) {
    const qw_bound_rule *rule = &survey->columns[column].rule;
    uint64_t *items = qw_sort_keys(keys.items, own->keys, (size_t)keys.count);
    for (int32_t i = 0; i < keys.n_nans; i++) items[keys.count++] = QW_KEY_NAN;
    const qw_sorted sorted = qw_sorted_of(items, keys.count, rule);
    if (survey->columns[column].wish == QW_WANT_KEYS)
        return survey->take_keys(survey->context, column, &sorted, err);
    const qw_bin_summary summary =
        qw_find_bins(&sorted, rule, survey->columns[column].forced, own->bounds);
    return survey->take_bounds(survey->context, column, &summary, own->bounds, err);
}

static qw_status survey_sparse(const surveying *job, int32_t first, int32_t count,
                               const scratch *own, qw_error *err) {
    for (int32_t column = first; column < first + count; column++) {
        if (job->survey->columns[column].wish == QW_WANT_NOTHING) continue;
        const int64_t start = qw_csr_start(&job->by_column, column);
        column_keys keys = {own->keys + job->survey->sample->n_rows, 0, 0};
        add_keys((const double *)job->by_column.values + start,
                 qw_csr_start(&job->by_column, column + 1) - start, &keys);
        QW_CHECK(finish_column(job->survey, column, own, keys, err));
    }
    return QW_OK;
}

static qw_status survey_dense(const qw_survey *survey, int32_t first, int32_t count,
                              const scratch *own, qw_error *err) {
    const qw_sample *sample = survey->sample;
    column_keys keys[DENSE_GROUP];
    double values[TILE_ROWS];
    for (int64_t i = 0; i < count; i++)
        keys[i] = (column_keys){own->keys + (i + 1) * sample->n_rows, 0, 0};
    for (const qw_sample_part *part = sample->parts; part < sample->parts + sample->n_parts;
         part++) {
        for (int64_t start = 0; start < part->rows.count; start += TILE_ROWS) {
            const qw_row_block tile = qw_block_part(part->rows, start, TILE_ROWS);
            for (int32_t i = 0; i < count; i++) {
                if (survey->columns[first + i].wish == QW_WANT_NOTHING) continue;
                qw_source_column(part->source, first + i, tile, values, 1);
                add_keys(values, tile.count, &keys[i]);
            }
        }
    }
    for (int32_t i = 0; i < count; i++)
        if (survey->columns[first + i].wish != QW_WANT_NOTHING)
            QW_CHECK(finish_column(survey, first + i, own, keys[i], err));
    return QW_OK;
}

static qw_status survey_group(void *context, int64_t task, int32_t thread, qw_error *err) {
    surveying *job = context;
    const qw_sample *sample = job->survey->sample;
    scratch *own = &job->scratch[thread];
    if (!own->keys)
        own->keys = job->keys + atomic_fetch_add(&job->n_shares_taken, 1) * job->keys_per_thread;
    if (!own->bounds) QW_CHECK(QW_MALLOC(&own->bounds, job->max_bounds, err));
    const int32_t first = (int32_t)task * job->group;
    const int32_t count = QW_MIN(job->group, sample->n_columns - first);
    return job->by_column.offsets ? survey_sparse(job, first, count, own, err)
                                  : survey_dense(job->survey, first, count, own, err);
}

qw_status qw_cpu_survey(qw_backend *backend, const qw_survey *survey, qw_error *err) {
    qw_status status = QW_OK;
    const qw_sample *sample = survey->sample;
    const qw_source *source = sample->parts[0].source;
    const int32_t n_threads = qw_pool_size(backend->pool);
    void *transposed = NULL;
    surveying job = {.survey = survey};
    job.group = QW_MAX(sample->n_columns / (2 * n_threads), 1);
    job.group = QW_MIN(job.group, source->is_sparse ? SPARSE_GROUP : DENSE_GROUP);
    job.keys_per_thread = (int64_t)(1 + (source->is_sparse ? 1 : job.group)) * sample->n_rows;
    for (int32_t i = 0; i < sample->n_columns; i++)
        job.max_bounds =
            QW_MAX(job.max_bounds, qw_bound_capacity(&survey->columns[i].rule, sample->n_rows) +
                                       survey->columns[i].forced.count);
    QW_CHECK(QW_CALLOC(&job.scratch, n_threads, err));
    if (source->is_sparse) {
        const qw_sparse rows = {source->csr, source->n_rows, source->n_columns,
                                qw_csr_start(&source->csr, source->n_rows)};
        QW_TRY(qw_sparse_transpose(&rows, backend->pool, &job.by_column, &transposed, err));
    }
    const int64_t n_tasks = qw_divide_up(sample->n_columns, job.group);
    QW_TRY(QW_MALLOC_ALIGNED(&job.keys, QW_MIN(n_tasks, n_threads) * job.keys_per_thread, err));
    QW_TRY(
        qw_tasks_run(backend->pool, (qw_tasks){n_tasks, survey_group, &job, QW_SURVEY_STAGE}, err));
done:
    for (int32_t i = 0; i < n_threads; i++) qw_free(job.scratch[i].bounds);
    qw_free(job.keys);
    qw_free(job.scratch);
    qw_free(transposed);
    return status;
}
