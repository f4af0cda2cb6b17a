#include "backend/array_ops.h"

#include <inttypes.h>

#include "base/memory.h"
#include "input/table.h"
#include "steps/array.h"

qw_status qw_place_visit(qw_place place, int32_t num_threads, int32_t verbosity, qw_backend **out,
                         qw_error *err) {
    if (!place.on_gpu) return qw_backend_create(QW_CPU, num_threads, verbosity, out, err);
    if (place.gpu < 0) return QW_FAIL(err, QW_ERROR_ARGUMENT, "There is no GPU %d", place.gpu);
    QW_CHECK(qw_backend_create(place.gpu, 1, verbosity, out, err));
    return (*out)->memory->follow(*out, place.stream, err);
}

qw_status qw_array_value(const qw_array *array, int64_t index, double *out, qw_error *err) {
    const int32_t size = qw_type_size((int32_t)array->dtype);
    const uint8_t *at = (const uint8_t *)array->data + index * size;
    uint64_t bytes = 0;
    QW_CHECK(qw_gpu_copy(&bytes, NULL, at, &array->place, (size_t)size, err));
    *out = qw_load(&bytes, (int32_t)array->dtype);
    return QW_OK;
}

static qw_status check_result(const qw_array *result, qw_error *err) {
    QW_CHECK(qw_array_check(result, "The result", err));
    if (result->dtype != QW_FLOAT32 && result->dtype != QW_FLOAT64 && result->dtype != QW_INT32)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The result must be float32, float64 or int32");
    if ((intptr_t)result->data % qw_type_size((int32_t)result->dtype) == 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "The result's elements must be aligned");
}

/* ---- Packing -------------------------------------------------------------------------------- */

qw_status qw_table_pack(const qw_table *table, bool by_column, qw_dtype dtype, void *out,
                        qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = NULL;
    int64_t length = 0;
    QW_CHECK(qw_table_check(table, err));
    if (table->kind != QW_TABLE_DENSE)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Only a dense table can be packed");
    if (__builtin_mul_overflow(table->n_rows, table->n_columns, &length)) length = INT64_MAX;
    QW_CHECK(check_result(&(qw_array){out, dtype, length, table->place}, err));
    const int64_t strides[2] = {table->row_stride_bytes, table->column_stride_bytes};
    const qw_pack_args args = {
        {table->values, strides[by_column], strides[!by_column], (int32_t)table->dtype},
        by_column ? table->n_rows : table->n_columns,
        out,
        (int32_t)dtype};
    QW_TRY(qw_place_visit(table->place, 1, 0, &backend, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_pack_value, &args, length), err));
    QW_TRY(backend->memory->wait(backend, err));
done:
    qw_backend_free(backend);
    return status;
}

/* ---- Distinct values ------------------------------------------------------------------------ */

static qw_status sort_into_runs(qw_backend *backend, qw_array_key_args args, int64_t length,
                                int64_t most, qw_key_runs *out, qw_error *err) {
    qw_status status = QW_OK;
    if (length > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Distinct values can be found among 2^31 - 1 at most, not %" PRId64, length);
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.keys, length, err));
    const qw_sort sort = {.keys = args.keys, .n_items = length};
    QW_TRY(qw_keys_make_and_sort(backend, QW_STEP(qw_write_key, &args, length), sort, err));
    QW_TRY(qw_key_runs_find(backend, args.keys, length, most, out, err));
done:
    QW_DEVICE_FREE(backend, args.keys);
    return status;
}

/* Whether all the values are equal is known without sorting them. */
qw_status qw_array_runs(qw_backend *backend, const qw_array *array, int64_t most, qw_key_runs *out,
                        qw_error *err) {
    const qw_array_key_args args = {array->data, (int32_t)array->dtype, NULL};
    uint64_t range[2];
    *out = (qw_key_runs){0};
    if (array->length == 0) return QW_OK;
    QW_CHECK(qw_steps_max(backend, QW_STEP(qw_key_range, &args, array->length), range, err));
    out->count = range[0] == ~range[1] ? 1 : 2;
    if (out->count > most) return QW_OK;
    if (out->count > 1) return sort_into_runs(backend, args, array->length, most, out, err);
    QW_CHECK(QW_DUPLICATE(&out->keys, range, 1, err));
    return QW_DUPLICATE(&out->ends, &array->length, 1, err);
}

