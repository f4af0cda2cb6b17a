/* Taking a run's rounds from its GPU, which works ahead of the caller (backend/resident.h).
 *
 * The rounds ahead hold only while nothing about the run changes, and are dropped when something
 * does. The run's own scores are left behind meanwhile, and catch up if anyone asks for them. So
 * callers see just what they would see if each round were trained when they asked for it. */
#ifndef QW_TRAIN_RESIDENT_H
#define QW_TRAIN_RESIDENT_H

#include "train/trainer.h"

/* Whether the kind of boosting and the objective allow it. */
bool qw_resident_covers(const qw_params *params);

/* For a job. Sets the trees and the random state of the coming round, unless waves must grow it.
 * Before a run's first round, the training scores must be up to date, with their biases added. */
qw_status qw_resident_take_round(qw_trainer *trainer, qw_finished_round *out, qw_error *err);

/* Notes that the model has gained that round. */
void qw_resident_follow_model(qw_trainer *trainer);

/* False unless the GPU has measured the set, with the model as it is now. */
bool qw_resident_metrics(const qw_trainer *trainer, int32_t set, double *out);

/* Drops the rounds ahead, and forgets whether the run can have any. */
void qw_resident_stop(qw_worker *worker);

#endif
