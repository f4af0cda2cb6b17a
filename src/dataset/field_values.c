#include "dataset/field_values.h"

#include "base/memory.h"
#include "math/values.h"

static size_t bytes_of(const qw_field_values *values, int64_t count) {
    return (size_t)count * (size_t)qw_type_size((int32_t)values->dtype);
}

qw_field_values *qw_field_values_retain(qw_field_values *values) {
    if (values) values->n_references++;
    return values;
}

void qw_field_values_free(qw_field_values *values) {
    while (values && --values->n_references == 0) {
        qw_field_values *precise = values->precise;
        if (values->backend) QW_DEVICE_FREE(values->backend, values->device);
        qw_backend_free(values->backend);
        qw_free(values->host);
        qw_free(values->renumbered);
        qw_free(values->roundings);
        qw_free(values);
        values = precise;
    }
}

static qw_status allocate(qw_field_values *values, int32_t gpu, qw_error *err) {
    const size_t length = (size_t)values->length;
    if (gpu == QW_CPU)
        return qw_alloc_aligned((void *)&values->host, length, bytes_of(values, 1), err);
    QW_CHECK(qw_backend_create(gpu, 1, 0, &values->backend, err));
    qw_backend *backend = values->backend;
    QW_CHECK(qw_backend_alloc(backend, (void *)&values->device, length, bytes_of(values, 1), err));
    return backend->memory->wait(backend, err); /* so that another back end may write it */
}

qw_status qw_field_values_create(qw_dtype dtype, int64_t length, int32_t gpu, qw_field_values **out,
                                 qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->n_references = 1;
    (*out)->length = length;
    (*out)->dtype = dtype;
    const qw_status status = allocate(*out, gpu, err);
    if (status != QW_OK) {
        qw_field_values_free(*out);
        *out = NULL;
    }
    return status;
}

qw_status qw_field_values_to_host(const qw_dataset *dataset, qw_field_values *values,
                                  qw_error *err) {
    qw_status status = QW_OK;
    const size_t size_bytes = bytes_of(values, values->length);
    uint8_t *host = NULL;
    qw_dataset *locked = qw_dataset_lock(dataset);
    if (!values->host) {
        QW_TRY(QW_MALLOC_ALIGNED(&host, size_bytes, err));
        QW_TRY(QW_DOWNLOAD(values->backend, host, values->device, size_bytes, err));
        values->host = host;
        host = NULL;
    }
done:
    qw_dataset_unlock(locked);
    qw_free(host);
    return status;
}

qw_status qw_field_values_copy(const qw_dataset *dataset, qw_field_values *values, qw_row_run items,
                               qw_backend *backend, void *to, qw_error *err) {
    if (items.n_rows == 0) return QW_OK;
    const size_t offset = bytes_of(values, items.first_row);
    const size_t size_bytes = bytes_of(values, items.n_rows);
    if (values->device && backend->gpu != QW_CPU && !qw_backend_is_lost(values->backend))
        return backend->memory->copy(backend, to, (const uint8_t *)values->device + offset,
                                     size_bytes, err);
    QW_CHECK(qw_field_values_to_host(dataset, values, err));
    return backend->memory->upload(backend, to, (const uint8_t *)values->host + offset, size_bytes,
                                   err);
}
