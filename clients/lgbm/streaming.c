/* Datasets that take their bins from a sample or a reference, and then have rows pushed in. */
#include "adapter.h"

struct lgbm_bytes {
    uint8_t *bytes;
    size_t size_bytes;
};

int LGBM_GetSampleCount(int32_t num_total_row, const char *params, int *out) {
    NEED(out);
    CHECK(integer_parameter(params, "bin_construct_sample_cnt", true, out));
    if (num_total_row < *out) *out = num_total_row;
    return 0;
}

int LGBM_SampleIndices(int32_t num_total_row, const char *params, void *out, int32_t *out_len) {
    int64_t *rows;
    int64_t count;
    NEED(out, out_len);
    CHECK(result(qw_dataset_sample_rows(num_total_row, params, &rows, &count, ERR)));
    for (int64_t i = 0; i < count; i++) ((int32_t *)out)[i] = (int32_t)rows[i];
    *out_len = (int32_t)count;
    qw_free(rows);
    return 0;
}

/* ---- Beginning ------------------------------------------------------------------------------ */

/* Takes its bins from `sample` or from `reference`. */
static int begin(int64_t n_rows, const qw_table *sample, const qw_dataset *reference,
                 const char *params, DatasetHandle *out) {
    qw_dataset_options options;
    qw_dataset *core = NULL;
    NEED((void *)out);
    CHECK(dataset_options(params, NULL, &options));
    options.reference = reference;
    const int32_t n_columns = sample ? sample->n_columns : qw_dataset_n_features(reference);
    int outcome = result(qw_dataset_begin(n_rows, n_columns, &options, &core, ERR));
    if (!outcome && sample) outcome = result(qw_dataset_set_sample(core, sample, ERR));
    free((void *)options.params);
    if (outcome) {
        qw_dataset_free(core);
        return outcome;
    }
    CHECK(dataset_wrap(core, out));
    (*out)->is_open = true;
    return 0;
}

/* The ranks tell each other their rows, so `num_dist_row` adds nothing. */
int LGBM_DatasetCreateFromSampledColumn(double **sample_data, int **sample_indices, int32_t ncol,
                                        const int *num_per_col, int32_t num_sample_row,
                                        int32_t num_local_row, int64_t num_dist_row,
                                        const char *params, DatasetHandle *out) {
    int64_t *offsets;
    int32_t *indices = NULL;
    double *values = NULL;
    (void)num_dist_row;
    NEED((void *)sample_data, (void *)sample_indices, num_per_col);
    if (ncol < 0) return REFUSE("A Dataset cannot have %d columns", ncol);
    for (int32_t i = 0; i < ncol; i++) {
        if (num_per_col[i] < 0) return REFUSE("Column %d has %d sampled values", i, num_per_col[i]);
        if (num_per_col[i] > 0) NEED(sample_data[i], sample_indices[i]);
    }
    CHECK(ALLOCATE(&offsets, (int64_t)ncol + 1));
    for (int32_t i = 0; i < ncol; i++) offsets[i + 1] = offsets[i] + num_per_col[i];
    int outcome = ALLOCATE(&indices, offsets[ncol]) || ALLOCATE(&values, offsets[ncol]) ? -1 : 0;
    for (int32_t i = 0; i < ncol && !outcome; i++) {
        if (num_per_col[i] == 0) continue;
        memcpy(indices + offsets[i], sample_indices[i], (size_t)num_per_col[i] * sizeof *indices);
        memcpy(values + offsets[i], sample_data[i], (size_t)num_per_col[i] * sizeof *values);
    }
    const sparse_input input = {offsets,       C_API_DTYPE_INT64,   indices,
                                values,        C_API_DTYPE_FLOAT64, (int64_t)ncol + 1,
                                offsets[ncol], num_sample_row};
    qw_table sample;
    if (!outcome) outcome = sparse_table(QW_TABLE_CSC, input, &sample);
    if (!outcome) outcome = begin(num_local_row, &sample, NULL, params, out);
    free(offsets);
    free(indices);
    free(values);
    return outcome;
}

int LGBM_DatasetCreateByReference(DatasetHandle reference, int64_t num_total_row,
                                  DatasetHandle *out) {
    NEED(reference);
    return begin(num_total_row, NULL, reference->core, NULL, out);
}

