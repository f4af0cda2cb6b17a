/* Reading a saved Dataset. No count is believed beyond the bytes that are left. */
#include <inttypes.h>

#include "base/memory.h"
#include "dataset/build/builder.h"
#include "dataset/fields.h"
#include "dataset/file/format.h"
#include "dataset/runs.h"

#define LIGHTGBM_MAGIC "______LightGBM_Binary_File_Token______"

enum { INT_BYTES = 8, LIGHTGBM_MAGIC_BYTES = sizeof LIGHTGBM_MAGIC - 1 };

/* What the checks of ordinary input refuse is, in a file, damage. */
static qw_status as_damage(qw_status status, qw_error *err) {
    if (status != QW_ERROR_ARGUMENT) return status;
    qw_error_prefix(err, "The data is damaged");
    return QW_ERROR_FORMAT;
}

/* ---- Columns -------------------------------------------------------------------------------- */

static void free_strings(char **strings, int64_t count) {
    for (int64_t i = 0; strings && i < count; i++) qw_free(strings[i]);
    qw_free(strings);
}

static char **read_strings(qw_cursor *cursor, int64_t count, const char *what) {
    char **strings = NULL;
    if (qw_read_has(cursor, count, INT_BYTES, what))
        cursor->status = QW_CALLOC(&strings, count, cursor->err);
    for (int64_t i = 0; strings && i < count; i++) strings[i] = qw_read_string(cursor, what);
    return strings;
}

static qw_status read_levels(qw_cursor *cursor, qw_schema *schema, int32_t column) {
    qw_levels levels = {.count = (int32_t)qw_read_int(cursor, -1, INT32_MAX, "levels")};
    if (levels.count < 0) return cursor->status;
    levels.type = (qw_level_type)qw_read_int(cursor, 0, QW_LEVEL_BOOLEAN, "levels");
    levels.ordered = qw_read_int(cursor, 0, 1, "levels");
    char **values = read_strings(cursor, levels.count, "levels");
    levels.values = (const char *const *)values;
    qw_status status = cursor->status;
    if (status == QW_OK) status = qw_schema_set_levels(schema, column, &levels, cursor->err);
    free_strings(values, levels.count);
    return status;
}

static qw_status read_bins(qw_cursor *cursor, qw_binning *binning, int32_t column,
                           int32_t *bundle_bins) {
    qw_input_bins *input = &binning->inputs[column];
    input->is_categorical = qw_read_int(cursor, 0, 1, "bins");
    input->n_bins = (int32_t)qw_read_int(cursor, 0, INT32_MAX, "bins");
    if (input->n_bins == 0) return cursor->status;
    input->missing = (uint8_t)qw_read_int(cursor, 0, QW_MISSING_NAN, "bins");
    input->frequent_bin = (int32_t)qw_read_int(cursor, 0, input->n_bins - 1, "bins");
    input->storage = (uint8_t)qw_read_int(cursor, 0, QW_STORAGE_SPARSE, "bins");
    input->absent_bin = (int32_t)qw_read_int(cursor, -1, input->n_bins - 1, "bins");
    input->bundle = (int32_t)qw_read_int(cursor, 0, column, "bins");
    qw_read_bytes(cursor, &input->least, sizeof input->least);
    qw_read_bytes(cursor, &input->greatest, sizeof input->greatest);
    if (!qw_read_has(cursor, input->n_bins, sizeof(double), "bins")) return cursor->status;
    QW_CHECK(QW_MALLOC(&input->bounds, input->n_bins, cursor->err));
    qw_read_bytes(cursor, input->bounds, (size_t)input->n_bins * sizeof(double));
    if (cursor->status == QW_OK &&
        qw_read_expect(cursor, qw_input_is_sound(binning, column, bundle_bins), "bins"))
        input->zero_bin = qw_input_bin(input, 0);
    return cursor->status;
}

