/* Sums a wave's counts and histograms over the ranks.
 *
 * Small histograms are summed whole on every rank. Large ones are divided by feature: each rank
 * receives and searches only its own features, which halves the traffic, and the ranks then compare
 * their best splits. Only the cells of features that the trees use are sent. */

#include "backend/steps.h"
#include "base/memory.h"
#include "base/switches.h"
#include "steps/grow.h"
#include "train/grow/state.h"

enum { MIN_DIVIDED_BYTES = 256 << 10, MAX_PARCEL_BYTES = 64 << 20 };

struct qw_wave_exchange {
    int64_t min_divided_bytes; /* of a histogram */
    uint8_t *is_built;         /* the features for which the rest was laid out */
    qw_split_rules laid_for;
    bool is_laid_out;

    int32_t n_blocks; /* 1, or one for each rank */
    int32_t own_block;
    int32_t *block_of_feature;
    int32_t n_block_cells;
    qw_staging cells;

    qw_staging histograms;
    qw_sum *parcel;
    int64_t parcel_length;
    int64_t *counts;
    char *gathered;
    size_t gathered_capacity;
};

void qw_exchange_free(qw_grower *grower) {
    qw_wave_exchange *exchange = grower->exchange;
    if (!exchange) return;
    qw_staging_free(grower->backend, &exchange->cells);
    qw_staging_free(grower->backend, &exchange->histograms);
    QW_DEVICE_FREE(grower->backend, exchange->parcel);
    QW_DEVICE_FREE(grower->backend, exchange->counts);
    qw_free(exchange->is_built);
    qw_free(exchange->block_of_feature);
    qw_free(exchange->gathered);
    qw_free(exchange);
}

/* QUICKWOOD_DIVIDE_BYTES moves the size from which histograms are divided, for tests. */
qw_status qw_exchange_create(qw_grower *grower, qw_error *err) {
    if (qw_ranks_size(grower->share->ranks) == 1) return QW_OK;
    QW_CHECK(QW_CALLOC(&grower->exchange, 1, err));
    qw_wave_exchange *exchange = grower->exchange;
    QW_CHECK(QW_MALLOC(&exchange->is_built, grower->n_features, err));
    QW_CHECK(QW_MALLOC(&exchange->block_of_feature, grower->n_features, err));
    QW_CHECK(QW_DEVICE_ALLOC(grower->backend, &exchange->counts, QW_MAX_WAVE_TASKS, err));
    QW_CHECK(qw_staging_reserve(grower->backend, &exchange->histograms,
                                QW_MAX_WAVE_TASKS * sizeof(qw_sum *), err));
    exchange->min_divided_bytes = qw_switch("QUICKWOOD_DIVIDE_BYTES", MIN_DIVIDED_BYTES);
    return qw_ranks_least_host(grower->share->ranks, &exchange->min_divided_bytes, err);
}

/* ---- Layout --------------------------------------------------------------------------------- */

/* Counts the cells of a feature that are built from rows, and lists them unless `out` is NULL. */
static int32_t list_cells(const qw_grower *grower, int32_t index, int32_t *out) {
    const qw_split_rules *rules = &grower->rules.split;
    const qw_feature *feature = &grower->share->features[index];
    int32_t count = 0;
    for (int32_t plane = 0; plane <= (rules->count_plane > 0); plane++)
        for (int32_t bin = 0; bin < feature->n_bins; bin++) {
            if (bin == feature->absent_bin) continue;
            if (out) out[count] = plane * rules->count_plane + feature->first_cell + bin;
            count++;
        }
    if (rules->unpaid_plane && out) out[count] = rules->unpaid_plane + index;
    return count + (rules->unpaid_plane > 0);
}

