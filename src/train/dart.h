/* DART: each round fits what is left once some earlier rounds are dropped, and then takes a share
 * of their weight. */
#ifndef QW_TRAIN_DART_H
#define QW_TRAIN_DART_H

#include "binning/binning.h"
#include "math/random.h"
#include "params/params.h"
#include "train/tree_list.h"

/* The rounds from `first_round` on can be dropped. All zeros is a run's start. */
typedef struct qw_dart {
    int32_t first_round;
    int32_t n_rounds;
    double total_weight;
    double *weights;
} qw_dart;

typedef struct qw_drop {
    int32_t *rounds; /* ascending */
    int32_t count;
    double rate;       /* of the new trees */
    double divisor;    /* the dropped rounds keep count / divisor of their weight */
    double factors[2]; /* the same, in the two steps in which LightGBM rounds it */
} qw_drop;

void qw_dart_free(qw_dart *dart);

/* Takes the weights that the model records, if the bins can follow its trees. Otherwise only new
 * rounds will be dropped. */
qw_status qw_dart_resume(const qw_model *model, const qw_tree_list *trees,
                         const qw_binning *binning, qw_dart *out, qw_error *err);
qw_status qw_dart_record(const qw_dart *dart, qw_model *model, qw_error *err);

/* Chooses what the next round drops; nothing, unless `boosting` is DART. `out->rounds` is the
 * caller's. */
qw_status qw_dart_draw(const qw_dart *dart, const qw_params *params, qw_lcg *lcg, qw_drop *out,
                       qw_error *err);

/* What a round, or taking it back, does to the weights and to the trees that it dropped. */
typedef struct qw_reweighing {
    qw_dart dart;
    qw_tree_swap *swaps; /* these hold references */
    int32_t n_swaps;
} qw_reweighing;

typedef enum qw_direction { QW_FORWARD, QW_BACKWARD } qw_direction;

/* `out` starts as zeros, and is freed whether or not this succeeds. */
qw_status qw_dart_reweigh(const qw_dart *dart, const qw_drop *drop, qw_direction direction,
                          const qw_model *model, qw_reweighing *out, qw_error *err);
void qw_reweighing_free(qw_reweighing *reweighing);

#endif
