/* Datasets that are built at once, and their fields and names. */
#include "adapter.h"
#include "base/path.h"

int dataset_wrap(qw_dataset *core, DatasetHandle *out) {
    DatasetHandle dataset;
    if (allocate_bytes((void *)&dataset, 1, sizeof *dataset) != 0) {
        qw_dataset_free(core);
        return -1;
    }
    dataset->n_references = 1;
    dataset->core = core;
    dataset->n_classes = 1;
    dataset->lock = (qw_mutex)QW_MUTEX_INIT;
    *out = dataset;
    return 0;
}

int LGBM_DatasetFree(DatasetHandle h) {
    if (!h || --h->n_references > 0) return 0;
    qw_dataset_free(h->core);
    drop_metadata(h);
    free(h->positions);
    free(h);
    return 0;
}

int default_labels(qw_dataset *core) {
    const int64_t n_rows = qw_dataset_n_rows(core);
    float *zeros;
    if (n_rows == 0 || qw_dataset_field_length(core, QW_FIELD_LABEL) > 0) return 0;
    CHECK(ALLOCATE(&zeros, n_rows));
    const qw_array labels = {.data = zeros, .dtype = QW_FLOAT32, .length = n_rows};
    const int outcome = result(qw_dataset_set_field(core, QW_FIELD_LABEL, &labels, ERR));
    free(zeros);
    return outcome;
}

static int wrap_finished(qw_dataset *core, DatasetHandle *out) {
    if (default_labels(core) == 0) return dataset_wrap(core, out);
    qw_dataset_free(core);
    return -1;
}

int dataset_options(const char *params, DatasetHandle reference, qw_dataset_options *out) {
    char *own_params;
    CHECK(with_verbosity(params, &own_params));
    *out = (qw_dataset_options){.params = own_params,
                                .reference = reference ? reference->core : NULL,
                                .cluster = thread_cluster()};
    return 0;
}

int dataset_from_tables(const qw_table *tables, int64_t n_tables, const char *params,
                        DatasetHandle reference, DatasetHandle *out) {
    qw_dataset_options options;
    qw_dataset *core;
    NEED((void *)out);
    CHECK(dataset_options(params, reference, &options));
    const int outcome = result(qw_dataset_create(tables, n_tables, &options, &core, ERR));
    free((void *)options.params);
    return outcome ? outcome : wrap_finished(core, out);
}

int LGBM_DatasetCreateFromFile(const char *filename, const char *params, DatasetHandle reference,
                               DatasetHandle *out) {
    qw_dataset_options options;
    qw_dataset *core;
    NEED(filename, (void *)out);
    CHECK(dataset_options(params, reference, &options));
    const int outcome = result(qw_dataset_read(filename, &options, &core, ERR));
    free((void *)options.params);
    return outcome ? outcome : wrap_finished(core, out);
}

int LGBM_DatasetCreateFromMat(const void *data, int data_type, int32_t nrow, int32_t ncol,
                              int is_row_major, const char *params, DatasetHandle reference,
                              DatasetHandle *out) {
    return LGBM_DatasetCreateFromMats(1, &data, data_type, &nrow, ncol, &is_row_major, params,
                                      reference, out);
}

int LGBM_DatasetCreateFromMats(int32_t nmat, const void **data, int data_type, int32_t *nrow,
                               int32_t ncol, int *is_row_major, const char *params,
                               DatasetHandle reference, DatasetHandle *out) {
    qw_table *tables;
    int outcome = 0;
    NEED((void *)data, nrow, is_row_major);
    CHECK(ALLOCATE(&tables, nmat));
    for (int32_t i = 0; i < nmat && !outcome; i++) {
        outcome = dense_table(data[i], data_type, nrow[i], ncol, is_row_major[i], &tables[i]);
    }
    if (!outcome) outcome = dataset_from_tables(tables, nmat, params, reference, out);
    free(tables);
    return outcome;
}

int LGBM_DatasetCreateFromCSR(const void *indptr, int indptr_type, const int32_t *indices,
                              const void *data, int data_type, int64_t nindptr, int64_t nelem,
                              int64_t num_col, const char *params, DatasetHandle reference,
                              DatasetHandle *out) {
    const sparse_input input = {indptr,    indptr_type, indices, data,
                                data_type, nindptr,     nelem,   num_col};
    qw_table table;
    CHECK(sparse_table(QW_TABLE_CSR, input, &table));
    return dataset_from_tables(&table, 1, params, reference, out);
}

int LGBM_DatasetCreateFromCSC(const void *col_ptr, int col_ptr_type, const int32_t *indices,
                              const void *data, int data_type, int64_t ncol_ptr, int64_t nelem,
                              int64_t num_row, const char *params, DatasetHandle reference,
                              DatasetHandle *out) {
    const sparse_input input = {col_ptr,   col_ptr_type, indices, data,
                                data_type, ncol_ptr,     nelem,   num_row};
    qw_table table;
    CHECK(sparse_table(QW_TABLE_CSC, input, &table));
    return dataset_from_tables(&table, 1, params, reference, out);
}

