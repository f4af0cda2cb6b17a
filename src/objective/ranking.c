#include "objective/ranking.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "cluster/reduce.h"
#include "objective/queries.h"
#include "steps/query.h"

struct qw_ranking {
    const qw_share *share;
    bool is_xendcg;
    uint32_t seed;
    qw_queries queries;
    qw_lambda_args lambda;
    qw_position_args bias;
    float *offsets;     /* for the round to come */
    float *old_offsets; /* as `last_round` found them */
    int64_t last_round; /* -1 if there is none to undo */
};

static qw_status upload_powers(qw_backend *backend, const double **out, qw_error *err) {
    const double stair = 2.0 * QW_STAIR_REACH / QW_STAIRS;
    double powers[2 * QW_STAIR_ENTRIES];
    for (int32_t i = 0; i < QW_STAIR_ENTRIES; i++) {
        powers[i] = qw_exp(stair * QW_STAIR_ENTRIES * i - QW_STAIR_REACH);
        powers[QW_STAIR_ENTRIES + i] = qw_exp(stair * i);
    }
    return QW_DEVICE_DUPLICATE(backend, out, powers, QW_COUNT_OF(powers), err);
}

/* A long query that starts late keeps a GPU waiting. But where launches must be short, they are cut
 * by the queries' mean length. */
static qw_status order_by_length(const qw_share *share, const int32_t **out, qw_error *err) {
    qw_status status = QW_OK;
    const int64_t count = share->n_queries;
    int32_t *numbers = NULL;
    uint64_t *keys = NULL;
    if (share->backend->gpu == QW_CPU || qw_steps_launch_rows(share->backend)) return QW_OK;
    QW_TRY(QW_MALLOC(&numbers, count + 1, err));
    QW_TRY(QW_MALLOC(&keys, 2 * count, err));
    QW_TRY(QW_DOWNLOAD(share->backend, numbers, share->query_starts, count + 1, err));
    for (int64_t i = 0; i < count; i++)
        keys[i] = (uint64_t)(INT32_MAX - (numbers[i + 1] - numbers[i])) << 32 | (uint64_t)i;
    const uint64_t *sorted = qw_sort_keys(keys, keys + count, (size_t)count);
    for (int64_t i = 0; i < count; i++) numbers[i] = (int32_t)(uint32_t)sorted[i];
    QW_TRY(QW_DEVICE_DUPLICATE(share->backend, out, numbers, count, err));
done:
    qw_free(numbers);
    qw_free(keys);
    return status;
}

static qw_status set_up_pairs(qw_ranking *ranking, const qw_params *params, qw_error *err) {
    const qw_share *share = ranking->share;
    qw_backend *backend = share->backend;
    qw_queries *queries = &ranking->queries;
    int32_t truncation = params->lambdarank_truncation_level;
    QW_CHECK(qw_queries_init(queries, share, (qw_param_int_list){&truncation, 1}, err));
    QW_CHECK(qw_queries_set_gains(queries, params->label_gain, err));

    qw_lambda_args *args = &ranking->lambda;
    const double reach = QW_STAIR_REACH / params->sigmoid;
    *args = (qw_lambda_args){.starts = share->query_starts,
                             .query_of_row = queries->sorting.query_of_row,
                             .labels = share->labels,
                             .weights = share->weights,
                             .gains = queries->cutoffs.gains,
                             .discounts = queries->cutoffs.discounts,
                             .inverse_ideals = queries->cutoffs.inverse_ideals,
                             .sigmoid = params->sigmoid,
                             .stair_shift = reach,
                             .stair_scale = QW_STAIRS / (2 * reach),
                             .truncation = truncation,
                             .normalises = params->lambdarank_norm};
    QW_CHECK(upload_powers(backend, &args->powers, err));
    QW_CHECK(order_by_length(share, &args->longest_first, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->ranked_scores, share->n_rows, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->ranked_gains, share->n_rows, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->ranked_labels, share->n_rows, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->factors, share->n_queries, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->g, share->n_rows, err));
    return QW_DEVICE_ALLOC(backend, &args->h, share->n_rows, err);
}

static qw_status set_up_bias(qw_ranking *ranking, const qw_params *params, qw_error *err) {
    const qw_share *share = ranking->share;
    qw_backend *backend = share->backend;
    const int64_t count = share->n_positions;
    qw_position_args *args = &ranking->bias;
    *args = (qw_position_args){.positions = share->positions,
                               .learning_rate = params->learning_rate,
                               .regularization = params->lambdarank_position_bias_regularization};
    QW_CHECK(QW_DEVICE_ALLOC(backend, &ranking->offsets, count, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &ranking->old_offsets, count, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->sums, 2 * count, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args->n_rows, count, err));
    QW_CHECK(QW_DEVICE_ZERO(backend, ranking->offsets, count, err));
    return qw_reduce_tally(backend, share->ranks, QW_STEP(qw_count_positions, args, share->n_rows),
                           args->n_rows, count, err);
}

static qw_status set_up(qw_ranking *ranking, const qw_params *params, qw_error *err) {
    const qw_share *share = ranking->share;
    if (ranking->is_xendcg) {
        if (share->n_positions)
            qw_log(params->verbosity, QW_LOG_WARNING,
                   "The Dataset's positions have no effect: only lambdarank learns position bias");
        return QW_OK;
    }
    QW_CHECK(set_up_pairs(ranking, params, err));
    return share->n_positions ? set_up_bias(ranking, params, err) : QW_OK;
}

