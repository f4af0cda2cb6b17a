#include "train/sample.h"

#include "base/memory.h"
#include "cluster/reduce.h"
#include "steps/sample.h"

#define GOSS_KEY 0x676F7373ULL /* sets these draws apart from others of one seed */

enum { SIZE_BITS = 31, DIGIT_BITS = 11 };

bool qw_is_bagging_by_label(const qw_params *params) {
    return params->objective == QW_OBJECTIVE_BINARY && !params->bagging_by_query &&
           params->data_sample_strategy == QW_SAMPLING_BAGGING &&
           (params->pos_bagging_fraction < 1 || params->neg_bagging_fraction < 1);
}

bool qw_is_bagging(const qw_params *params) {
    return params->data_sample_strategy == QW_SAMPLING_BAGGING && params->bagging_freq > 0 &&
           (params->bagging_fraction < 1 || qw_is_bagging_by_label(params));
}

bool qw_bagging_differs(const qw_params *a, const qw_params *b) {
    return qw_is_bagging(a) != qw_is_bagging(b) ||
           qw_is_bagging_by_label(a) != qw_is_bagging_by_label(b) ||
           a->bagging_fraction != b->bagging_fraction || a->bagging_freq != b->bagging_freq ||
           a->pos_bagging_fraction != b->pos_bagging_fraction ||
           a->neg_bagging_fraction != b->neg_bagging_fraction ||
           a->bagging_seed != b->bagging_seed || a->bagging_by_query != b->bagging_by_query;
}

/* A state is an affine function of the one before, so the states 0 and 1 give it for all. */
static qw_lcg_jump jump_past(uint32_t n_draws) {
    qw_lcg zero = {0};
    qw_lcg one = {1};
    qw_lcg_skip(&zero, n_draws);
    qw_lcg_skip(&one, n_draws);
    return (qw_lcg_jump){one.state - zero.state, zero.state};
}

static int32_t limit_of(double fraction) {
    return (int32_t)ceil(fraction * 32768);
}

qw_status qw_bags_begin(const qw_share *share, const qw_params *params, qw_bag_args *out,
                        qw_error *err) {
    *out = (qw_bag_args){.items = share->global_rows,
                         .n_global_items = share->n_global_rows,
                         .seed = (uint32_t)params->bagging_seed,
                         .limits = {limit_of(params->bagging_fraction)}};
    if (params->bagging_by_query) {
        out->items = share->global_queries;
        out->n_global_items = share->n_global_queries;
        out->query_starts = share->query_starts;
    } else if (qw_is_bagging_by_label(params)) {
        out->labels = share->labels;
        out->limits[0] = limit_of(params->neg_bagging_fraction);
        out->limits[1] = limit_of(params->pos_bagging_fraction);
    }
    const qw_lcg_jump one = jump_past(1);
    qw_lcg_jump places[QW_BAG_BLOCK] = {jump_past(0)};
    for (int32_t i = 1; i < QW_BAG_BLOCK; i++)
        places[i] = (qw_lcg_jump){one.multiplier * places[i - 1].multiplier,
                                  qw_jumped(one, places[i - 1].increment)};
    return QW_DEVICE_DUPLICATE(share->backend, &out->places, places, QW_BAG_BLOCK, err);
}

qw_bag_jumps qw_bags_before(const qw_bag_args *bags, int64_t number) {
    const uint32_t n_last = (uint32_t)(bags->n_global_items % QW_BAG_BLOCK);
    return (qw_bag_jumps){jump_past((uint32_t)number * QW_BAG_BLOCK),
                          jump_past((uint32_t)number * n_last)};
}

qw_status qw_draw_bag(const qw_share *share, const qw_params *params, int64_t number,
                      uint8_t *in_bag, qw_error *err) {
    qw_bag_args args;
    QW_CHECK(qw_bags_begin(share, params, &args, err));
    args.earlier = qw_bags_before(&args, number);
    args.in_bag = in_bag;
    const qw_status status =
        qw_steps_run(share->backend,
                     params->bagging_by_query ? QW_STEP(qw_bag_query, &args, share->n_queries)
                                              : QW_STEP(qw_bag_row, &args, share->n_rows),
                     err);
    QW_DEVICE_FREE(share->backend, args.places);
    return status;
}

qw_status qw_bag_of_known(const qw_share *share, const uint8_t *is_known, uint8_t **room,
                          const uint8_t **in_bag, qw_error *err) {
    if (!*in_bag) *in_bag = is_known;
    if (!is_known || *in_bag == is_known) return QW_OK;
    if (!*room) QW_CHECK(QW_DEVICE_ALLOC(share->backend, room, share->n_rows, err));
    const qw_known_bag_args args = {*in_bag, is_known, *room};
    *in_bag = *room;
    return qw_steps_run(share->backend, QW_STEP(qw_bag_known, &args, share->n_rows), err);
}

bool qw_is_goss_round(const qw_params *params, int32_t round) {
    return params->data_sample_strategy == QW_SAMPLING_GOSS &&
           round >= floor(1 / params->learning_rate);
}

/* Finds the size that has `n_above` others before it, digit by digit from the top. */
static qw_status find_threshold(const qw_share *share, qw_goss_args *args, int64_t n_above,
                                qw_error *err) {
    int64_t counts[1 << DIGIT_BITS];
    for (args->shift = SIZE_BITS; args->shift > 0;) {
        args->n_digit_bits = QW_MIN(args->shift, DIGIT_BITS);
        args->shift -= args->n_digit_bits;
        uint32_t digit = (1U << args->n_digit_bits) - 1;
        QW_CHECK(qw_reduce_total(share->backend, share->ranks,
                                 QW_STEP(qw_goss_count, args, share->n_rows), counts, digit + 1,
                                 err));
        for (; digit > 0 && n_above >= counts[digit]; digit--) n_above -= counts[digit];
        args->threshold |= digit << args->shift;
    }
    return QW_OK;
}

qw_status qw_draw_goss(const qw_derivatives *derivatives, const qw_params *params, int64_t number,
                       uint8_t *in_bag, qw_error *err) {
    const qw_share *share = derivatives->share;
    const double n_rows = (double)share->n_global_rows;
    const double n_large = fmax(1, floor(n_rows * params->top_rate));
    const double n_small = n_rows - n_large;
    const double n_drawn = fmin(n_small, floor(n_rows * params->other_rate));
    const uint64_t key = qw_random_bits(GOSS_KEY, (uint32_t)params->bagging_seed);
    qw_goss_args args = {.gradients = derivatives->items,
                         .n_rows = share->n_rows,
                         .n_classes = derivatives->n_classes,
                         .rows = share->global_rows,
                         .key = qw_random_bits(key, (uint64_t)number),
                         .chance = n_drawn > 0 ? (float)(n_drawn / n_small) : 0,
                         .boost = n_drawn > 0 ? (float)n_small / (float)n_drawn : 1};
    args.in_bag = in_bag;
    QW_CHECK(find_threshold(share, &args, (int64_t)n_large - 1, err));
    return qw_steps_run(share->backend, QW_STEP(qw_goss_draw, &args, share->n_rows), err);
}
