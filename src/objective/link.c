#include "objective/link.h"

#include "backend/steps.h"
#include "steps/loss.h"

qw_status qw_link_transform(qw_backend *backend, const qw_link *link, const double *scores,
                            int64_t n_rows, double *out, qw_error *err) {
    const qw_link_args args = {*link, scores, out, n_rows};
    const int64_t count = n_rows * link->n_classes;
    qw_step_call call = QW_STEP(qw_link_rows, &args, n_rows);
    switch (link->transform) {
    case QW_TRANSFORM_NONE:
        return out == scores ? QW_OK : QW_DEVICE_COPY(backend, out, scores, count, err);
    case QW_TRANSFORM_SQUARE: call = QW_STEP(qw_link_squares, &args, count); break;
    case QW_TRANSFORM_EXP: call = QW_STEP(qw_link_exps, &args, count); break;
    case QW_TRANSFORM_SIGMOID: call = QW_STEP(qw_link_sigmoids, &args, count); break;
    case QW_TRANSFORM_SOFTPLUS: call = QW_STEP(qw_link_softpluses, &args, count); break;
    default: break;
    }
    return qw_steps_run(backend, call, err);
}
