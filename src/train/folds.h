/* Trainers that advance in step, as the folds of a cross-validation do. */
#ifndef QW_TRAIN_FOLDS_H
#define QW_TRAIN_FOLDS_H

#include "train/trainer.h"

typedef struct qw_folds {
    qw_trainer *const *trainers;
    int32_t count;
} qw_folds;

/* Lets them use so many threads in all: side by side if that is faster, or else one after another.
 */
qw_status qw_folds_share_threads(qw_folds folds, int32_t n_threads, qw_error *err);

/* qw_trainer_step_folds(), with the threads as they were last shared. */
qw_status qw_folds_step(qw_folds folds, int32_t first_set, double *metrics, int32_t *n_rounds,
                        qw_error *err);

#endif
