#include "objective/risk_sets.h"

#include "backend/keys.h"
#include "base/memory.h"
#include "base/sort.h"
#include "cluster/reduce.h"
#include "objective/own.h"
#include "steps/survival.h"

struct qw_risk_sets {
    const qw_share *share;
    qw_cox_args args;
};

/* ---- Sums ----------------------------------------------------------------------------------- */

/* Replaces each value with the sum of its series up to and including it. */
static qw_status run_sums(qw_backend *backend, qw_running_args args, qw_error *err) {
    enum { MAX_LEVELS = 8 };
    qw_status status = QW_OK;
    qw_running_args levels[MAX_LEVELS];
    double *totals = NULL;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &totals,
                             (args.length / (QW_COX_CHUNK - 1) + MAX_LEVELS) * args.width, err));
    int32_t n_levels = 0;
    for (args.totals = totals; n_levels == 0 || args.length > 1; n_levels++) {
        const int64_t n_chunks = qw_divide_up(args.length, QW_COX_CHUNK);
        QW_TRY(qw_steps_run(backend, QW_STEP(qw_run_chunk, &args, n_chunks * args.width), err));
        levels[n_levels] = args;
        args = (qw_running_args){args.totals, args.totals + n_chunks * args.width, n_chunks,
                                 args.width};
    }
    for (int32_t i = n_levels - 2; i >= 0; i--)
        QW_TRY(qw_steps_run(
            backend, QW_STEP(qw_add_earlier_chunks, &levels[i], levels[i].length * args.width),
            err));
done:
    QW_DEVICE_FREE(backend, totals);
    return status;
}

/* Finds the greatest score, and the limbs that the hazards reach. */
static qw_status bound_hazards(qw_risk_sets *sets, qw_error *err) {
    const qw_share *share = sets->share;
    qw_cox_args *args = &sets->args;
    uint64_t keys[4];
    QW_CHECK(qw_reduce_max(share->backend, share->ranks,
                           QW_STEP(qw_bound_hazards, args, share->n_rows), keys, err));
    args->greatest = qw_key_value(keys[0]);
    const double least = -qw_key_value(keys[1]);
    if (!isfinite(args->greatest) || !isfinite(least))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Cox's partial likelihood needs finite scores, but one is NaN or infinite");
    const double lowest = -qw_key_value(keys[3]) * qw_exp(qw_relative_score(least, args->greatest));
    args->first_limb = qw_exact_split(lowest / 2).first;
    args->n_limbs = qw_exact_split(qw_key_value(keys[2]) * 2).first + 3 - args->first_limb;
    return QW_OK;
}

/* Fills the risks of each time by itself, or without scores the events. */
static qw_status sum_hazards(qw_risk_sets *sets, const double *scores, qw_error *err) {
    qw_status status = QW_OK;
    const qw_share *share = sets->share;
    qw_cox_args *args = &sets->args;
    args->rows.scores = scores;
    QW_CHECK(bound_hazards(sets, err));
    const int64_t count = args->n_times * args->n_limbs;
    qw_step_call sum = QW_STEP(qw_sum_hazards, args, qw_divide_up(share->n_rows, QW_COX_CHUNK));
    sum.item_rows = QW_COX_CHUNK;
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &args->limbs, count, err));
    QW_TRY(QW_DEVICE_ZERO(share->backend, args->limbs, count, err));
    QW_TRY(qw_steps_run(share->backend, sum, err));
    QW_TRY(qw_ranks_sum(share->ranks, args->limbs, (size_t)count, err));
    QW_TRY(qw_steps_run(share->backend, QW_STEP(qw_read_hazards, args, args->n_times), err));
done:
    QW_DEVICE_FREE(share->backend, args->limbs);
    return status;
}

static qw_status find_risks(qw_risk_sets *sets, const double *scores, qw_error *err) {
    const qw_cox_args *args = &sets->args;
    QW_CHECK(sum_hazards(sets, scores, err));
    return run_sums(sets->share->backend, (qw_running_args){args->risks, NULL, args->n_times, 1},
                    err);
}

static qw_status accumulate(qw_risk_sets *sets, const double *scores, qw_error *err) {
    qw_backend *backend = sets->share->backend;
    const qw_cox_args *args = &sets->args;
    QW_CHECK(find_risks(sets, scores, err));
    QW_CHECK(qw_steps_run(backend, QW_STEP(qw_hazard_steps, args, args->n_times), err));
    return run_sums(backend, (qw_running_args){args->cumulative, NULL, args->n_times, 2}, err);
}

qw_status qw_risk_sets_gradients(qw_risk_sets *sets, const double *scores, qw_gradient *out,
                                 qw_error *err) {
    QW_CHECK(accumulate(sets, scores, err));
    sets->args.rows.out = out;
    return qw_steps_run(sets->share->backend,
                        QW_STEP(qw_cox_gradient, &sets->args, sets->share->n_rows), err);
}

