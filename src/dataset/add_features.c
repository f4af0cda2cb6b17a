/* Adding the features of one Dataset to another. Every feature keeps its bins and its kind of
 * storage, and the columns and cells are arranged afresh. */
#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/tasks.h"
#include "dataset/store.h"
#include "input/levels.h"

enum { TASK_ROWS = 1024 };

typedef struct side {
    const qw_dataset *dataset;
    qw_store *store;
    int32_t first_feature; /* in the result */
    int32_t *cell_features;
} side;

typedef struct addition {
    side sides[2];
    qw_params *params;
    qw_schema *schema;
    qw_binning *binning;
    qw_store *store;
    qw_entry *entries; /* max_cells for each thread */
    int64_t max_cells;
} addition;

/* ---- Columns -------------------------------------------------------------------------------- */

/* A name that is taken gets the prefix D2_, or D3_ and so on, as in LightGBM. */
static qw_status add_name(qw_level_set *taken, const char *name, int32_t verbosity, qw_error *err) {
    qw_text text = {0};
    qw_text_add(&text, name);
    for (int32_t k = 2; !text.failed && qw_level_set_find(taken, qw_span_of(text.data)) >= 0; k++) {
        qw_text_free(&text);
        qw_text_format(&text, "D%d_%s", k, name);
    }
    qw_status status = qw_text_check(&text, err);
    if (status == QW_OK && strcmp(text.data, name) != 0)
        qw_log(verbosity, QW_LOG_WARNING,
               "The added feature %s is renamed %s, since its name is taken", name, text.data);
    if (status == QW_OK) status = qw_level_set_add(taken, qw_span_of(text.data), err);
    qw_text_free(&text);
    return status;
}

static qw_status join_names(addition *job, qw_error *err) {
    qw_status status = QW_OK;
    const qw_schema *own = job->sides[0].dataset->schema;
    const qw_schema *added = job->sides[1].dataset->schema;
    const char **names = NULL;
    qw_level_set *taken = NULL;
    QW_TRY(QW_MALLOC(&names, own->n_columns + added->n_columns, err));
    QW_TRY(qw_level_set_create(QW_LEVEL_TEXT, false, &taken, err));
    for (int32_t i = 0; i < own->n_columns; i++) {
        names[i] = own->names[i];
        QW_TRY(qw_level_set_add(taken, qw_span_of(names[i]), err));
    }
    for (int32_t i = 0; i < added->n_columns; i++) {
        QW_TRY(add_name(taken, added->names[i], job->sides[0].dataset->params->verbosity, err));
        names[own->n_columns + i] = taken->values[taken->view.count - 1];
    }
    QW_TRY(qw_schema_create(own->n_columns + added->n_columns, names, &job->schema, err));
done:
    qw_level_set_free(taken);
    qw_free(names);
    return status;
}

static qw_status join_columns(addition *job, qw_error *err) {
    QW_CHECK(join_names(job, err));
    QW_CHECK(qw_binning_create(job->schema->n_columns, &job->binning, err));
    for (int32_t k = 0, first = 0; k < 2; first += job->sides[k++].dataset->schema->n_columns) {
        const qw_dataset *dataset = job->sides[k].dataset;
        for (int32_t i = 0; i < dataset->schema->n_columns; i++) {
            qw_input_bins *input = &job->binning->inputs[first + i];
            QW_CHECK(qw_schema_set_levels(job->schema, first + i,
                                          qw_schema_levels(dataset->schema, i), err));
            const qw_notation notation = qw_schema_notation(dataset->schema, i);
            QW_CHECK(qw_schema_set_notation(job->schema, first + i, &notation, err));
            job->schema->traits[first + i] = dataset->schema->traits[i];
            QW_CHECK(qw_input_copy(input, &dataset->binning->inputs[i], err));
            if (input->storage == QW_STORAGE_BUNDLED) input->bundle += first;
        }
    }
    job->sides[1].first_feature = job->sides[0].dataset->binning->n_features;
    return qw_binning_arrange(job->binning, err);
}

