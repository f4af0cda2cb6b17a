/* Turning the scores of a set into predictions, on a back end. */
#ifndef QW_OBJECTIVE_LINK_H
#define QW_OBJECTIVE_LINK_H

#include "backend/backend.h"
#include "math/link.h"

/* Queues the transform of scores that lie class after class in back-end memory. `out` may be
 * `scores`. */
qw_status qw_link_transform(qw_backend *backend, const qw_link *link, const double *scores,
                            int64_t n_rows, double *out, qw_error *err);

#endif
