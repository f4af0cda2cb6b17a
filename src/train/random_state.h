/* Where a run's random streams stand. A round works on a copy, so one that fails draws nothing. */
#ifndef QW_TRAIN_RANDOM_STATE_H
#define QW_TRAIN_RANDOM_STATE_H

#include "binning/binning.h"
#include "math/random.h"
#include "model/model.h"
#include "params/params.h"

typedef struct qw_random_state {
    int64_t n_bags;      /* drawn so far; the last is in use */
    int64_t n_discarded; /* rounds without a split, after which the next must draw afresh */
    qw_lcg features;
    qw_lcg drops;
    const qw_binning *binning; /* the trainer's */
    int32_t n_candidates;      /* its features that are not too rare; 0 until counted */
    int32_t min_data_in_leaf;  /* for which they were */
} qw_random_state;

/* The streams after the model's rounds: as it records them, or else as they would be had it been
 * trained with these parameters, and had `n_trained` of its classes drawn features in each round.
 */
qw_status qw_random_state_resume(const qw_model *model, const qw_params *params,
                                 const qw_binning *binning, int32_t n_trained, qw_random_state *out,
                                 qw_error *err);
qw_status qw_random_state_record(const qw_random_state *random_state, const qw_params *params,
                                 qw_model *model, qw_error *err);

/* Restarts the streams whose parameters differ, and skips a draw of features as LightGBM does. */
qw_status qw_random_state_change(qw_random_state *random_state, const qw_params *before,
                                 const qw_params *after, qw_error *err);

/* The number of the bag for a round, from 0. */
int64_t qw_random_state_next_bag(qw_random_state *random_state, const qw_params *params,
                                 int32_t round);

/* How many features each tree is offered: `feature_fraction` of those that a Dataset built for this
 * run's `min_data_in_leaf` would have. */
int32_t qw_features_offered(qw_random_state *random_state, const qw_params *params);

/* Marks those of the next tree. `offered` may be NULL. */
qw_status qw_random_state_next_features(qw_random_state *random_state, const qw_params *params,
                                        uint8_t *offered, qw_error *err);

#endif
