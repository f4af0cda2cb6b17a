#include "cluster/reduce.h"

#include "base/memory.h"

qw_status qw_reduce_tally(qw_backend *backend, qw_ranks *ranks, qw_step_call call,
                          int64_t *counters, int64_t n_counters, qw_error *err) {
    QW_CHECK(QW_DEVICE_ZERO(backend, counters, n_counters, err));
    QW_CHECK(qw_steps_add(backend, call, counters, n_counters, err));
    return qw_ranks_sum(ranks, counters, (size_t)n_counters, err);
}

qw_status qw_reduce_total(qw_backend *backend, qw_ranks *ranks, qw_step_call call, int64_t *out,
                          int64_t n_counters, qw_error *err) {
    QW_CHECK(qw_steps_total(backend, call, out, n_counters, err));
    return qw_ranks_sum_host(ranks, out, (size_t)n_counters, err);
}

qw_status qw_reduce_sum_slots(qw_backend *backend, qw_ranks *ranks, qw_step_call call, double *out,
                              int64_t n_slots, qw_error *err) {
    qw_status status = QW_OK;
    qw_exact *sums = NULL;
    QW_CHECK(QW_MALLOC(&sums, n_slots, err));
    QW_TRY(qw_reduce_total(backend, ranks, call, (int64_t *)sums, n_slots * QW_EXACT_LIMBS, err));
    for (int64_t i = 0; i < n_slots; i++) out[i] = qw_exact_value(&sums[i]);
done:
    qw_free(sums);
    return status;
}

qw_status qw_reduce_sum(qw_backend *backend, qw_ranks *ranks, qw_step_call call, double *out,
                        qw_error *err) {
    return qw_reduce_sum_slots(backend, ranks, call, out, call.step->n_terms, err);
}

qw_status qw_reduce_max(qw_backend *backend, qw_ranks *ranks, qw_step_call call, uint64_t *out,
                        qw_error *err) {
    const int32_t n_terms = call.step->n_terms;
    QW_CHECK(qw_steps_max(backend, call, out, err));
    if (!ranks) return QW_OK;

    qw_status status = QW_OK;
    const int64_t count = (int64_t)qw_ranks_size(ranks) * n_terms;
    uint64_t *all = NULL;
    QW_CHECK(QW_MALLOC(&all, count, err));
    QW_TRY(qw_ranks_gather_host(ranks, out, (size_t)n_terms * sizeof *out, all, err));
    for (int64_t i = 0; i < count; i++) out[i % n_terms] = QW_MAX(out[i % n_terms], all[i]);
done:
    qw_free(all);
    return status;
}