static int from_arrow(arrow_input *input, int outcome, const char *params, DatasetHandle reference,
                      DatasetHandle *out) {
    if (!outcome) outcome = arrow_make_tables(input);
    if (!outcome)
        outcome = dataset_from_tables(input->tables, input->n_chunks, params, reference, out);
    arrow_release(input);
    return outcome;
}

int LGBM_DatasetCreateFromArrow(int64_t n_chunks, struct ArrowArray *chunks,
                                struct ArrowSchema *schema, const char *params,
                                DatasetHandle reference, DatasetHandle *out) {
    arrow_input input = {.schema = schema, .chunks = chunks, .n_chunks = n_chunks};
    return from_arrow(&input, 0, params, reference, out);
}

int LGBM_DatasetCreateFromArrowStream(struct ArrowArrayStream *stream, const char *params,
                                      DatasetHandle reference, DatasetHandle *out) {
    arrow_input input;
    return from_arrow(&input, arrow_read_stream(stream, &input), params, reference, out);
}

/* A subset shares its source's bins, so of `params` only the verbosity can matter. */
int LGBM_DatasetGetSubset(DatasetHandle h, const int32_t *used_row_indices,
                          int32_t num_used_row_indices, const char *params, DatasetHandle *out) {
    const qw_array rows = {
        .data = used_row_indices, .dtype = QW_INT32, .length = num_used_row_indices};
    qw_dataset *core;
    NEED(h, (void *)out);
    CHECK(note_verbosity(params));
    CHECK(result(qw_dataset_subset(h->core, &rows, &core, ERR)));
    return dataset_wrap(core, out);
}

int LGBM_DatasetAddFeaturesFrom(DatasetHandle target, DatasetHandle source) {
    NEED(target, source);
    return result(qw_dataset_add_features(target->core, source->core, ERR));
}

int LGBM_DatasetUpdateParamChecking(const char *old_parameters, const char *new_parameters) {
    return result(qw_params_check_change(old_parameters, new_parameters, ERR));
}

int LGBM_DatasetSaveBinary(DatasetHandle h, const char *filename) {
    NEED(h, filename);
    /* LightGBM never replaces a file, so callers may name one that they mean to keep. */
    bool is_free = qw_path_describe(filename).size_bytes == 0;
    if (!is_free) CHECK(result(qw_dataset_is_saved(filename, &is_free, ERR)));
    if (!is_free) return REFUSE("File %s exists, and is not a saved Dataset", filename);
    return result(qw_dataset_save(h->core, filename, ERR));
}

int LGBM_DatasetDumpText(DatasetHandle h, const char *filename) {
    NEED(h, filename);
    return result(qw_dataset_dump(h->core, filename, ERR));
}

/* ---- Shape and names ------------------------------------------------------------------------ */

int LGBM_DatasetGetNumData(DatasetHandle h, int *out) {
    NEED(h, out);
    if (qw_dataset_n_rows(h->core) > INT32_MAX) return REFUSE("The rows are too many for an int");
    *out = (int)qw_dataset_n_rows(h->core);
    return 0;
}

int LGBM_DatasetGetNumFeature(DatasetHandle h, int *out) {
    NEED(h, out);
    *out = qw_dataset_n_features(h->core);
    return 0;
}

int LGBM_DatasetGetFeatureNumBin(DatasetHandle h, int feature, int *out) {
    qw_feature_info info;
    NEED(h, out);
    CHECK(result(qw_dataset_feature(h->core, feature, &info, ERR)));
    *out = info.n_bins;
    return 0;
}

int LGBM_DatasetSetFeatureNames(DatasetHandle h, const char **feature_names,
                                int num_feature_names) {
    NEED(h, (void *)feature_names);
    return result(qw_dataset_set_feature_names(h->core, feature_names, num_feature_names, ERR));
}

int LGBM_DatasetGetFeatureNames(DatasetHandle h, int len, int *num_feature_names, size_t buffer_len,
                                size_t *out_buffer_len, char **feature_names) {
    const name_buffers names = {len, buffer_len, feature_names, num_feature_names, out_buffer_len};
    NEED(h);
    CHECK(start_names(&names, qw_dataset_n_features(h->core)));
    for (int i = 0; i < *num_feature_names; i++) {
        qw_feature_info info;
        CHECK(result(qw_dataset_feature(h->core, i, &info, ERR)));
        give_name(&names, i, info.plain_name);
    }
    return 0;
}

/* ---- Fields --------------------------------------------------------------------------------- */

typedef struct field_kind {
    const char *name;
    qw_field field;
    int type;
} field_kind;

