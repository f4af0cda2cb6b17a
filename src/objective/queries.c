#include "objective/queries.h"

#include "backend/steps.h"
#include "steps/query.h"

enum { ORDER_COST = 8 }; /* of placing a row, in plain passes */

static qw_status alloc_order(const qw_share *share, qw_order *out, qw_error *err) {
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &out->keys, share->n_rows, err));
    return QW_DEVICE_ALLOC(share->backend, &out->rows, share->n_rows, err);
}

qw_status qw_queries_init(qw_queries *queries, const qw_share *share, qw_param_int_list cutoffs,
                          qw_error *err) {
    qw_backend *backend = share->backend;
    qw_order_args *args = &queries->sorting;
    queries->share = share;
    *args = (qw_order_args){.starts = share->query_starts,
                            .n_queries = (int32_t)share->n_queries,
                            .labels = share->labels,
                            .positions = share->positions};
    uint64_t longest = 0;
    QW_CHECK(
        qw_steps_max(backend, QW_STEP(qw_query_length, args, share->n_queries), &longest, err));
    queries->longest = (int64_t)longest;
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->query_of_row, share->n_rows, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->discounts, longest, err));
    QW_CHECK(alloc_order(share, &args->from, err));
    QW_CHECK(alloc_order(share, &args->to, err));
    QW_CHECK(qw_steps_run(backend, QW_STEP(qw_find_query, args, share->n_rows), err));
    QW_CHECK(qw_steps_run(backend, QW_STEP(qw_fill_discounts, args, queries->longest), err));

    queries->cutoffs = (qw_cutoff_args){.starts = share->query_starts,
                                        .labels = share->labels,
                                        .weights = share->weights,
                                        .discounts = args->discounts,
                                        .n_cutoffs = cutoffs.count};
    return QW_DEVICE_DUPLICATE(backend, &queries->cutoffs.cutoffs, cutoffs.items, cutoffs.count,
                               err);
}

void qw_queries_release(qw_queries *queries) {
    if (!queries->share) return;
    const qw_order_args *sorting = &queries->sorting;
    const qw_cutoff_args *cutoffs = &queries->cutoffs;
    const void *owned[] = {sorting->query_of_row,  sorting->discounts,      sorting->from.keys,
                           sorting->from.rows,     sorting->to.keys,        sorting->to.rows,
                           cutoffs->cutoffs,       cutoffs->inverse_ideals, cutoffs->gains,
                           cutoffs->query_weights, cutoffs->n_hits};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++)
        QW_DEVICE_FREE(queries->share->backend, owned[i]);
}

qw_status qw_queries_set_gains(qw_queries *queries, qw_param_double_list gains, qw_error *err) {
    const qw_share *share = queries->share;
    qw_cutoff_args *args = &queries->cutoffs;
    QW_CHECK(QW_DEVICE_DUPLICATE(share->backend, &args->gains, gains.items, gains.count, err));
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &args->inverse_ideals,
                             share->n_queries * args->n_cutoffs, err));
    queries->sorting.gains = args->gains;
    QW_CHECK(qw_queries_order(queries, NULL, NULL, err));
    return qw_steps_run(share->backend, QW_STEP(qw_invert_ideals, args, share->n_queries), err);
}

/* Runs a step that makes the next order from the latest. */
static qw_status reorder(qw_queries *queries, const qw_step *step, qw_error *err) {
    qw_order_args *args = &queries->sorting;
    const qw_order latest = args->to;
    args->to = args->from;
    args->from = latest;
    queries->cutoffs.rows = args->to.rows;
    const qw_step_call call = {step, args, queries->share->n_rows, ORDER_COST};
    return qw_steps_run(queries->share->backend, call, err);
}

qw_status qw_queries_order(qw_queries *queries, const double *scores, const float *offsets,
                           qw_error *err) {
    qw_order_args *args = &queries->sorting;
    args->scores = scores;
    args->offsets = offsets;
    QW_CHECK(qw_steps_run(queries->share->backend,
                          QW_STEP(qw_make_place_keys, args, queries->share->n_rows), err));
    QW_CHECK(reorder(queries, &qw_order_runs_step, err));
    for (args->run = QW_FIRST_RUN; args->run < queries->longest; args->run *= QW_RUNS_MERGED)
        QW_CHECK(reorder(queries, &qw_merge_runs_step, err));
    return QW_OK;
}