qw_status qw_ranking_create(const qw_share *share, const qw_params *params, qw_ranking **out,
                            qw_error *err) {
    qw_status status = QW_OK;
    qw_ranking *ranking = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&ranking, 1, err));
    ranking->share = share;
    ranking->is_xendcg = params->objective == QW_OBJECTIVE_RANK_XENDCG;
    ranking->seed = (uint32_t)params->objective_seed;
    ranking->last_round = -1;
    QW_TRY(set_up(ranking, params, err));
    *out = ranking;
    return QW_OK;
done:
    qw_ranking_free(ranking);
    return status;
}

void qw_ranking_free(qw_ranking *ranking) {
    if (!ranking) return;
    const qw_lambda_args *lambda = &ranking->lambda;
    const void *owned[] = {lambda->powers,
                           lambda->longest_first,
                           lambda->ranked_scores,
                           lambda->ranked_gains,
                           lambda->ranked_labels,
                           lambda->g,
                           lambda->h,
                           lambda->factors,
                           ranking->bias.sums,
                           ranking->bias.n_rows,
                           ranking->offsets,
                           ranking->old_offsets};
    for (size_t i = 0; i < QW_COUNT_OF(owned); i++)
        QW_DEVICE_FREE(ranking->share->backend, owned[i]);
    qw_queries_release(&ranking->queries);
    qw_free(ranking);
}

static void swap_offsets(qw_ranking *ranking, int64_t last_round) {
    float *offsets = ranking->offsets;
    ranking->offsets = ranking->old_offsets;
    ranking->old_offsets = offsets;
    ranking->last_round = last_round;
}

static qw_status move_offsets(qw_ranking *ranking, const qw_gradient *gradients, int64_t round,
                              qw_error *err) {
    const qw_share *share = ranking->share;
    qw_position_args *args = &ranking->bias;
    args->gradients = gradients;
    args->offsets = ranking->offsets;
    args->next_offsets = ranking->old_offsets;
    QW_CHECK(qw_reduce_tally(share->backend, share->ranks,
                             QW_STEP(qw_sum_positions, args, share->n_rows), (int64_t *)args->sums,
                             (int64_t)share->n_positions * 2 * QW_EXACT_LIMBS, err));
    QW_CHECK(qw_steps_run(share->backend, QW_STEP(qw_move_offsets, args, share->n_positions), err));
    swap_offsets(ranking, round);
    return QW_OK;
}

/* One query cannot be shared among tasks, so a huge one is paired in passes over its top rows,
 * between which Ctrl-C is heard. The order of the sums stays the same. */
static qw_status pair_rows(qw_ranking *ranking, qw_error *err) {
    enum { PASS_PAIRS = 1 << 24, PASS_UNIT = 32 };
    const qw_share *share = ranking->share;
    qw_lambda_args *args = &ranking->lambda;
    const int64_t longest = QW_MAX(ranking->queries.longest, 1);
    const int64_t n_top = QW_MIN(args->truncation, longest);
    const int64_t pass_ranks = (PASS_PAIRS / longest / PASS_UNIT + 1) * PASS_UNIT;
    for (int64_t rank = 0; rank < n_top; rank += pass_ranks) {
        if (rank) {
            QW_CHECK(share->backend->memory->wait(share->backend, err));
            QW_CHECK(qw_progress(QW_SAME_STAGE, 0, 0, err));
        }
        args->first_rank = (int32_t)rank;
        args->end_rank = (int32_t)QW_MIN(rank + pass_ranks, n_top);
        qw_step_call call = QW_STEP(qw_lambdarank, args, share->n_queries);
        const int64_t usual_rows = share->n_rows / QW_MAX(share->n_queries, 1) + 1;
        call.item_rows = (int32_t)QW_MIN(usual_rows * (args->end_rank - rank), PASS_PAIRS);
        QW_CHECK(qw_steps_run(share->backend, call, err));
    }
    return QW_OK;
}

qw_status qw_ranking_gradients(qw_ranking *ranking, const double *scores, int64_t round,
                               qw_gradient *out, qw_error *err) {
    const qw_share *share = ranking->share;
    if (ranking->is_xendcg) {
        const qw_xendcg_args args = {.starts = share->query_starts,
                                     .scores = scores,
                                     .labels = share->labels,
                                     .weights = share->weights,
                                     .out = out,
                                     .global_queries = share->global_queries,
                                     .seed = ranking->seed,
                                     .round = (uint32_t)round};
        return qw_steps_run(share->backend, QW_STEP(qw_xendcg, &args, share->n_queries), err);
    }
    if (round == ranking->last_round) swap_offsets(ranking, -1);
    QW_CHECK(qw_queries_order(&ranking->queries, scores, ranking->offsets, err));
    qw_lambda_args *args = &ranking->lambda;
    args->order = ranking->queries.sorting.to;
    args->sizes = (double *)ranking->queries.sorting.from.keys; /* spare until the next ordering */
    args->out = out;
    QW_CHECK(pair_rows(ranking, err));
    QW_CHECK(qw_steps_run(share->backend, QW_STEP(qw_lambda_factor, args, share->n_queries), err));
    QW_CHECK(qw_steps_run(share->backend, QW_STEP(qw_lambda_finish, args, share->n_rows), err));
    return ranking->offsets ? move_offsets(ranking, out, round, err) : QW_OK;
}

float *qw_ranking_offsets(const qw_ranking *ranking) {
    return ranking->offsets;
}

qw_status qw_ranking_set_offsets(qw_ranking *ranking, const float *offsets, qw_error *err) {
    ranking->last_round = -1;
    return QW_UPLOAD(ranking->share->backend, ranking->offsets, offsets,
                     ranking->share->n_positions, err);
}