static int find_field(const char *name, field_kind *out) {
    static const field_kind kinds[] = {
        {"label", QW_FIELD_LABEL, C_API_DTYPE_FLOAT32},
        {"target", QW_FIELD_LABEL, C_API_DTYPE_FLOAT32},
        {"weight", QW_FIELD_WEIGHT, C_API_DTYPE_FLOAT32},
        {"weights", QW_FIELD_WEIGHT, C_API_DTYPE_FLOAT32},
        {"init_score", QW_FIELD_INIT_SCORE, C_API_DTYPE_FLOAT64},
        {"group", QW_FIELD_GROUP, C_API_DTYPE_INT32},
        {"query", QW_FIELD_GROUP, C_API_DTYPE_INT32},
        {"position", QW_FIELD_POSITION, C_API_DTYPE_INT32},
    };
    NEED(name);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        *out = kinds[i];
        if (strcmp(name, out->name) == 0) return 0;
    }
    return REFUSE("Field not found: %s", name);
}

static int set_field(DatasetHandle dataset, const char *name, qw_array values) {
    field_kind kind;
    NEED(dataset);
    CHECK(find_field(name, &kind));
    if (kind.field == QW_FIELD_LABEL && values.length == 0) return REFUSE("label cannot be empty");
    return result(qw_dataset_set_field(dataset->core, kind.field, &values, ERR));
}

int LGBM_DatasetSetField(DatasetHandle h, const char *field_name, const void *field_data,
                         int num_element, int type) {
    static const qw_dtype dtypes[] = {QW_FLOAT32, QW_FLOAT64, QW_INT32, QW_INT64};
    if (type < 0 || type > C_API_DTYPE_INT64) return REFUSE("Unknown data type %d", type);
    return set_field(h, field_name,
                     (qw_array){.data = field_data, .dtype = dtypes[type], .length = num_element});
}

static int set_arrow_field(arrow_input *input, int outcome, DatasetHandle dataset,
                           const char *name) {
    double *values = NULL;
    int64_t length;
    if (!outcome) outcome = arrow_values(input, &values, &length);
    if (!outcome) {
        outcome = set_field(dataset, name,
                            (qw_array){.data = values, .dtype = QW_FLOAT64, .length = length});
    }
    free(values);
    arrow_release(input);
    return outcome;
}

int LGBM_DatasetSetFieldFromArrow(DatasetHandle h, const char *field_name, int64_t n_chunks,
                                  struct ArrowArray *chunks, struct ArrowSchema *schema) {
    arrow_input input = {.schema = schema, .chunks = chunks, .n_chunks = n_chunks};
    return set_arrow_field(&input, 0, h, field_name);
}

int LGBM_DatasetSetFieldFromArrowStream(DatasetHandle h, const char *field_name,
                                        struct ArrowArrayStream *stream) {
    arrow_input input;
    return set_arrow_field(&input, arrow_read_stream(stream, &input), h, field_name);
}

/* LightGBM gives positions back numbered in order of first appearance. */
static int renumber_positions(DatasetHandle dataset, const qw_array *field) {
    const int32_t *given = field->data;
    const size_t n_slots = 2 * (size_t)field->length;
    int32_t *first_rows; /* a hash table of the row, from 1, where each value first stands */
    int32_t n_seen = 0;
    if (!dataset->positions) CHECK(ALLOCATE(&dataset->positions, field->length));
    CHECK(ALLOCATE(&first_rows, (int64_t)n_slots));
    for (int32_t row = 0; row < field->length; row++) {
        size_t slot = (size_t)((uint32_t)given[row] * 2654435761U) % n_slots;
        while (first_rows[slot] && given[first_rows[slot] - 1] != given[row])
            slot = (slot + 1) % n_slots;
        dataset->positions[row] =
            first_rows[slot] ? dataset->positions[first_rows[slot] - 1] : n_seen++;
        if (!first_rows[slot]) first_rows[slot] = row + 1;
    }
    free(first_rows);
    return 0;
}

int LGBM_DatasetGetField(DatasetHandle h, const char *field_name, int *out_len,
                         const void **out_ptr, int *out_type) {
    field_kind kind;
    qw_array values;
    NEED(h, out_len, (void *)out_ptr, out_type);
    CHECK(find_field(field_name, &kind));
    CHECK(result(qw_dataset_field(h->core, kind.field, &values, ERR)));
    if (values.length > INT32_MAX) return REFUSE("%s is too long for an int", field_name);
    *out_len = (int)values.length;
    *out_ptr = values.length > 0 ? values.data : NULL;
    *out_type = kind.type;
    if (kind.field != QW_FIELD_POSITION || values.length == 0) return 0;
    qw_mutex_lock(&h->lock);
    const int outcome = renumber_positions(h, &values);
    *out_ptr = h->positions;
    qw_mutex_unlock(&h->lock);
    return outcome;
}
