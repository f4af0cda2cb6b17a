#include "backend/steps.h"

#include "base/memory.h"

qw_status qw_steps_add(qw_backend *backend, qw_step_call call, int64_t *counters,
                       int64_t n_counters, qw_error *err) {
    if (call.n_items <= 0) return QW_OK;
    return backend->steps->run(backend, call, counters, n_counters, err);
}

qw_status qw_steps_run(qw_backend *backend, qw_step_call call, qw_error *err) {
    return qw_steps_add(backend, call, NULL, 0, err);
}

qw_status qw_steps_total(qw_backend *backend, qw_step_call call, int64_t *out, int64_t n_counters,
                         qw_error *err) {
    qw_status status = QW_OK;
    int64_t *counters = NULL;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &counters, n_counters, err));
    QW_TRY(QW_DEVICE_ZERO(backend, counters, n_counters, err));
    QW_TRY(qw_steps_add(backend, call, counters, n_counters, err));
    QW_TRY(QW_DOWNLOAD(backend, out, counters, n_counters, err));
done:
    QW_DEVICE_FREE(backend, counters);
    return status;
}

qw_status qw_steps_max(qw_backend *backend, qw_step_call call, uint64_t *out, qw_error *err) {
    return qw_steps_total(backend, call, (int64_t *)out, call.step->n_terms, err);
}

qw_status qw_steps_sort(qw_backend *backend, const qw_sort *sort, qw_error *err) {
    if (sort->n_items < 2 || sort->first_bit >= sort->end_bit) return QW_OK;
    qw_status status = QW_OK;
    qw_sort whole = *sort;
    whole.n_segments = QW_MAX(sort->n_segments, 1);
    const int64_t count = whole.n_items * whole.n_segments;
    qw_sort spare = whole;
    spare.keys = NULL;
    spare.values = NULL;
    QW_TRY(QW_DEVICE_ALLOC(backend, &spare.keys, count, err));
    if (sort->values) QW_TRY(QW_DEVICE_ALLOC(backend, &spare.values, count, err));
    QW_TRY(backend->steps->sort(backend, &whole, &spare, err));
done:
    QW_DEVICE_FREE(backend, spare.keys);
    QW_DEVICE_FREE(backend, spare.values);
    return status;
}

qw_status qw_steps_scan(qw_backend *backend, int64_t *values, int64_t count, qw_error *err) {
    return count > 0 ? backend->steps->scan(backend, values, count, err) : QW_OK;
}

int64_t qw_steps_launch_rows(const qw_backend *backend) {
    return backend->steps->launch_rows ? backend->steps->launch_rows(backend) : 0;
}
