#include "data/fields.h"

#include <inttypes.h>

#include "backend/steps.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "data/sort.h"
#include "data/table.h"
#include "math/bounds.h"
#include "math/steps_input.h"

/* Labels are said to lose precision if rounding moves one by this share of their whole range. */
#define NOTABLE_ROUNDING 1e-3

qw_dtype qw_field_dtype(qw_field field) {
    if (field == QW_FIELD_LABEL || field == QW_FIELD_WEIGHT) return QW_FLOAT32;
    return field == QW_FIELD_INIT_SCORE ? QW_FLOAT64 : QW_INT32;
}

const char *qw_field_name(qw_field field) {
    static const char *const names[QW_N_FIELDS] = {"labels", "weights", "initial scores",
                                                   "query sizes", "positions"};
    return names[field];
}

static size_t bytes_of(const qw_values *values) {
    return (size_t)values->length * (size_t)qw_type_size((int32_t)values->dtype);
}

void qw_values_free(qw_values *values) {
    if (!values || --values->n_references > 0) return;
    if (values->backend) QW_DEVICE_FREE(values->backend, values->device);
    qw_backend_free(values->backend);
    qw_free(values->host);
    qw_free(values->renumbered);
    qw_free(values);
}

static qw_status new_values(qw_field field, int64_t length, qw_values **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->n_references = 1;
    (*out)->length = length;
    (*out)->dtype = qw_field_dtype(field);
    return QW_OK;
}

qw_status qw_values_create(qw_field field, int64_t length, qw_values **out, qw_error *err) {
    QW_CHECK(new_values(field, length, out, err));
    const size_t size = (size_t)qw_type_size((int32_t)(*out)->dtype);
    const qw_status status = qw_alloc_aligned(&(*out)->host, (size_t)length, size, err);
    if (status != QW_OK) {
        qw_values_free(*out);
        *out = NULL;
    }
    return status;
}

qw_values *qw_dataset_values(const qw_dataset *dataset, qw_field field) {
    qw_dataset *locked = qw_dataset_lock(dataset);
    qw_values *values = locked->fields[field];
    if (values) values->n_references++;
    qw_dataset_unlock(locked);
    return values;
}

int64_t qw_dataset_field_length(const qw_dataset *dataset, qw_field field) {
    qw_values *values = qw_dataset_values(dataset, field);
    const int64_t length = values ? values->length : 0;
    qw_values_free(values);
    return length;
}

qw_status qw_values_to_host(const qw_dataset *dataset, qw_values *values, qw_error *err) {
    qw_status status = QW_OK;
    uint8_t *host = NULL;
    qw_dataset *locked = qw_dataset_lock(dataset);
    if (!values->host) {
        QW_TRY(QW_MALLOC_ALIGNED(&host, bytes_of(values), err));
        QW_TRY(QW_DOWNLOAD(values->backend, host, values->device, bytes_of(values), err));
        values->host = host;
        host = NULL;
    }
done:
    qw_dataset_unlock(locked);
    qw_free(host);
    return status;
}

qw_status qw_dataset_host_values(const qw_dataset *dataset, qw_field field, qw_values **out,
                                 qw_error *err) {
    *out = qw_dataset_values(dataset, field);
    return *out ? qw_values_to_host(dataset, *out, err) : QW_OK;
}

/* ---- Real numbers --------------------------------------------------------------------------- */

static double number_of(uint64_t sort_key) {
    return qw_bits_double(sort_key >> 63 ? sort_key & ~QW_KEY_ORIGIN : ~sort_key);
}

