#ifndef QW_TRAIN_CREATE_MODEL_H
#define QW_TRAIN_CREATE_MODEL_H

#include "model/model.h"
#include "params/params.h"

/* A model without trees, for the Dataset's columns. `params` are those after the conflict rules;
 * they give the objective, the number of classes, averaging and the parameters block. To continue
 * from a base, qw_model_merge() it in: an empty model takes over its record too. */
qw_status qw_model_create(const qw_dataset *dataset, const qw_params *params, qw_model **out,
                          qw_error *err);

/* Leaves the unseen levels of encoded columns out of their ranges. No one else has the model yet.
 */
struct qw_binning;
void qw_model_note_encoding(qw_model *model, const struct qw_binning *binning);

#endif
