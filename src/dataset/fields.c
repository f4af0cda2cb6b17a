#include "dataset/fields.h"

#include <inttypes.h>

#include "backend/array_ops.h"
#include "backend/steps.h"
#include "base/memory.h"
#include "base/number.h"
#include "dataset/classes.h"
#include "dataset/positions.h"
#include "dataset/rounding.h"
#include "input/table.h"
#include "steps/input.h"

qw_dtype qw_field_dtype(qw_field field) {
    if (field == QW_FIELD_LABEL || field == QW_FIELD_WEIGHT) return QW_FLOAT32;
    return field == QW_FIELD_INIT_SCORE || field == QW_FIELD_PRECISE_LABEL ? QW_FLOAT64 : QW_INT32;
}

const char *qw_field_name(qw_field field) {
    static const char *const names[] = {"labels",      "weights",   "initial scores",
                                        "query sizes", "positions", "precise labels"};
    return names[field];
}

qw_field_values *qw_dataset_values(const qw_dataset *dataset, qw_field field) {
    qw_dataset *locked = qw_dataset_lock(dataset);
    const bool is_precise = field == QW_FIELD_PRECISE_LABEL;
    qw_field_values *values = locked->fields[is_precise ? QW_FIELD_LABEL : field];
    if (values && is_precise) values = qw_labels_are_blurred(values) ? values->precise : NULL;
    qw_field_values_retain(values);
    qw_dataset_unlock(locked);
    return values;
}

int64_t qw_dataset_field_length(const qw_dataset *dataset, qw_field field) {
    qw_field_values *values =
        (unsigned)field <= QW_FIELD_PRECISE_LABEL ? qw_dataset_values(dataset, field) : NULL;
    const int64_t length = values ? values->length : 0;
    qw_field_values_free(values);
    return length;
}

int32_t qw_dataset_n_label_columns(const qw_dataset *dataset) {
    qw_field_values *labels = qw_dataset_values(dataset, QW_FIELD_LABEL);
    const int32_t n_columns = labels ? labels->n_columns : 0;
    qw_field_values_free(labels);
    return n_columns;
}

qw_status qw_dataset_host_values(const qw_dataset *dataset, qw_field field, qw_field_values **out,
                                 qw_error *err) {
    *out = qw_dataset_values(dataset, field);
    return *out ? qw_field_values_to_host(dataset, *out, err) : QW_OK;
}

/* ---- A value for each row ---------------------------------------------------------------------
 */

static qw_status refuse_item(const char *what, int64_t least, int64_t most, int64_t item,
                             double value, qw_error *err) {
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The %s must be whole numbers from %" PRId64 " to %" PRId64 ", but item %" PRId64
                   " is %s",
                   what, least, most, item, qw_spell(value).text);
}

static qw_status convert(const qw_dataset *dataset, qw_field field, const qw_array *array,
                         qw_backend *backend, qw_field_values **out, qw_error *err) {
    QW_CHECK(qw_field_values_create(qw_field_dtype(field), array->length, backend->gpu, out, err));
    const qw_convert_args args = {array->data, qw_field_values_data(*out), (int32_t)array->dtype};
    qw_step_call call = QW_STEP(qw_clean_float, &args, array->length);
    if (field == QW_FIELD_INIT_SCORE) call.step = &qw_clean_double_step;
    if (field == QW_FIELD_POSITION) call.step = &qw_clean_int_step;
    uint64_t found = 0;
    QW_CHECK(qw_steps_max(backend, call, &found, err));
    if (!found) return QW_OK;

    const int64_t item = (int64_t)~found;
    double value = 0;
    QW_CHECK(qw_array_value(array, item, &value, err));
    if (field == QW_FIELD_POSITION)
        return refuse_item(qw_field_name(field), INT32_MIN, INT32_MAX, item, value, err);
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "%s must be " QW_FINITE_TEXT ", but row %" PRId64 " has %s",
                   field == QW_FIELD_WEIGHT ? "Weight" : "The initial score (init_score)",
                   item % dataset->n_rows, qw_spell_field(value).text);
}

qw_spelling qw_spell_field(double value) {
    if (isnan(value)) return (qw_spelling){"NaN or a missing value"};
    if ((float)value != value) return qw_spell(value);
    qw_spelling spelling;
    for (int32_t n_digits = 6; n_digits <= 9; n_digits++) {
        const size_t size_bytes = qw_format_double(spelling.text, value, n_digits);
        double read = 0;
        qw_scan_double(spelling.text, spelling.text + size_bytes, &read);
        if ((float)read == value) break;
    }
    return spelling;
}