qw_status qw_risk_sets_baseline(qw_risk_sets *sets, const double *scores, double *out,
                                qw_error *err) {
    qw_backend *backend = sets->share->backend;
    const qw_cox_args *args = &sets->args;
    const int64_t count = args->n_times;
    QW_CHECK(accumulate(sets, scores, err));
    QW_CHECK(QW_DOWNLOAD(backend, out, args->cumulative, 2 * count, err));
    for (int64_t i = count - 1; i >= 0; i--) out[count + i] = qw_log_e(out[2 * i]) - args->greatest;
    /* Where two chunks of a running sum meet, it may fall by a rounding. */
    for (int64_t i = count + 1; i < 2 * count; i++) out[i] = QW_MAX(out[i], out[i - 1]);
    return QW_DOWNLOAD(backend, out, args->times, count, err);
}

qw_status qw_risk_sets_loss(qw_risk_sets *sets, const double *scores, double *out, qw_error *err) {
    const qw_share *share = sets->share;
    double sums[2];
    *out = QW_NAN;
    if (sets->args.n_times == 0) return QW_OK;
    QW_CHECK(find_risks(sets, scores, err));
    QW_CHECK(qw_reduce_sum(share->backend, share->ranks,
                           QW_STEP(qw_cox_metric, &sets->args, share->n_rows), sums, err));
    *out = sums[0] / sums[1];
    return QW_OK;
}

/* ---- Setting up ----------------------------------------------------------------------------- */

/* Joins the keys of all ranks, padded with the key 0 that stands for no event. */
static qw_status gather_times(qw_risk_sets *sets, qw_key_runs *own, qw_error *err) {
    qw_status status = QW_OK;
    const qw_share *share = sets->share;
    int64_t negated = -own->count;
    QW_CHECK(qw_ranks_least_host(share->ranks, &negated, err));
    const int64_t most = -negated;
    const int64_t count = most * qw_ranks_size(share->ranks);
    if (count > INT32_MAX)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Cox's partial likelihood takes at most %d distinct times of events: round "
                       "the times",
                       INT32_MAX);
    uint64_t *all = NULL;
    QW_CHECK(QW_RESIZE(&own->keys, most, err));
    memset(own->keys + own->count, 0, (size_t)(most - own->count) * sizeof *own->keys);
    QW_CHECK(QW_MALLOC(&all, 2 * count, err));
    QW_TRY(qw_ranks_gather_host(share->ranks, own->keys, (size_t)most * sizeof *all, all, err));
    uint64_t *keys = share->ranks ? qw_sort_keys(all, all + count, (size_t)count) : all;
    int64_t n_times = 0;
    for (int64_t i = 0; i < count; i++)
        if (keys[i] > (n_times ? keys[n_times - 1] : 0)) keys[n_times++] = keys[i];
    sets->args.n_times = n_times;
    status = QW_DEVICE_DUPLICATE(share->backend, &sets->args.times, keys, n_times, err);
done:
    qw_free(all);
    return status;
}

static qw_status number_times(qw_risk_sets *sets, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = sets->share->backend;
    qw_cox_args *args = &sets->args;
    const int64_t n_rows = args->rows.n_rows;
    qw_key_runs own = {0};
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->keys, n_rows, err));
    qw_sort sort = {.keys = args->keys, .n_items = n_rows, .end_bit = 64};
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_key_event, args, n_rows), err));
    QW_TRY(qw_steps_sort(backend, &sort, err));
    QW_TRY(qw_key_runs_find(backend, args->keys, n_rows, INT64_MAX, &own, err));
    QW_TRY(gather_times(sets, &own, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_count_times_reached, args, n_rows), err));
    sort.values = args->order;
    sort.end_bit = 32;
    QW_TRY(qw_steps_sort(backend, &sort, err));
done:
    qw_key_runs_free(&own);
    QW_DEVICE_FREE(backend, args->keys);
    return status;
}

qw_status qw_risk_sets_create(const qw_share *share, qw_risk_sets **out, qw_error *err) {
    qw_backend *backend = share->backend;
    QW_CHECK(QW_CALLOC(out, 1, err));
    qw_risk_sets *sets = *out;
    qw_cox_args *args = &sets->args;
    sets->share = share;
    args->rows = qw_loss_rows(share);
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->n_reached, share->n_rows, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->order, share->n_rows, err));
    QW_CHECK(number_times(sets, err));
    if (args->n_times == 0) return QW_OK;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->events, 4 * args->n_times, err));
    args->risks = args->events + args->n_times;
    args->cumulative = args->risks + args->n_times;
    return sum_hazards(sets, NULL, err);
}

void qw_risk_sets_free(qw_risk_sets *sets) {
    if (!sets) return;
    qw_backend *backend = sets->share->backend;
    QW_DEVICE_FREE(backend, sets->args.times);
    QW_DEVICE_FREE(backend, sets->args.n_reached);
    QW_DEVICE_FREE(backend, sets->args.order);
    QW_DEVICE_FREE(backend, sets->args.events);
    qw_free(sets);
}

int64_t qw_risk_sets_count(const qw_risk_sets *sets) {
    return sets->args.n_times;
}
