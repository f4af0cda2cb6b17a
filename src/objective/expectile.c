/* One expectile. A list of levels is an objective of several such parts. */
#include "cluster/reduce.h"
#include "objective/own.h"
#include "steps/spread.h"

enum { MAX_STEPS = 100 };

/* The summed gradient is piecewise linear in the constant, and bends one way. So Newton's method
 * overshoots at most once, and then moves in one direction until it is there. */
static qw_status initial_scores(const qw_own_loss *loss, double *out, qw_error *err) {
    const qw_share *share = loss->share;
    qw_constant_args args = {loss->rows, 0};
    double last_step = 0;
    for (int32_t i = 0; i < MAX_STEPS; i++) {
        double sums[2];
        QW_CHECK(qw_reduce_sum(share->backend, share->ranks,
                               QW_STEP(qw_sum_expectile, &args, share->n_rows), sums, err));
        const double step = sums[1] > 0 ? -sums[0] / sums[1] : 0;
        if (args.score + step == args.score || (i > 1 && (step > 0) != (last_step > 0))) break;
        args.score += step;
        last_step = step;
    }
    *out = args.score;
    return QW_OK;
}

static qw_status gradients(qw_own_loss *loss, qw_error *err) {
    return qw_steps_run(loss->share->backend,
                        QW_STEP(qw_expectile_gradient, &loss->rows, loss->rows.n_rows), err);
}

const qw_own_ops qw_expectile_ops = {NULL, initial_scores, gradients};