qw_status qw_array_distinct(const qw_array *array, int64_t most, qw_distinct *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = NULL;
    qw_key_runs runs = {0};
    *out = (qw_distinct){0};
    QW_CHECK(qw_array_check(array, "The array", err));
    if (most < 0) return QW_FAIL(err, QW_ERROR_ARGUMENT, "`most` cannot be %" PRId64, most);
    QW_TRY(qw_place_visit(array->place, 1, 0, &backend, err));
    QW_TRY(qw_array_runs(backend, array, most, &runs, err));
    if (runs.keys) {
        QW_TRY(QW_MALLOC(&out->values, runs.count, err));
        for (int64_t i = 0; i < runs.count; i++) out->values[i] = qw_key_number(runs.keys[i]);
        for (int64_t i = runs.count - 1; i > 0; i--) runs.ends[i] -= runs.ends[i - 1];
        out->counts = runs.ends;
        runs.ends = NULL;
    }
    out->count = runs.count > most ? most + 1 : runs.count;
done:
    qw_key_runs_free(&runs);
    qw_backend_free(backend);
    return status;
}

/* ---- Recoding ------------------------------------------------------------------------------- */

static qw_status check_recoding(const qw_array *array, const qw_recoding *recoding, qw_error *err) {
    if (!recoding || recoding->count < 0 ||
        (recoding->count && (!recoding->values || !recoding->replacements)))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The recoding lacks its values or replacements");
    for (int32_t i = 0; i < recoding->count; i++)
        if (!(recoding->values[i] >= -QW_INFINITY) ||
            (i > 0 && recoding->values[i] <= recoding->values[i - 1]))
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "The values of a recoding must ascend, but number %d does not", i);
    const qw_array *factors = recoding->factors;
    if (!factors) return QW_OK;
    QW_CHECK(qw_array_check(factors, "The factors", err));
    if (factors->length != array->length)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "There are %" PRId64 " factors for %" PRId64 " values", factors->length,
                       array->length);
    if (factors->place.on_gpu == array->place.on_gpu &&
        (!array->place.on_gpu || factors->place.gpu == array->place.gpu))
        return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "The factors must lie on the device of the values");
}

static qw_status recode(qw_backend *backend, qw_recode_args args, const qw_recoding *recoding,
                        int64_t length, qw_error *err) {
    qw_status status = QW_OK;
    const qw_array *factors = recoding->factors;
    uint64_t *keys = NULL;
    QW_CHECK(QW_MALLOC(&keys, recoding->count, err));
    for (int32_t i = 0; i < recoding->count; i++) keys[i] = qw_number_key(recoding->values[i]);
    args.n_keys = recoding->count;
    QW_TRY(QW_DEVICE_DUPLICATE(backend, &args.from.keys, keys, args.n_keys, err));
    QW_TRY(
        QW_DEVICE_DUPLICATE(backend, &args.replacements, recoding->replacements, args.n_keys, err));
    if (factors) {
        args.factors = factors->data;
        args.factors_dtype = (int32_t)factors->dtype;
        if (factors->place.on_gpu)
            QW_TRY(backend->memory->follow(backend, factors->place.stream, err));
    }
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_recode_value, &args, length), err));
    QW_TRY(backend->memory->wait(backend, err));
done:
    QW_DEVICE_FREE(backend, args.from.keys);
    QW_DEVICE_FREE(backend, args.replacements);
    qw_free(keys);
    return status;
}

qw_status qw_array_recode(const qw_array *array, const qw_recoding *recoding, qw_dtype dtype,
                          void *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = NULL;
    QW_CHECK(qw_array_check(array, "The array", err));
    QW_CHECK(check_recoding(array, recoding, err));
    QW_CHECK(check_result(&(qw_array){out, dtype, array->length, array->place}, err));
    const qw_recode_args args = {
        .from = {array->data, (int32_t)array->dtype, NULL}, .to = out, .dtype = (int32_t)dtype};
    QW_TRY(qw_place_visit(array->place, 1, 0, &backend, err));
    QW_TRY(recode(backend, args, recoding, array->length, err));
done:
    qw_backend_free(backend);
    return status;
}