static qw_status read_rows(const qw_dataset *dataset, qw_field field, const qw_array *array,
                           qw_field_values **out, qw_error *err) {
    const qw_params *params = dataset->params;
    qw_backend *backend = NULL;
    QW_CHECK(qw_place_visit(array->place, params->num_threads, params->verbosity, &backend, err));
    const qw_status status = field == QW_FIELD_LABEL
                                 ? qw_labels_round(array, dataset->n_rows, backend, out, err)
                                 : convert(dataset, field, array, backend, out, err);
    qw_backend_free(backend);
    return status;
}

qw_status qw_dataset_round_labels(qw_dataset *dataset, qw_error *err) {
    qw_field_values *given = dataset->fields[QW_FIELD_LABEL];
    if (!given) return QW_OK;
    const int32_t gpu = qw_field_values_gpu(given);
    const qw_array array = {qw_field_values_data(given),
                            given->dtype,
                            given->length,
                            {gpu != QW_CPU, gpu != QW_CPU ? gpu : 0, NULL}};
    dataset->fields[QW_FIELD_LABEL] = NULL;
    const qw_status status =
        read_rows(dataset, QW_FIELD_LABEL, &array, &dataset->fields[QW_FIELD_LABEL], err);
    qw_field_values_free(given);
    return status;
}

/* ---- Whole numbers -------------------------------------------------------------------------- */

qw_status qw_array_integers(const qw_array *array, const char *what, int64_t least, int64_t most,
                            int64_t **out, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t dtype = (int32_t)array->dtype;
    const size_t size_bytes = (size_t)array->length * (size_t)qw_type_size(dtype);
    uint8_t *copy = NULL;
    QW_CHECK(QW_MALLOC(out, array->length, err));
    if (array->place.on_gpu) {
        QW_TRY(QW_MALLOC(&copy, size_bytes, err));
        QW_TRY(qw_gpu_copy(copy, NULL, array->data, &array->place, size_bytes, err));
    }
    for (int64_t i = 0; i < array->length; i++) {
        const double value = qw_load_item(copy ? copy : array->data, dtype, i);
        if (!(value >= (double)least && value <= (double)most) || (double)(int64_t)value != value)
            QW_TRY(refuse_item(what, least, most, i, value, err));
        (*out)[i] = (int64_t)value;
    }
done:
    qw_free(copy);
    if (status != QW_OK) {
        qw_free(*out);
        *out = NULL;
    }
    return status;
}

static qw_status read_queries(const qw_dataset *dataset, const qw_array *array,
                              qw_field_values **out, qw_error *err) {
    qw_status status = QW_OK;
    int64_t *sizes = NULL;
    if (dataset->n_rows > INT32_MAX || array->length >= INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "With queries, a process can hold at most 2^31 - 1 rows");
    QW_CHECK(qw_array_integers(array, qw_field_name(QW_FIELD_GROUP), 0, INT32_MAX, &sizes, err));
    QW_TRY(qw_field_values_create(QW_INT32, array->length + 1, QW_CPU, out, err));
    int32_t *starts = (*out)->host;
    int64_t total = 0;
    for (int64_t i = 0; i < array->length; total += sizes[i++]) starts[i] = (int32_t)total;
    starts[array->length] = (int32_t)total;
    if (total != dataset->n_rows)
        status = QW_FAIL(err, QW_ERROR_ARGUMENT,
                         "Sum of query counts (%" PRId64
                         ") differs from the length of #data (%" PRId64 ")",
                         total, dataset->n_rows);
done:
    qw_free(sizes);
    return status;
}

/* ---- The public calls ----------------------------------------------------------------------- */

static qw_status check_field(qw_field field, qw_error *err) {
    if ((unsigned)field <= QW_FIELD_PRECISE_LABEL) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "Unknown field %d", (int)field);
}

static qw_status read_field(const qw_dataset *dataset, qw_field field, const qw_array *array,
                            qw_field_values **out, qw_error *err) {
    const int64_t n_rows = dataset->n_rows;
    if (field == QW_FIELD_GROUP) return read_queries(dataset, array, out, err);
    const bool is_per_class = field == QW_FIELD_INIT_SCORE;
    if (is_per_class ? n_rows == 0 || array->length % n_rows : array->length != n_rows)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Length of %s differs from %sthe length of #data: %" PRId64
                       " values for %" PRId64 " rows",
                       qw_field_name(field), is_per_class ? "every multiple of " : "",
                       array->length, n_rows);
    if (field == QW_FIELD_POSITION && n_rows > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "With positions, a process can hold at most 2^31 - 1 rows");
    return read_rows(dataset, field, array, out, err);
}