static void warn(const qw_dataset *dataset, qw_field field, const uint64_t *terms) {
    const int32_t verbosity = dataset->params->verbosity;
    const double range = number_of(terms[0]) + number_of(terms[1]);
    const double rounding = number_of(terms[2]);
    if (terms[3])
        qw_log(verbosity, QW_LOG_WARNING, "Some %s are NaN, and are taken as 0",
               qw_field_name(field));
    if (field == QW_FIELD_LABEL && range > 0 && rounding > NOTABLE_ROUNDING * range)
        qw_log(verbosity, QW_LOG_WARNING,
               "Label precision was lost: labels are kept as float32, which moves them by up to "
               "%s, and "
               "they span only %s. Subtract a constant from them first",
               qw_spell(rounding).text, qw_spell(range).text);
}

static qw_status convert(const qw_dataset *dataset, qw_field field, const qw_array *array,
                         qw_backend *backend, void *to, qw_error *err) {
    const qw_convert_args args = {array->data, to, (int32_t)array->dtype};
    if (field == QW_FIELD_INIT_SCORE) {
        QW_CHECK(qw_steps_run(backend, QW_STEP(qw_clean_double, &args, array->length), err));
        return backend->memory->wait(backend, err);
    }
    uint64_t terms[4];
    QW_CHECK(
        qw_steps_max(backend, NULL, QW_STEP(qw_clean_float, &args, array->length), terms, err));
    warn(dataset, field, terms);
    return QW_OK;
}

static qw_status read_reals(const qw_dataset *dataset, qw_field field, const qw_array *array,
                            qw_values **out, qw_error *err) {
    const qw_params *params = dataset->params;
    if (array->place.on_gpu) {
        QW_CHECK(new_values(field, array->length, out, err));
        qw_values *values = *out;
        QW_CHECK(qw_backend_create(array->place.gpu, 1, params->verbosity, &values->backend, err));
        QW_CHECK(values->backend->memory->follow(values->backend, array->place.stream, err));
        QW_CHECK(qw_backend_alloc(values->backend, &values->device, bytes_of(values), 1, err));
        return convert(dataset, field, array, values->backend, values->device, err);
    }
    qw_backend *cpu = NULL;
    QW_CHECK(qw_values_create(field, array->length, out, err));
    QW_CHECK(qw_backend_create(QW_CPU, params->num_threads, params->verbosity, &cpu, err));
    const qw_status status = convert(dataset, field, array, cpu, (*out)->host, err);
    qw_backend_free(cpu);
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
            QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "The %s must be whole numbers from %" PRId64 " to %" PRId64
                           ", but item %" PRId64 " is %s",
                           what, least, most, i, qw_spell(value).text));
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

static qw_status read_queries(const qw_dataset *dataset, const qw_array *array, qw_values **out,
                              qw_error *err) {
    qw_status status = QW_OK;
    int64_t *sizes = NULL;
    if (dataset->n_rows > INT32_MAX || array->length >= INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "With queries, a process can hold at most 2^31 - 1 rows");
    QW_CHECK(qw_array_integers(array, qw_field_name(QW_FIELD_GROUP), 0, INT32_MAX, &sizes, err));
    QW_TRY(qw_values_create(QW_FIELD_GROUP, array->length + 1, out, err));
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

static qw_status read_positions(const qw_array *array, qw_values **out, qw_error *err) {
    int64_t *given = NULL;
    QW_CHECK(qw_array_integers(array, qw_field_name(QW_FIELD_POSITION), INT32_MIN, INT32_MAX,
                               &given, err));
    const qw_status status = qw_values_create(QW_FIELD_POSITION, array->length, out, err);
    for (int64_t i = 0; status == QW_OK && i < array->length; i++)
        ((int32_t *)(*out)->host)[i] = (int32_t)given[i];
    qw_free(given);
    return status;
}

qw_status qw_distinct_positions(const int32_t *positions, int64_t *count, int32_t **out,
                                qw_error *err) {
    qw_status status = QW_OK;
    const int64_t length = *count;
    uint64_t *keys = NULL;
    *out = NULL;
    QW_CHECK(QW_MALLOC(&keys, 2 * length, err));
    for (int64_t i = 0; i < length; i++) keys[i] = (uint64_t)((int64_t)positions[i] - INT32_MIN);
    uint64_t *sorted = qw_sort_keys(keys, keys + length, (size_t)length);
    *count = 0;
    for (int64_t i = 0; i < length; i++)
        if (*count == 0 || sorted[*count - 1] != sorted[i]) sorted[(*count)++] = sorted[i];
    QW_TRY(QW_MALLOC(out, *count, err));
    for (int64_t i = 0; i < *count; i++) (*out)[i] = (int32_t)((int64_t)sorted[i] + INT32_MIN);
done:
    qw_free(keys);
    return status;
}

/* ---- The public calls ----------------------------------------------------------------------- */

static qw_status check_field(qw_field field, qw_error *err) {
    if ((unsigned)field < QW_N_FIELDS) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "Unknown field %d", (int)field);
}