static qw_status read_columns(qw_cursor *cursor, qw_dataset *dataset) {
    qw_status status = QW_OK;
    qw_error *err = cursor->err;
    const int32_t count = (int32_t)qw_read_int(cursor, 1, INT32_MAX, "number of columns");
    char **names = read_strings(cursor, count, "names");
    int32_t *bundle_bins = NULL;
    QW_TRY(cursor->status);
    QW_TRY(qw_schema_create(count, (const char *const *)names, &dataset->schema, err));
    QW_TRY(qw_binning_create(count, &dataset->binning, err));
    QW_TRY(QW_CALLOC(&bundle_bins, count, err));
    for (int32_t i = 0; i < count; i++) {
        QW_TRY(read_levels(cursor, dataset->schema, i));
        QW_TRY(read_bins(cursor, dataset->binning, i, bundle_bins));
    }
    QW_TRY(qw_binning_arrange(dataset->binning, err));
done:
    qw_free(bundle_bins);
    free_strings(names, count);
    return status;
}

static qw_status read_origin(qw_cursor *cursor, qw_schema *schema) {
    qw_json *object = NULL;
    char *text = qw_read_string(cursor, "origin");
    qw_status status = cursor->status;
    if (status == QW_OK) status = qw_json_parse(text, strlen(text), &object, cursor->err);
    if (status == QW_OK) status = qw_schema_read_origin(schema, object, cursor->err);
    qw_json_free(object);
    qw_free(text);
    return status;
}

/* Format 1 does not say why a column has no bins, so any lower leaf size might find it. */
static void read_leaf_limits(qw_cursor *cursor, int64_t version, qw_dataset *dataset) {
    for (int32_t i = 0; i < dataset->binning->n_inputs; i++) {
        qw_input_bins *input = &dataset->binning->inputs[i];
        if (version >= 2)
            input->too_large_leaf = qw_read_int(cursor, 0, INT64_MAX, "leaf sizes");
        else if (input->n_bins == 0 && dataset->params->feature_pre_filter)
            input->too_large_leaf = dataset->params->min_data_in_leaf;
    }
}

/* ---- Rows ----------------------------------------------------------------------------------- */

static qw_status read_store(qw_cursor *cursor, qw_dataset *dataset) {
    const qw_store_shape shape = {QW_CPU, 0, dataset->n_rows, dataset->params->linear_tree};
    const size_t n_rows = (size_t)dataset->n_rows;
    const int64_t code_bytes = dataset->binning->n_columns;
    const int64_t raw_bytes = shape.has_raw_values ? 4 * (int64_t)dataset->binning->n_features : 0;
    if (!qw_read_has(cursor, dataset->n_rows, code_bytes + raw_bytes, "rows"))
        return cursor->status;
    QW_CHECK(qw_store_create(dataset->binning, shape, &dataset->stores, cursor->err));
    qw_store *store = dataset->stores;
    qw_read_bytes(cursor, (uint8_t *)store->bins.codes, n_rows * (size_t)code_bytes);
    qw_read_bytes(cursor, store->raw_values, n_rows * (size_t)raw_bytes);
    const int64_t n_cells = qw_read_int(cursor, 0, INT64_MAX, "sparse cells");
    if (n_cells == 0 || !qw_read_has(cursor, n_cells, sizeof(int32_t), "sparse cells") ||
        !qw_read_has(cursor, dataset->n_rows + 1, INT_BYTES, "sparse cells"))
        return cursor->status;
    QW_CHECK(qw_store_reserve_cells(store, n_cells, cursor->err));
    qw_read_bytes(cursor, (int64_t *)store->bins.sparse_offsets, (n_rows + 1) * INT_BYTES);
    qw_read_bytes(cursor, (int32_t *)store->bins.sparse_cells, (size_t)n_cells * sizeof(int32_t));
    return cursor->status;
}

static bool is_sound_field(qw_field field, const qw_field_values *values, int64_t n_rows) {
    const int64_t length = values->length;
    if (field == QW_FIELD_GROUP) {
        const int32_t *starts = values->host;
        for (int64_t i = 1; i < length; i++)
            if (starts[i] < starts[i - 1]) return false;
        return length > 1 && length <= INT32_MAX && starts[0] == 0 && starts[length - 1] == n_rows;
    }
    if (field == QW_FIELD_POSITION) return length == n_rows && length <= INT32_MAX;
    for (int64_t i = 0; field != QW_FIELD_LABEL && i < length; i++)
        if (!isfinite(qw_load_item(values->host, (int32_t)values->dtype, i))) return false;
    if (field == QW_FIELD_WEIGHT) return length == n_rows;
    return n_rows > 0 && length % n_rows == 0 &&
           (field != QW_FIELD_LABEL || length / n_rows <= QW_MAX_LABEL_COLUMNS);
}

