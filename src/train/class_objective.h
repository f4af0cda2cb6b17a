/* The objective for labels that are named classes. */
#ifndef QW_TRAIN_CLASS_OBJECTIVE_H
#define QW_TRAIN_CLASS_OBJECTIVE_H

#include "params/params.h"

/* `given` with binary or multiclass, and num_class, where it leaves those open. Fails if its
 * objective cannot take so many classes. */
qw_status qw_objective_for_classes(const qw_levels *classes, const qw_params *given,
                                   qw_params **out, qw_error *err);

/* Fails if both name their classes, and differently. */
qw_status qw_check_same_classes(const qw_levels *of_rows, const qw_levels *of_base, qw_error *err);

#endif