int LGBM_DatasetSerializeReferenceToBinary(DatasetHandle h, ByteBufferHandle *out,
                                           int32_t *out_len) {
    void *bytes;
    size_t size_bytes;
    NEED(h, (void *)out, out_len);
    CHECK(result(qw_dataset_to_bytes(h->core, false, &bytes, &size_bytes, ERR)));
    const int outcome = size_bytes > INT32_MAX ? REFUSE("The bins take more than 2 GiB")
                                               : allocate_bytes((void *)out, 1, sizeof **out);
    if (outcome) {
        qw_free(bytes);
        return outcome;
    }
    **out = (struct lgbm_bytes){bytes, size_bytes};
    *out_len = (int32_t)size_bytes;
    return 0;
}

int LGBM_ByteBufferGetAt(ByteBufferHandle h, int32_t index, uint8_t *out_val) {
    NEED(h, out_val);
    if (index < 0 || (size_t)index >= h->size_bytes) {
        return REFUSE("There is no byte %d in a buffer of %zu", index, h->size_bytes);
    }
    *out_val = h->bytes[index];
    return 0;
}

int LGBM_ByteBufferFree(ByteBufferHandle h) {
    if (h) qw_free(h->bytes);
    free(h);
    return 0;
}

int LGBM_DatasetCreateFromSerializedReference(const void *ref_buffer, int32_t ref_buffer_size,
                                              int64_t num_row, int32_t num_classes,
                                              const char *params, DatasetHandle *out) {
    qw_dataset *reference;
    NEED(ref_buffer);
    if (ref_buffer_size < 0) return REFUSE("A buffer cannot have %d bytes", ref_buffer_size);
    CHECK(result(qw_dataset_from_bytes(ref_buffer, (size_t)ref_buffer_size, &reference, ERR)));
    const int outcome = begin(num_row, NULL, reference, params, out);
    if (!outcome && num_classes > 0) (*out)->n_classes = num_classes;
    qw_dataset_free(reference);
    return outcome;
}

/* Any thread may push, and metadata gets room when it first arrives, so only the classes matter. */
int LGBM_DatasetInitStreaming(DatasetHandle dataset, int32_t has_weights, int32_t has_init_scores,
                              int32_t has_queries, int32_t nclasses, int32_t nthreads,
                              int32_t omp_max_threads) {
    (void)has_weights;
    (void)has_queries;
    (void)nthreads;
    (void)omp_max_threads;
    NEED(dataset);
    if (dataset->n_pushed > 0) return REFUSE("Streaming must be set up before rows are pushed");
    if (has_init_scores && nclasses < 1) return REFUSE("Initial scores need at least one class");
    if (has_init_scores) dataset->n_classes = nclasses;
    dataset->waits = true;
    return 0;
}

int LGBM_DatasetSetWaitForManualFinish(DatasetHandle dataset, int wait) {
    NEED(dataset);
    dataset->waits = wait != 0;
    return 0;
}

/* ---- Finishing ------------------------------------------------------------------------------ */

void drop_metadata(DatasetHandle dataset) {
    free(dataset->labels);
    free(dataset->weights);
    free(dataset->init_scores);
    free(dataset->query_ids);
    dataset->labels = dataset->weights = NULL;
    dataset->init_scores = NULL;
    dataset->query_ids = NULL;
}

static int set_if_pushed(DatasetHandle dataset, qw_field field, const void *data, qw_dtype dtype,
                         int64_t length) {
    const qw_array values = {.data = data, .dtype = dtype, .length = length};
    return data ? result(qw_dataset_set_field(dataset->core, field, &values, ERR)) : 0;
}

static int set_pushed_queries(DatasetHandle dataset, int64_t n_rows) {
    double *sizes;
    int64_t count;
    if (!dataset->query_ids) return 0;
    const qw_array ids = {.data = dataset->query_ids, .dtype = QW_INT32, .length = n_rows};
    CHECK(result(qw_query_sizes(&ids, &sizes, &count, ERR)));
    const int outcome = set_if_pushed(dataset, QW_FIELD_GROUP, sizes, QW_FLOAT64, count);
    qw_free(sizes);
    return outcome;
}

static int finish(DatasetHandle dataset) {
    const int64_t n_rows = qw_dataset_n_rows(dataset->core);
    if (!dataset->is_open) return 0;
    CHECK(result(qw_dataset_finish(dataset->core, ERR)));
    dataset->is_open = false;
    CHECK(default_labels(dataset->core));
    CHECK(set_if_pushed(dataset, QW_FIELD_LABEL, dataset->labels, QW_FLOAT32, n_rows));
    CHECK(set_if_pushed(dataset, QW_FIELD_WEIGHT, dataset->weights, QW_FLOAT32, n_rows));
    CHECK(set_if_pushed(dataset, QW_FIELD_INIT_SCORE, dataset->init_scores, QW_FLOAT64,
                        n_rows * dataset->n_classes));
    CHECK(set_pushed_queries(dataset, n_rows));
    drop_metadata(dataset);
    return 0;
}