/* Gives each block a run of features with about the same number of cells. */
static void assign_features(const qw_grower *grower, qw_wave_exchange *exchange) {
    int64_t n_cells = 0;
    for (int32_t i = 0; i < grower->n_features; i++)
        if (exchange->is_built[i]) n_cells += list_cells(grower, i, NULL);
    const bool is_divided = n_cells * (int64_t)sizeof(qw_sum) >= exchange->min_divided_bytes &&
                            !grower->rules.split.keeps_dead;
    exchange->n_blocks = is_divided ? qw_ranks_size(grower->share->ranks) : 1;
    exchange->own_block = is_divided ? qw_ranks_self(grower->share->ranks) : 0;
    exchange->n_block_cells = 1;

    int64_t n_before = 0;
    for (int32_t i = 0, n_in_block = 0; i < grower->n_features; i++) {
        const int32_t count = exchange->is_built[i] ? list_cells(grower, i, NULL) : 0;
        const int32_t block = (int32_t)(n_before * exchange->n_blocks / (n_cells + 1));
        if (i > 0 && block != exchange->block_of_feature[i - 1]) n_in_block = 0;
        exchange->block_of_feature[i] = block;
        n_before += count;
        n_in_block += count;
        exchange->n_block_cells = QW_MAX(exchange->n_block_cells, n_in_block);
    }
}

static qw_status lay_out(const qw_grower *grower, qw_wave_exchange *exchange, qw_error *err) {
    assign_features(grower, exchange);
    const size_t size_bytes =
        (size_t)exchange->n_blocks * (size_t)exchange->n_block_cells * sizeof(int32_t);
    QW_CHECK(qw_staging_reserve(grower->backend, &exchange->cells, size_bytes, err));
    int32_t *cells = memset(exchange->cells.host, 0xFF, size_bytes);
    int32_t *next = cells;
    for (int32_t i = 0; i < grower->n_features; i++) {
        const int64_t block = exchange->block_of_feature[i];
        next = QW_MAX(next, cells + block * exchange->n_block_cells);
        if (exchange->is_built[i]) next += list_cells(grower, i, next);
    }
    return qw_staging_upload(grower->backend, &exchange->cells, size_bytes, err);
}

qw_status qw_exchange_begin(qw_grower *grower, const uint8_t *is_built, qw_error *err) {
    qw_wave_exchange *exchange = grower->exchange;
    if (!exchange) return QW_OK;
    const qw_split_rules *now = &grower->rules.split;
    const qw_split_rules *then = &exchange->laid_for;
    const size_t n_features = (size_t)grower->n_features;
    if (exchange->is_laid_out && memcmp(exchange->is_built, is_built, n_features) == 0 &&
        now->count_plane == then->count_plane && now->unpaid_plane == then->unpaid_plane &&
        now->keeps_dead == then->keeps_dead)
        return QW_OK;
    memcpy(exchange->is_built, is_built, n_features);
    exchange->laid_for = *now;
    const qw_status status = lay_out(grower, exchange, err);
    exchange->is_laid_out = status == QW_OK;
    return status;
}

bool qw_exchange_owns(const qw_grower *grower, int32_t feature) {
    const qw_wave_exchange *exchange = grower->exchange;
    return !exchange || exchange->block_of_feature[feature] == exchange->own_block;
}

/* ---- Each wave ------------------------------------------------------------------------------ */

static qw_status sum_parcel(qw_grower *grower, qw_parcel_args *args, qw_error *err) {
    qw_wave_exchange *exchange = grower->exchange;
    qw_backend *backend = grower->backend;
    const int64_t length = args->block_length * exchange->n_blocks;
    if (length > exchange->parcel_length) {
        QW_DEVICE_FREE(backend, exchange->parcel);
        exchange->parcel_length = 0;
        QW_CHECK(QW_DEVICE_ALLOC(backend, &exchange->parcel, length, err));
        exchange->parcel_length = length;
    }
    args->parcel = exchange->parcel;
    QW_CHECK(qw_steps_run(backend, QW_STEP(qw_pack_cell, args, length), err));
    qw_ranks *ranks = grower->share->ranks;
    int64_t *values = (int64_t *)exchange->parcel;
    const size_t count = 2 * (size_t)args->block_length;
    QW_CHECK(exchange->n_blocks > 1 ? qw_ranks_sum_scatter(ranks, values, count, err)
                                    : qw_ranks_sum(ranks, values, count, err));
    return qw_steps_run(backend, QW_STEP(qw_unpack_cell, args, args->block_length), err);
}