/* Takes over `read`, which is put in place if `status` is good. */
static qw_status replace_field(qw_dataset *dataset, qw_field field, qw_field_values *read,
                               qw_status status) {
    qw_field_values *spare = read;
    if (status == QW_OK) {
        qw_dataset_lock(dataset);
        if (field == QW_FIELD_LABEL) qw_dataset_drop_classes(dataset, read);
        spare = dataset->fields[field];
        dataset->fields[field] = read;
        dataset->version++;
        qw_dataset_unlock(dataset);
    }
    qw_field_values_free(spare);
    return status;
}

qw_status qw_dataset_set_field(qw_dataset *dataset, qw_field field, const qw_array *values,
                               qw_error *err) {
    qw_field_values *read = NULL;
    QW_CHECK(check_field(field, err));
    if (field == QW_FIELD_PRECISE_LABEL)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Precise labels are set as QW_FIELD_LABEL");
    QW_CHECK(qw_array_check(values, qw_field_name(field), err));
    const qw_status status =
        values->length ? read_field(dataset, field, values, &read, err) : QW_OK;
    return replace_field(dataset, field, read, status);
}

qw_status qw_dataset_set_labels(qw_dataset *dataset, const qw_array *labels, int32_t n_columns,
                                qw_error *err) {
    qw_field_values *read = NULL;
    if (!dataset) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The Dataset is NULL");
    QW_CHECK(qw_array_check(labels, qw_field_name(QW_FIELD_LABEL), err));
    if (n_columns < 1 || n_columns > QW_MAX_LABEL_COLUMNS)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Labels must have from 1 to %d columns, not %d",
                       QW_MAX_LABEL_COLUMNS, n_columns);
    if (labels->length / n_columns != dataset->n_rows || labels->length % n_columns)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Length of labels differs from the length of #data: %" PRId64
                       " values in %d columns for %" PRId64 " rows",
                       labels->length, n_columns, dataset->n_rows);
    const qw_status status =
        labels->length ? read_rows(dataset, QW_FIELD_LABEL, labels, &read, err) : QW_OK;
    return replace_field(dataset, QW_FIELD_LABEL, read, status);
}

qw_status qw_dataset_field(const qw_dataset *dataset, qw_field field, qw_array *out,
                           qw_error *err) {
    qw_status status = QW_OK;
    qw_field_values *values = NULL;
    QW_CHECK(check_field(field, err));
    *out = (qw_array){.dtype = qw_field_dtype(field)};
    QW_TRY(qw_dataset_host_values(dataset, field, &values, err));
    if (values && field == QW_FIELD_POSITION) {
        qw_dataset *locked = qw_dataset_lock(dataset);
        status = qw_positions_renumber(values, err);
        qw_dataset_unlock(locked);
    }
    if (values && status == QW_OK) {
        out->data = field == QW_FIELD_POSITION ? values->renumbered : values->host;
        out->length = values->length;
    }
done:
    qw_field_values_free(values);
    return status;
}

qw_status qw_dataset_copy_field(const qw_dataset *dataset, qw_field field, void *out,
                                int64_t length, const qw_place *place, qw_error *err) {
    qw_status status = QW_OK;
    QW_CHECK(check_field(field, err));
    if (qw_field_dtype(field) == QW_INT32)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The %s can only be lent", qw_field_name(field));
    const qw_array to = {out, qw_field_dtype(field), length, place ? *place : (qw_place){0}};
    QW_CHECK(qw_array_check(&to, "The copy", err));
    qw_backend *backend = NULL;
    qw_field_values *values = qw_dataset_values(dataset, field);
    const int64_t n_values = values ? values->length : 0;
    if (length != n_values)
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The copy has room for %" PRId64 " %s, but there are %" PRId64, length,
                       qw_field_name(field), n_values));
    QW_TRY(qw_place_visit(to.place, 1, dataset->params->verbosity, &backend, err));
    QW_TRY(qw_field_values_copy(dataset, values, (qw_row_run){0, length}, backend, out, err));
    QW_TRY(backend->memory->wait(backend, err));
done:
    qw_backend_free(backend);
    qw_field_values_free(values);
    return status;
}
