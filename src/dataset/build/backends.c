#include "dataset/build/backends.h"

#include "backend/gpu_input.h"

qw_status qw_crew_start(qw_crew *crew, const qw_params *params, qw_error *err) {
    qw_backend *cpu = NULL;
    *crew = (qw_crew){.params = params};
    return qw_crew_worker(crew, QW_CPU, &cpu, err);
}

void qw_crew_end(qw_crew *crew) {
    while (crew->count > 0) qw_backend_free(crew->workers[--crew->count]);
}

qw_status qw_crew_worker(qw_crew *crew, int32_t gpu, qw_backend **out, qw_error *err) {
    for (int32_t i = 0; i < crew->count; i++) {
        *out = crew->workers[i];
        if ((*out)->gpu == gpu) return QW_OK;
    }
    if (crew->count == QW_MAX_WORKERS)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The batches lie on too many GPUs");
    QW_CHECK(qw_backend_create(gpu, crew->params->num_threads, crew->params->verbosity, out, err));
    crew->workers[crew->count++] = *out;
    return QW_OK;
}

qw_status qw_crew_wait(qw_crew *crew, qw_error *err) {
    qw_status status = QW_OK;
    for (int32_t i = 0; i < crew->count; i++) {
        qw_backend *worker = crew->workers[i];
        const qw_status waited = worker->memory->wait(worker, status == QW_OK ? err : NULL);
        if (status == QW_OK) status = waited;
    }
    return status;
}

qw_status qw_crew_open(qw_crew *crew, qw_source *source, const qw_table *table,
                       const qw_schema *schema, qw_error *err) {
    QW_CHECK(qw_source_open(source, table, schema, qw_crew_pool(crew), err));
    if (!table->place.on_gpu) return QW_OK;
    qw_backend *worker = NULL;
    QW_CHECK(qw_crew_worker(crew, table->place.gpu, &worker, err));
    QW_CHECK(qw_source_check_on_gpu(source, table, worker, err));
    return source->is_by_column ? qw_window_open_all(source, worker, err) : QW_OK;
}
