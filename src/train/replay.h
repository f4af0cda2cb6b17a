/* Going through a model's rounds again, for what training learns but the model does not keep. The
 * present rows and parameters stand in for those that trained it. */
#ifndef QW_TRAIN_REPLAY_H
#define QW_TRAIN_REPLAY_H

#include "train/trainer.h"

typedef struct qw_replay_needs {
    bool costs;     /* a new grower must hear what the trees have paid for */
    bool positions; /* a new objective has position offsets, which the model does not record */
} qw_replay_needs;

/* For a member whose worker is complete. All ranks call it together. */
qw_status qw_replay(qw_trainer *trainer, int32_t member, qw_replay_needs needs, qw_error *err);

#endif
