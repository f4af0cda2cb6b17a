/* The raw scores that a model to be continued gives a Dataset's rows. qw_dataset_score() makes
 * them, subsets inherit them, and a trainer starts from them if its base has the same trees. */
#ifndef QW_DATASET_BASE_SCORES_H
#define QW_DATASET_BASE_SCORES_H

#include "dataset/field_values.h"

void qw_base_scores_free(qw_base_scores *base);

/* New references to what the Dataset keeps, without the predictor. */
qw_base_scores qw_dataset_base_scores(const qw_dataset *dataset);

/* Exchanges what the Dataset keeps with `base`. */
void qw_dataset_swap_base_scores(qw_dataset *dataset, qw_base_scores *base);

/* Scores the rows that come next. `base` has its model and predictor, and the Dataset's initial
 * scores if they fit it. The scores of one whole table lie where it does, and those of batches on
 * the host. */
qw_status qw_base_scores_add(qw_base_scores *base, const qw_dataset *dataset, const qw_table *table,
                             qw_error *err);

/* Gives a subset its rows of the parent's scores, or none if the parent has none. In subset.c. */
qw_status qw_dataset_inherit_base_scores(qw_dataset *subset, const qw_dataset *parent,
                                         const qw_array *rows, qw_error *err);

#endif
