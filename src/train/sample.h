/* Which rows a round uses. Draws are keyed by global row or query, so ranks make no difference. */
#ifndef QW_TRAIN_SAMPLE_H
#define QW_TRAIN_SAMPLE_H

#include "math/bag.h"
#include "train/scale.h"

bool qw_is_bagging(const qw_params *params);

/* Whether a bag would take positive and negative rows at rates of their own. */
bool qw_is_bagging_by_label(const qw_params *params);

/* Whether the two give different bags for the same number. */
bool qw_bagging_differs(const qw_params *a, const qw_params *b);

/* What all of a run's bags have in common. The caller frees its `places`. */
qw_status qw_bags_begin(const qw_share *share, const qw_params *params, qw_bag_args *out,
                        qw_error *err);
qw_bag_jumps qw_bags_before(const qw_bag_args *bags, int64_t number);

/* Queues LightGBM's bag of that number, from 0: a byte for each row, in back-end memory. */
qw_status qw_draw_bag(const qw_share *share, const qw_params *params, int64_t number,
                      uint8_t *in_bag, qw_error *err);

/* GOSS sits out the first 1 / learning_rate rounds. */
bool qw_is_goss_round(const qw_params *params, int32_t round);

/* Keeps the rows with large gradients and a random share of the rest, whose gradients it scales up.
 * All ranks call it together. */
qw_status qw_draw_goss(const qw_derivatives *derivatives, const qw_params *params, int64_t number,
                       uint8_t *in_bag, qw_error *err);

/* Narrows `*in_bag` to the rows whose label is known. Either may be NULL for all rows. `*room` is
 * back-end memory for the result, which is allocated if need be and is the caller's. */
qw_status qw_bag_of_known(const qw_share *share, const uint8_t *is_known, uint8_t **room,
                          const uint8_t **in_bag, qw_error *err);

#endif