/* A list with a value for each column must go on having one. */
static qw_status join_params(addition *job, qw_error *err) {
    const qw_params *own = job->sides[0].dataset->params;
    if (!own->max_bin_by_feature.count && !job->sides[1].dataset->params->max_bin_by_feature.count)
        return qw_params_copy(own, &job->params, err);
    qw_text text = {0};
    qw_text_add(&text, "max_bin_by_feature");
    for (int32_t k = 0; k < 2; k++) {
        const qw_dataset *dataset = job->sides[k].dataset;
        const qw_param_int_list *list = &dataset->params->max_bin_by_feature;
        for (int32_t i = 0; i < dataset->schema->n_columns; i++)
            qw_text_format(&text, "%c%d", k || i ? ',' : '=',
                           i < list->count ? list->items[i] : dataset->params->max_bin);
    }
    qw_status status = qw_text_check(&text, err);
    if (status == QW_OK) status = qw_params_update(own, text.data, &job->params, err);
    qw_text_free(&text);
    return status;
}

/* ---- Rows ----------------------------------------------------------------------------------- */

static void copy_codes(const addition *job, const side *from, int64_t first, int64_t end) {
    const qw_bins *old = &from->store->bins;
    const qw_bins *new = &job->store->bins;
    for (int32_t i = 0; i < old->n_features; i++) {
        const qw_feature *feature = &old->features[i];
        const int32_t moved = from->first_feature + i;
        /* A bundle's column is copied with its first feature. */
        for (int32_t part = 0; feature->first_code <= 1 && part < qw_feature_n_columns(feature);
             part++)
            for (int64_t row = first; row < end; row++)
                ((uint8_t *)new->codes)[qw_code_offset(new->n_rows, new->n_columns,
                                                       new->features[moved].column + part, row)] =
                    (uint8_t)qw_code(old, feature->column + part, row);
        if (job->store->raw_values)
            memcpy(job->store->raw_values + moved * new->n_rows + first,
                   from->store->raw_values + i * old->n_rows + first,
                   (size_t)(end - first) * sizeof(float));
    }
}

static int64_t cells_before(const side *from, int64_t row) {
    return from->store->bins.sparse_offsets ? from->store->bins.sparse_offsets[row] : 0;
}

static void copy_cells(const addition *job, int64_t row, qw_entry *entries) {
    const qw_bins *new = &job->store->bins;
    int32_t count = 0;
    for (const side *from = job->sides; from < job->sides + 2; from++) {
        const qw_bins *old = &from->store->bins;
        for (int64_t at = cells_before(from, row); at < cells_before(from, row + 1); at++) {
            const int32_t feature = from->cell_features[old->sparse_cells[at]];
            const int32_t bin = old->sparse_cells[at] - old->features[feature].first_cell;
            entries[count++] =
                (qw_entry){new->features[from->first_feature + feature].first_cell + bin, 0, 0};
        }
    }
    qw_entries_sort(entries, count);
    for (int32_t i = 0; i < count; i++)
        ((int32_t *)new->sparse_cells)[new->sparse_offsets[row] + i] = entries[i].column;
}

static qw_status copy_rows(void *context, int64_t task, int32_t thread, qw_error *err) {
    (void)err;
    const addition *job = context;
    const int64_t first = task * TASK_ROWS;
    const int64_t end = QW_MIN(first + TASK_ROWS, job->store->bins.n_rows);
    for (int32_t k = 0; k < 2; k++) copy_codes(job, &job->sides[k], first, end);
    for (int64_t row = first; job->store->n_sparse_cells && row < end; row++)
        copy_cells(job, row, job->entries + thread * job->max_cells);
    return QW_OK;
}

