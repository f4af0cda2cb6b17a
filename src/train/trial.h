/* One trial of many, from its parameters to its result. many.c decides when it runs. */
#ifndef QW_TRAIN_TRIAL_H
#define QW_TRAIN_TRIAL_H

#include <stdatomic.h>

#include "train/trainer.h"

typedef struct qw_trial_run {
    const qw_trial *trial;
    bool is_cv;
    qw_trainer **trainers; /* one for each fold, or NULL */

    /* For use across threads while it trains. */
    atomic_int n_threads;  /* that it may use; it follows a rise if that repays the change */
    atomic_int n_done;     /* iterations */
    atomic_bool has_begun; /* its rows have been on its device */
} qw_trial_run;

/* Checks the trial, and makes trainers that have chosen their devices and hold nothing there. */
qw_status qw_trial_plan(qw_trial_run *run, qw_error *err);

/* Trains a planned trial, and frees its trainers. Unless it `is_alone`, a GPU's lack of memory is
 * a failure, and no reason to move to the CPU. `*out` is changed only by success. */
qw_status qw_trial_train(qw_trial_run *run, bool is_alone, qw_trial_result *out, qw_error *err);

void qw_trial_free_trainers(qw_trial_run *run);

#endif