static qw_status read_field(qw_cursor *cursor, qw_dataset *dataset, qw_field field) {
    const char *what = qw_field_name(field);
    const bool is_label = field == QW_FIELD_LABEL;
    const int64_t written = qw_read_int(cursor, is_label ? -INT64_MAX : 0, INT64_MAX, what);
    const int64_t length = written < 0 ? -written : written;
    const qw_dtype dtype = written < 0 ? QW_FLOAT64 : qw_field_dtype(field);
    const int64_t size = qw_type_size((int32_t)dtype);
    if (length == 0 || !qw_read_has(cursor, length, size, what)) return cursor->status;
    QW_CHECK(qw_field_values_create(dtype, length, QW_CPU, &dataset->fields[field], cursor->err));
    qw_read_bytes(cursor, dataset->fields[field]->host, (size_t)(length * size));
    QW_CHECK(cursor->status);
    qw_read_expect(cursor, is_sound_field(field, dataset->fields[field], dataset->n_rows), what);
    QW_CHECK(cursor->status);
    return is_label ? qw_dataset_round_labels(dataset, cursor->err) : QW_OK;
}

/* ---- The whole ------------------------------------------------------------------------------ */

static qw_status read_start(qw_cursor *cursor, qw_dataset *dataset, int64_t *out_version) {
    char magic[QW_MAGIC_BYTES];
    qw_read_bytes(cursor, magic, sizeof magic);
    const int64_t version = qw_read_int(cursor, 1, INT64_MAX, "version");
    QW_CHECK(cursor->status);
    if (version > QW_DATASET_VERSION)
        return QW_FAIL(cursor->err, QW_ERROR_FORMAT,
                       "The Dataset was saved in format %" PRId64
                       ", but this Quickwood reads only up to format "
                       "%d; upgrade it, or build the Dataset again",
                       version, QW_DATASET_VERSION);
    *out_version = version;
    char *text = qw_read_string(cursor, "parameters");
    qw_params *given = NULL;
    qw_status status = cursor->status;
    if (status == QW_OK) status = qw_params_parse_quietly(text, &given, cursor->err);
    if (status == QW_OK) status = qw_params_of_bins(given, &dataset->params, cursor->err);
    qw_params_free(given);
    qw_free(text);
    return status;
}

static qw_status read_dataset(qw_cursor *cursor, qw_dataset *dataset) {
    int64_t version = 0;
    QW_CHECK(read_start(cursor, dataset, &version));
    dataset->label_index = (int32_t)qw_read_int(cursor, 0, INT32_MAX, "label column");
    QW_CHECK(read_columns(cursor, dataset));
    if (version >= 2) QW_CHECK(read_origin(cursor, dataset->schema));
    read_leaf_limits(cursor, version, dataset);
    const int64_t n_rows = qw_read_int(cursor, -1, QW_MAX_ROWS, "number of rows");
    dataset->has_rows = n_rows >= 0;
    dataset->n_rows = QW_MAX(n_rows, 0);
    if (dataset->has_rows) QW_CHECK(read_store(cursor, dataset));
    for (qw_field field = 0; dataset->has_rows && field <= QW_FIELD_POSITION; field++)
        QW_CHECK(read_field(cursor, dataset, field));
    const int64_t crc = cursor->crc;
    qw_read_int(cursor, crc, crc, "checksum");
    qw_read_expect(cursor, cursor->left_bytes == 0, "length");
    return cursor->status;
}

static qw_status take_params(qw_dataset *dataset, const char *text, qw_error *err) {
    qw_status status = QW_OK;
    qw_params *given = NULL;
    qw_params *params = NULL;
    QW_TRY(qw_params_parse_quietly(text, &given, err));
    QW_TRY(qw_params_check_dataset(dataset->params, given, err));
    QW_TRY(qw_params_inherit(dataset->params, text, &params, err));
    qw_params_free(dataset->params);
    dataset->params = params;
done:
    qw_params_free(given);
    return status;
}