qw_status qw_exchange_sums(qw_grower *grower, const int64_t **counts, qw_error *err) {
    qw_wave_exchange *exchange = grower->exchange;
    const qw_wave *wave = &grower->memory.next.wave;
    if (!exchange || wave->n_tasks == 0) return QW_OK;
    qw_sum **histograms = exchange->histograms.host;
    int64_t n_left = 0;
    for (int32_t i = 0; i < wave->n_tasks; i++)
        if (wave->tasks[i].cells) histograms[n_left++] = wave->tasks[i].cells;
    QW_CHECK(qw_staging_upload(grower->backend, &exchange->histograms,
                               (size_t)n_left * sizeof(qw_sum *), err));

    const int64_t n_cells = (int64_t)exchange->n_blocks * exchange->n_block_cells;
    const int64_t n_fitting = QW_MAX(MAX_PARCEL_BYTES / (int64_t)sizeof(qw_sum) / n_cells, 1);
    qw_parcel_args args = {.histograms = exchange->histograms.device,
                           .cells = exchange->cells.device,
                           .own_counts = *counts,
                           .counts = exchange->counts,
                           .n_counts = wave->n_tasks,
                           .n_block_cells = exchange->n_block_cells,
                           .own_block = exchange->own_block};
    do {
        const int64_t n_histograms = QW_MIN(n_left, n_fitting);
        args.block_length = args.n_counts + n_histograms * exchange->n_block_cells;
        QW_CHECK(sum_parcel(grower, &args, err));
        args.histograms += n_histograms;
        args.n_counts = 0;
        n_left -= n_histograms;
    } while (n_left > 0);
    *counts = exchange->counts;
    return QW_OK;
}

/* Each rank sends its splits and then their sets. */
qw_status qw_exchange_splits(qw_grower *grower, qw_wave_results *results, qw_error *err) {
    qw_wave_exchange *exchange = grower->exchange;
    const size_t n_searches = (size_t)grower->memory.running.wave.n_searches;
    if (!exchange || exchange->n_blocks == 1 || n_searches == 0) return QW_OK;
    const size_t set_bytes = (size_t)grower->rules.split.n_set_words * sizeof(uint32_t);
    const size_t splits_bytes = n_searches * sizeof(qw_split);
    const size_t rank_bytes = splits_bytes + n_searches * set_bytes;
    const size_t n_ranks = (size_t)exchange->n_blocks;
    QW_CHECK(QW_RESERVE(&exchange->gathered, &exchange->gathered_capacity,
                        (n_ranks + 1) * rank_bytes, err));
    char *own = exchange->gathered + n_ranks * rank_bytes;
    memcpy(own, results->splits, splits_bytes);
    memcpy(own + splits_bytes, results->sets, n_searches * set_bytes);
    QW_CHECK(qw_ranks_gather_host(grower->share->ranks, own, rank_bytes, exchange->gathered, err));

    for (const char *theirs = exchange->gathered; theirs < own; theirs += rank_bytes)
        for (size_t i = 0; i < n_searches; i++) {
            qw_split split;
            memcpy(&split, theirs + i * sizeof split, sizeof split);
            if (!qw_split_beats(&split, &results->splits[i])) continue;
            results->splits[i] = split;
            memcpy((char *)results->sets + i * set_bytes, theirs + splits_bytes + i * set_bytes,
                   set_bytes);
        }
    return QW_OK;
}