int LGBM_DatasetMarkFinished(DatasetHandle dataset) {
    NEED(dataset);
    qw_mutex_lock(&dataset->lock);
    const int outcome = finish(dataset);
    qw_mutex_unlock(&dataset->lock);
    return outcome;
}

/* ---- Pushing -------------------------------------------------------------------------------- */

typedef struct metadata {
    const float *labels;
    const float *weights;
    const double *init_scores; /* class after class */
    const int32_t *query_ids;
} metadata;

/* Expects the rows to be in range, as the library has found them. */
static int keep_metadata(DatasetHandle to, metadata given, int64_t first, int64_t count) {
    const int64_t n_rows = qw_dataset_n_rows(to->core);
    if (given.labels && !to->labels) CHECK(ALLOCATE(&to->labels, n_rows));
    if (given.weights && !to->weights) CHECK(ALLOCATE(&to->weights, n_rows));
    if (given.query_ids && !to->query_ids) CHECK(ALLOCATE(&to->query_ids, n_rows));
    if (given.init_scores && !to->init_scores)
        CHECK(ALLOCATE(&to->init_scores, n_rows * to->n_classes));
    for (int64_t i = 0; i < count; i++) {
        if (given.labels) to->labels[first + i] = given.labels[i];
        if (given.weights) to->weights[first + i] = given.weights[i];
        if (given.query_ids) to->query_ids[first + i] = given.query_ids[i];
        for (int32_t k = 0; given.init_scores && k < to->n_classes; k++) {
            to->init_scores[k * n_rows + first + i] = given.init_scores[k * count + i];
        }
    }
    return 0;
}

static int push(DatasetHandle dataset, const qw_table *rows, int64_t first, metadata given) {
    NEED(dataset);
    CHECK(result(qw_dataset_push(dataset->core, rows, first, ERR)));
    qw_mutex_lock(&dataset->lock);
    int outcome = keep_metadata(dataset, given, first, rows->n_rows);
    dataset->n_pushed += rows->n_rows;
    if (!outcome && !dataset->waits && dataset->n_pushed == qw_dataset_n_rows(dataset->core)) {
        outcome = finish(dataset);
    }
    qw_mutex_unlock(&dataset->lock);
    return outcome;
}

int LGBM_DatasetPushRowsWithMetadata(DatasetHandle dataset, const void *data, int data_type,
                                     int32_t nrow, int32_t ncol, int32_t start_row,
                                     const float *label, const float *weight,
                                     const double *init_score, const int32_t *query, int32_t tid) {
    qw_table rows;
    (void)tid;
    CHECK(dense_table(data, data_type, nrow, ncol, true, &rows));
    return push(dataset, &rows, start_row, (metadata){label, weight, init_score, query});
}

int LGBM_DatasetPushRows(DatasetHandle dataset, const void *data, int data_type, int32_t nrow,
                         int32_t ncol, int32_t start_row) {
    return LGBM_DatasetPushRowsWithMetadata(dataset, data, data_type, nrow, ncol, start_row, NULL,
                                            NULL, NULL, NULL, 0);
}

int LGBM_DatasetPushRowsByCSRWithMetadata(DatasetHandle dataset, const void *indptr,
                                          int indptr_type, const int32_t *indices, const void *data,
                                          int data_type, int64_t nindptr, int64_t nelem,
                                          int64_t start_row, const float *label,
                                          const float *weight, const double *init_score,
                                          const int32_t *query, int32_t tid) {
    (void)tid;
    NEED(dataset);
    const sparse_input input = {
        indptr,    indptr_type, indices, data,
        data_type, nindptr,     nelem,   qw_dataset_n_features(dataset->core)};
    qw_table rows;
    CHECK(sparse_table(QW_TABLE_CSR, input, &rows));
    return push(dataset, &rows, start_row, (metadata){label, weight, init_score, query});
}

/* Some callers pass 0 for the columns, which LightGBM does not look at. */
int LGBM_DatasetPushRowsByCSR(DatasetHandle dataset, const void *indptr, int indptr_type,
                              const int32_t *indices, const void *data, int data_type,
                              int64_t nindptr, int64_t nelem, int64_t num_col, int64_t start_row) {
    (void)num_col;
    return LGBM_DatasetPushRowsByCSRWithMetadata(dataset, indptr, indptr_type, indices, data,
                                                 data_type, nindptr, nelem, start_row, NULL, NULL,
                                                 NULL, NULL, 0);
}