static qw_status read_field(const qw_dataset *dataset, qw_field field, const qw_array *array,
                            qw_values **out, qw_error *err) {
    const int64_t n_rows = dataset->n_rows;
    if (field == QW_FIELD_GROUP) return read_queries(dataset, array, out, err);
    const bool is_per_class = field == QW_FIELD_INIT_SCORE;
    if (is_per_class ? n_rows == 0 || array->length % n_rows : array->length != n_rows)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Length of %s differs from %sthe length of #data: %" PRId64
                       " values for %" PRId64 " rows",
                       qw_field_name(field), is_per_class ? "every multiple of " : "",
                       array->length, n_rows);
    if (field != QW_FIELD_POSITION) return read_reals(dataset, field, array, out, err);
    if (n_rows > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "With positions, a process can hold at most 2^31 - 1 rows");
    return read_positions(array, out, err);
}

qw_status qw_dataset_set_field(qw_dataset *dataset, qw_field field, const qw_array *values,
                               qw_error *err) {
    qw_status status = QW_OK;
    qw_values *read = NULL;
    QW_CHECK(check_field(field, err));
    QW_CHECK(qw_array_check(values, qw_field_name(field), err));
    if (values->length) QW_TRY(read_field(dataset, field, values, &read, err));
    qw_dataset_lock(dataset);
    qw_values *old = dataset->fields[field];
    dataset->fields[field] = read;
    dataset->version++;
    qw_dataset_unlock(dataset);
    read = old;
done:
    qw_values_free(read);
    return status;
}

static qw_status renumber(qw_values *positions, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t *given = positions->host;
    int32_t *distinct = NULL;
    int32_t *numbers = NULL; /* of the distinct values, from 1 */
    int64_t count = positions->length;
    if (positions->renumbered) return QW_OK;
    QW_TRY(qw_distinct_positions(given, &count, &distinct, err));
    QW_TRY(QW_CALLOC(&numbers, count, err));
    QW_TRY(QW_MALLOC(&positions->renumbered, positions->length, err));
    for (int32_t i = 0, n_seen = 0; i < positions->length; i++) {
        int32_t *number = &numbers[qw_first_at_least(distinct, count, given[i])];
        if (!*number) *number = ++n_seen;
        positions->renumbered[i] = *number - 1;
    }
done:
    qw_free(numbers);
    qw_free(distinct);
    return status;
}

qw_status qw_dataset_field(const qw_dataset *dataset, qw_field field, qw_array *out,
                           qw_error *err) {
    qw_status status = QW_OK;
    qw_values *values = NULL;
    QW_CHECK(check_field(field, err));
    *out = (qw_array){.dtype = qw_field_dtype(field)};
    QW_TRY(qw_dataset_host_values(dataset, field, &values, err));
    if (values && field == QW_FIELD_POSITION) {
        qw_dataset *locked = qw_dataset_lock(dataset);
        status = renumber(values, err);
        qw_dataset_unlock(locked);
    }
    if (values && status == QW_OK) {
        out->data = field == QW_FIELD_POSITION ? values->renumbered : values->host;
        out->length = values->length;
    }
done:
    qw_values_free(values);
    return status;
}
