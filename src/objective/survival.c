/* The survival objectives: Cox's proportional hazards, and accelerated failure times. */
#include "steps/survival.h"
#include "cluster/reduce.h"
#include "objective/own.h"

/* ---- Cox ------------------------------------------------------------------------------------ */

static qw_status set_up_cox(qw_own_loss *loss, const qw_params *params, qw_error *err) {
    (void)params;
    const qw_share *share = loss->share;
    int64_t n_times = 0;
    QW_CHECK(qw_reduce_total(share->backend, share->ranks,
                             QW_STEP(qw_count_times, &loss->rows, share->n_rows), &n_times, 1,
                             err));
    if (n_times == 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The objective survival_cox takes each row's time, negated if it is "
                       "censored, but every label is 0 or 1, as flags of events are");
    QW_CHECK(qw_risk_sets_create(loss->share, &loss->risk_sets, err));
    if (qw_risk_sets_count(loss->risk_sets) > 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The objective survival_cox needs an event, which is a label above 0, but every "
                   "row that has weight is censored, from row 0 to row %lld",
                   (long long)loss->share->n_global_rows - 1);
}

static qw_status cox_gradients(qw_own_loss *loss, qw_error *err) {
    return qw_risk_sets_gradients(loss->risk_sets, loss->rows.scores, loss->rows.out, err);
}

const qw_own_ops qw_cox_ops = {set_up_cox, NULL, cox_gradients};

/* ---- Accelerated failure times -------------------------------------------------------------- */

enum { MAX_STEPS = 100 };
#define FARTHEST_START 200.0 /* beyond ln of every label */
#define START_TOLERANCE 1e-12

static qw_status set_up_aft(qw_own_loss *loss, const qw_params *params, qw_error *err) {
    const qw_share *share = loss->share;
    int64_t n_bounded[4];
    loss->aft = qw_aft_args_of(share, params);
    QW_CHECK(qw_reduce_total(share->backend, share->ranks,
                             QW_STEP(qw_count_bounded, &loss->aft, share->n_rows), n_bounded, 4,
                             err));
    if (n_bounded[0] && n_bounded[3] && !n_bounded[2])
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT,
            "The objective survival_aft takes a lower and an upper bound, but the labels "
            "look like a flag of 0 or 1 and a time. Give (time, time) for an event and "
            "(time, inf) if it is censored. If they are bounds, use another unit of time");
    if (n_bounded[0] && n_bounded[1]) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The objective survival_aft needs a row with weight and %s, but there is none "
                   "from row 0 to row %lld",
                   n_bounded[1] ? "a lower bound above 0" : "a finite upper bound",
                   (long long)share->n_global_rows - 1);
}

/* Where the gradients sum to 0; their sum only rises. By Newton's method, or by bisection where
 * that would leave the bracket or dawdle. */
static qw_status aft_initial_scores(const qw_own_loss *loss, double *out, qw_error *err) {
    const qw_share *share = loss->share;
    qw_aft_args args = loss->aft;
    double low = -FARTHEST_START;
    double high = FARTHEST_START;
    double step = high - low;
    for (int32_t i = 0; i < MAX_STEPS && fabs(step) > START_TOLERANCE; i++) {
        double sums[3];
        args.rows.shape = *out;
        QW_CHECK(qw_reduce_sum(share->backend, share->ranks,
                               QW_STEP(qw_sum_aft, &args, share->n_rows), sums, err));
        if (sums[1] == 0) break;
        *(sums[1] > 0 ? &high : &low) = *out;
        const double newton = -sums[1] / sums[2];
        const bool is_sound =
            *out + newton >= low && *out + newton <= high && fabs(newton) < fabs(step) / 2;
        step = is_sound ? newton : (low + high) / 2 - *out;
        *out += step;
    }
    return QW_OK;
}

static qw_status aft_gradients(qw_own_loss *loss, qw_error *err) {
    qw_aft_args args = loss->aft;
    args.rows = loss->rows;
    return qw_steps_run(loss->share->backend, QW_STEP(qw_aft_gradient, &args, args.rows.n_rows),
                        err);
}

const qw_own_ops qw_aft_ops = {set_up_aft, aft_initial_scores, aft_gradients};