static qw_status apply_options(qw_dataset *dataset, const qw_dataset_options *options,
                               qw_error *err) {
    const qw_dataset *reference = options->reference;
    QW_CHECK(take_params(dataset, options->params, err));
    if (options->feature_names)
        QW_CHECK(qw_schema_set_names(dataset->schema, options->feature_names, err));
    if (reference &&
        (!reference->binning || !qw_binning_equal(reference->binning, dataset->binning)))
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT,
            "The saved Dataset has other bins than its reference; build it with that reference "
            "before saving it");
    if (!dataset->has_rows) return QW_OK;
    QW_CHECK(qw_dataset_place_rows(dataset, options, err));
    return qw_dataset_agree_on_bins(dataset, err);
}

static qw_status load(qw_cursor *cursor, const qw_dataset_options *options, qw_dataset **out) {
    qw_error *err = cursor->err;
    qw_pool *pool = NULL;
    QW_CHECK(cursor->status);
    QW_CHECK(qw_dataset_new(out, err));
    QW_CHECK(as_damage(read_dataset(cursor, *out), err));
    QW_CHECK(apply_options(*out, options, err));
    if (!(*out)->has_rows) return QW_OK;
    QW_CHECK(qw_pool_create((*out)->params->num_threads, &pool, err));
    const qw_status status = qw_store_verify((*out)->stores, pool, err);
    qw_pool_free(pool);
    return status;
}

/* `*is_ours` is false for anything but a saved Dataset. */
static qw_status recognise(const void *start, size_t size_bytes, bool *is_ours, qw_error *err) {
    *is_ours = size_bytes >= QW_MAGIC_BYTES && memcmp(start, QW_DATASET_MAGIC, QW_MAGIC_BYTES) == 0;
    if (size_bytes < LIGHTGBM_MAGIC_BYTES ||
        memcmp(start, LIGHTGBM_MAGIC, LIGHTGBM_MAGIC_BYTES) != 0)
        return QW_OK;
    return QW_FAIL(
        err, QW_ERROR_FORMAT,
        "This is a binary Dataset of LightGBM's, which Quickwood cannot read. Build the Dataset "
        "from the original data, and save it again with Quickwood");
}

qw_status qw_dataset_from_bytes(const void *bytes, size_t size_bytes, qw_dataset **out,
                                qw_error *err) {
    bool is_ours = false;
    *out = NULL;
    if (bytes) QW_CHECK(recognise(bytes, size_bytes, &is_ours, err));
    if (!is_ours) return QW_FAIL(err, QW_ERROR_FORMAT, "The bytes are not a saved Dataset");
    qw_cursor cursor = qw_cursor_of_memory(bytes, size_bytes, err);
    return qw_dataset_settle(NULL, load(&cursor, &(qw_dataset_options){0}, out), out, err);
}

/* Reads nothing from a pipe, which is left for the text reader. */
static qw_status recognise_file(qw_input *file, bool *is_ours, qw_error *err) {
    char start[LIGHTGBM_MAGIC_BYTES];
    size_t n_read = 0;
    if (qw_input_size(file) >= 0) QW_CHECK(qw_input_read(file, start, sizeof start, &n_read, err));
    return recognise(start, n_read, is_ours, err);
}

qw_status qw_file_is_dataset(const char *path, bool *out, qw_error *err) {
    qw_input *file = NULL;
    QW_CHECK(qw_input_open(path, &file, err));
    const qw_status status = recognise_file(file, out, err);
    qw_input_close(file);
    return status;
}

static qw_status load_file(qw_input *file, const qw_dataset_options *options, qw_dataset **out,
                           qw_error *err) {
    bool is_ours = false;
    QW_CHECK(recognise_file(file, &is_ours, err));
    if (!is_ours) return QW_OK;
    QW_CHECK(qw_input_seek(file, 0, err));
    qw_cursor cursor = qw_cursor_of_file(file, err);
    const qw_status status = load(&cursor, options, out);
    qw_free(cursor.buffer);
    return status;
}

qw_status qw_dataset_load(const char *path, const qw_dataset_options *options, qw_dataset **out,
                          qw_error *err) {
    const qw_dataset_options given = options ? *options : (qw_dataset_options){0};
    qw_input *file = NULL;
    *out = NULL;
    qw_status status = qw_input_open(path, &file, err);
    if (status == QW_OK) status = load_file(file, &given, out, err);
    if (status == QW_ERROR_FORMAT) qw_error_prefix(err, "%s", path);
    qw_input_close(file);
    return qw_dataset_settle(given.cluster, status, out, err);
}
