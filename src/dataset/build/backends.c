#include "dataset/build/backends.h"

qw_status qw_backends_start(qw_backends *backends, const qw_params *params, qw_error *err) {
    qw_backend *cpu = NULL;
    *backends = (qw_backends){.params = params};
    return qw_backends_get(backends, QW_CPU, &cpu, err);
}

void qw_backends_end(qw_backends *backends) {
    while (backends->count > 0) qw_backend_free(backends->items[--backends->count]);
}

qw_status qw_backends_get(qw_backends *backends, int32_t gpu, qw_backend **out, qw_error *err) {
    for (int32_t i = 0; i < backends->count; i++) {
        *out = backends->items[i];
        if ((*out)->gpu == gpu) return QW_OK;
    }
    if (backends->count == QW_MAX_BACKENDS)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The batches lie on too many GPUs");
    QW_CHECK(qw_backend_create(gpu, backends->params->num_threads, backends->params->verbosity, out,
                               err));
    backends->items[backends->count++] = *out;
    return QW_OK;
}

qw_status qw_backends_wait(qw_backends *backends, qw_error *err) {
    qw_status status = QW_OK;
    for (int32_t i = 0; i < backends->count; i++) {
        qw_backend *backend = backends->items[i];
        const qw_status waited = backend->memory->wait(backend, status == QW_OK ? err : NULL);
        if (status == QW_OK) status = waited;
    }
    return status;
}

qw_status qw_backends_prepare(qw_backends *backends, qw_source *source, const qw_table *table,
                              qw_error *err) {
    if (!table->place.on_gpu) return QW_OK;
    qw_backend *backend = NULL;
    QW_CHECK(qw_backends_get(backends, table->place.gpu, &backend, err));
    QW_CHECK(qw_source_check_on_gpu(source, table, backend, err));
    return source->is_by_column ? qw_window_open_all(source, backend, err) : QW_OK;
}
