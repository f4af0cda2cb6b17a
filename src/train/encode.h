/* Encoding the category columns of a run from its training rows, once, as it begins. */
#ifndef QW_TRAIN_ENCODE_H
#define QW_TRAIN_ENCODE_H

#include "train/trainer.h"

/* Gives the trainer and its sets an encoded binning, if `category_encoders` applies to any column.
 * All ranks call it together. */
qw_status qw_trainer_encode(qw_trainer *trainer, qw_error *err);

#endif