static qw_status join_rows(addition *job, qw_pool *pool, qw_error *err) {
    const int64_t n_rows = job->sides[0].dataset->n_rows;
    for (side *from = job->sides; from < job->sides + 2; from++) {
        QW_CHECK(qw_dataset_host_store(from->dataset, &from->store, err));
        QW_CHECK(qw_binning_cell_features(from->store->binning, &from->cell_features, err));
    }
    QW_CHECK(qw_store_create(job->binning,
                             (qw_store_shape){QW_CPU, 0, n_rows, job->params->linear_tree},
                             &job->store, err));
    qw_store *store = job->store;
    memset((uint8_t *)store->bins.codes, 0, (size_t)(n_rows * store->bins.n_columns));
    QW_CHECK(qw_store_reserve_cells(
        store, job->sides[0].store->n_sparse_cells + job->sides[1].store->n_sparse_cells, err));
    int64_t *offsets = (int64_t *)store->bins.sparse_offsets;
    for (int64_t row = 0; offsets && row <= n_rows; row++) {
        offsets[row] = cells_before(&job->sides[0], row) + cells_before(&job->sides[1], row);
        if (row) job->max_cells = QW_MAX(job->max_cells, offsets[row] - offsets[row - 1]);
    }
    QW_CHECK(QW_MALLOC(&job->entries, job->max_cells * qw_pool_size(pool), err));
    return qw_tasks_run(
        pool, (qw_tasks){qw_divide_up(n_rows, TASK_ROWS), copy_rows, job, "Copying rows"}, err);
}

/* ---- The whole ------------------------------------------------------------------------------ */

/* Whether the rows have the same numbers among all processes' rows. */
static bool have_same_place(const qw_dataset *a, const qw_dataset *b) {
    if (!a->cluster || !b->cluster) return a->cluster == b->cluster;
    return a->n_global_rows == b->n_global_rows && a->n_runs == b->n_runs &&
           (!a->n_runs || memcmp(a->runs, b->runs, (size_t)a->n_runs * sizeof *a->runs) == 0);
}

static qw_status check_fit(const qw_dataset *dataset, const qw_dataset *source, qw_error *err) {
    QW_CHECK(qw_dataset_check_ready(dataset, err));
    QW_CHECK(qw_dataset_check_ready(source, err));
    if (dataset->n_rows != source->n_rows)
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT,
            "Cannot add features from other Dataset with a different number of rows: %" PRId64
            ", not %" PRId64,
            source->n_rows, dataset->n_rows);
    if (dataset->params->linear_tree && !source->params->linear_tree)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Features added to a Dataset with linear_tree must be built with it too");
    if (!have_same_place(dataset, source))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Added features must be divided among the machines as the Dataset is");
    if (source->schema->n_columns > INT32_MAX - dataset->schema->n_columns)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "A Dataset cannot have 2^31 columns");
    return QW_OK;
}

/* Leaves the job with the Dataset's old contents. */
static void swap_contents(addition *job, qw_dataset *dataset) {
    qw_dataset_lock(dataset);
    const addition new = *job;
    job->params = dataset->params;
    job->schema = dataset->schema;
    job->binning = dataset->binning;
    job->store = dataset->stores;
    dataset->params = new.params;
    dataset->schema = new.schema;
    dataset->binning = new.binning;
    dataset->stores = new.store;
    dataset->version++;
    qw_dataset_unlock(dataset);
}

qw_status qw_dataset_add_features(qw_dataset *dataset, const qw_dataset *source, qw_error *err) {
    qw_status status = QW_OK;
    addition job = {.sides = {{.dataset = dataset}, {.dataset = source}}};
    qw_pool *pool = NULL;
    QW_CHECK(check_fit(dataset, source, err));
    QW_TRY(qw_pool_create(dataset->params->num_threads, &pool, err));
    QW_TRY(join_params(&job, err));
    QW_TRY(join_columns(&job, err));
    QW_TRY(join_rows(&job, pool, err));
    swap_contents(&job, dataset);
done:
    for (side *from = job.sides; from < job.sides + 2; from++) {
        qw_store_release(from->store);
        qw_free(from->cell_features);
    }
    qw_stores_release(job.store);
    qw_binning_free(job.binning);
    qw_schema_free(job.schema);
    qw_params_free(job.params);
    qw_free(job.entries);
    qw_pool_free(pool);
    return status;
}
