/* Moving the caller's arrays, wherever they live, to and from the rows of a share. */
#ifndef QW_TRAIN_ARRAYS_H
#define QW_TRAIN_ARRAYS_H

#include "dataset/share.h"
#include "math/gradient.h"
#include "math/values.h"

/* Fails unless the array is sound and holds `width` values for each row. `what` names it. */
qw_status qw_array_expect(const qw_array *array, const char *what, int64_t n_rows, int64_t width,
                          qw_error *err);

/* In these, the caller's arrays cover the share's whole Dataset, class after class. */
qw_status qw_gradients_import(const qw_share *share, const qw_array derivatives[2],
                              int32_t n_classes, qw_gradient *out, qw_error *err);

typedef struct qw_destination {
    double *values;
    qw_place place;
} qw_destination;

qw_status qw_scores_export(const qw_share *share, const double *scores, int32_t n_classes,
                           const qw_destination *to, qw_error *err);

#endif
